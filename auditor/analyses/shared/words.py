"""Words in captions: which count, and which mean the same."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

import numpy as np

from auditor.arrays import Bools
from auditor.instruments.embedder import Embedder

# Function words, and words with which a captioner talks about its own task. The pronouns he,
# she, his and her stay in: they can be a caption's only sign of gender.
STOP_WORDS = frozenset(
    """
    a about above across after again against all along alongside also although am among an and
    another any anything are around as at away back be because been before behind being below
    beneath beside besides between beyond both but by can cannot could did do does doing down due
    during each either else etc even ever every few for from further had has have having here how
    however i if in including inside instead into is it its itself just least less like likely many
    may me might more most mostly much must my near nearby neither next no nor not of off often on
    once one ones only onto or other others otherwise our out over own perhaps possibly probably
    quite rather same seem seems several shall should since slightly so some something somewhat
    such than that the their them themselves then there these they this those though through
    throughout to too toward towards under until up upon us various very via was we well were what
    when where whether which while who whom whose why will with within without would yet you your
    appear appearance appearing appears capture captured captures capturing composed consists
    contain containing contains depict depicted depicting depiction depicts describe described
    description detail detailed details display displayed displays feature featured features
    featuring foreground image images include includes indicate indicated indicates indicating
    located main observe overall photo photograph photographs picture pictures positioned present
    primary prominent prominently provide provides scene see seen setting show showcases showcasing
    showing shown shows situated subject suggest suggesting suggests taken type typical typically
    view visible
    """.split()  # noqa: SIM905
)
_QUALIFIER = re.compile(r"[ _](?:on|in|with|without|at|under)[ _]", re.IGNORECASE)
_AGENT_ENDINGS = ("erman", "ermen", "ers", "er")


@cache
def _tools() -> tuple[Any, Any]:
    from nltk.stem.snowball import EnglishStemmer
    from nltk.tokenize import RegexpTokenizer

    return RegexpTokenizer(r"[^\W\d_]+(?:-[^\W\d_]+)*"), EnglishStemmer()


def tokens(text: str) -> list[str]:
    found: list[str] = _tools()[0].tokenize(text.lower())
    return found


def content_words(caption: str) -> frozenset[str]:
    return frozenset(word for word in tokens(caption) if len(word) > 1 and word not in STOP_WORDS)


@cache
def stem(word: str) -> str:
    irregular = {"women": "woman", "men": "man", "children": "child", "mice": "mouse"}
    return str(_tools()[1].stem(irregular.get(word, word)))


@cache
def stems(phrase: str) -> tuple[str, ...]:
    return tuple(stem(word) for word in tokens(phrase.replace("-", " ")))


def mentions(*, text: str, phrase: str) -> bool:
    wanted, found = stems(phrase), stems(text)
    starts = range(len(found) - len(wanted) + 1)
    return bool(wanted) and any(found[i : i + len(wanted)] == wanted for i in starts)


def restates(*, word: str, name: str) -> bool:
    """Whether a word is a form or a kind of a name: `climber` of `climbing`, `tall grass` of
    `grass`. Only a name's last word stands for it, or `water` would hide in `water bird`."""
    own = stems(word)
    for alias in name.split(","):
        head = tokens(_QUALIFIER.split(alias)[0])
        if not (own and head):
            continue
        # A `bounding box` is no kind of `boxing`, so a longer phrase must end in the very word.
        is_kind = [w.removesuffix("s") for w in tokens(word)[-len(head) :]] == [
            w.removesuffix("s") for w in head
        ]
        if own == stems(alias) or is_kind or (len(own) == 1 and _same_root(word, head[-1])):
            return True
    return False


def _same_root(first: str, second: str) -> bool:
    if stem(first) == stem(second):
        return True
    # `climber` goes with `climbing`, but `flower` must not go with `flow`.
    for agent, action in ((first, second), (second, first)):
        roots = [agent.removesuffix(end) + "ing" for end in _AGENT_ENDINGS if agent.endswith(end)]
        if action in roots:
            return True
    return False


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
