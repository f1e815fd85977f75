"""Whether a word only restates a class, is expected of it, or is a suspect."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Literal

import numpy as np

from auditor.analysis.words import restates, stems, tokens
from auditor.arrays import Bools
from auditor.probes.embedder import Embedder

Role = Literal["suspect", "class", "expected"]
# High on purpose. A synonym taken for a suspect costs a reviewer a click; the reverse hides a bias.
_SYNONYM_COSINE = 0.8


def same_meaning(words: Sequence[str], names: Sequence[str], embedder: Embedder) -> set[str]:
    """Return the words that are a form or a synonym of any of the names."""
    same = meanings(words, names, embedder).any(axis=1)
    return {words[row] for row in np.flatnonzero(same).tolist()}


def meanings(words: Sequence[str], names: Sequence[str], embedder: Embedder) -> Bools:
    """Return words by names: whether the word is a form or a synonym of the name."""
    same = np.zeros((len(words), len(names)), dtype=bool)
    if not same.size:
        return same
    by_opening = defaultdict(set)
    for column, name in enumerate(names):
        for opening in _openings(name):
            by_opening[opening].add(column)
    for row, word in enumerate(words):
        for column in set().union(*(by_opening[opening] for opening in _openings(word))):
            same[row, column] = restates(word=word, name=names[column])
    # Phrases that differ in the one word that matters, like two colours of shirt, embed alike.
    rows, columns = ([i for i, t in enumerate(ts) if len(tokens(t)) == 1] for ts in (words, names))
    if rows and columns:
        of_words = embedder.embed([words[row] for row in rows])
        of_names = embedder.embed([names[column] for column in columns])
        same[np.ix_(rows, columns)] |= of_words @ of_names.T >= _SYNONYM_COSINE
    return same


@cache
def _openings(phrase: str) -> frozenset[str]:
    """A word can restate a name only if they share one of these, which spares most pairs."""
    return frozenset(word.removesuffix("s")[:2] for word in (*tokens(phrase), *stems(phrase)))


def roles(
    words: Sequence[str], *, restated: set[str], expected: Sequence[str], embedder: Embedder
) -> dict[str, Role]:
    listed = same_meaning(words, expected, embedder)
    return {
        word: "class" if word in restated else "expected" if word in listed else "suspect"
        for word in words
    }
