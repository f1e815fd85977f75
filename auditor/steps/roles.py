"""Whether a word only restates a class, is expected of it, or is a suspect."""

from collections.abc import Sequence
from typing import Literal

from auditor.analysis.words import restates, tokens
from auditor.probes.embedder import Embedder

Role = Literal["suspect", "class", "expected"]
# High on purpose. A synonym taken for a suspect costs a reviewer a click; the reverse hides a bias.
_SYNONYM_COSINE = 0.8


def same_meaning(words: Sequence[str], names: Sequence[str], embedder: Embedder) -> set[str]:
    """Return the words that are a form or a synonym of any of the names."""
    same = {word for word in words if any(restates(word=word, name=name) for name in names)}
    # Phrases that differ in the one word that matters, like two colours of shirt, embed alike.
    single_words = [word for word in words if len(tokens(word)) == 1]
    single_names = [name for name in names if len(tokens(name)) == 1]
    if single_words and single_names:
        cosines = embedder.embed(single_words) @ embedder.embed(single_names).T
        same |= {
            w for w, c in zip(single_words, cosines, strict=True) if c.max() >= _SYNONYM_COSINE
        }
    return same


def roles(
    words: Sequence[str], *, restated: set[str], expected: Sequence[str], embedder: Embedder
) -> dict[str, Role]:
    listed = same_meaning(words, expected, embedder)
    return {
        word: "class" if word in restated else "expected" if word in listed else "suspect"
        for word in words
    }
