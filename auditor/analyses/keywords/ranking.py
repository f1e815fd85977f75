"""The keyword pool, the learned class embeddings and the ranking (SaMyNa, sections 3.2.3-5)."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from auditor.analyses.shared.exemplars import Exemplars
from auditor.arrays import Floats


@dataclass(frozen=True)
class Captions:
    """Captioned images, row by row, and a vector for each word in them."""

    words: Sequence[frozenset[str]]
    vectors: Floats
    word_vectors: Mapping[str, Floats]


def keyword_pool(*, words_by_class: Sequence[Sequence[frozenset[str]]], f_min: float) -> list[str]:
    """The words that at least `f_min` of some class's captions use."""
    pool: set[str] = set()
    for captions in words_by_class:
        counts = Counter(word for caption in captions for word in caption)
        pool |= {word for word, count in counts.items() if count >= f_min * len(captions) - 1e-9}
    return sorted(pool)


def class_embedding(*, correct: Floats, misclassified: Floats) -> Floats:
    """Equation 3. Its mean over all pairs equals the mean of the two sides' means.

    With one side empty the equation is 0/0, and the other side stands alone.
    """
    means = [side.mean(axis=0) for side in (correct, misclassified) if len(side)]
    return np.asarray(np.mean(means, axis=0))


def learned_embeddings(*, exemplars: Sequence[Exemplars], vectors: Floats) -> Floats:
    """Equation 4: each class's embedding, less what all classes share."""
    each = [
        class_embedding(correct=vectors[e.correct], misclassified=vectors[e.misclassified])
        for e in exemplars
    ]
    return np.asarray(np.stack(each) - np.mean(each, axis=0))


def similarities(*, vectors: Floats, learned: Floats) -> Floats:
    """Equation 5: the cosine of each vector (last axis) with each learned class embedding."""
    lengths = np.linalg.norm(vectors, axis=-1)[..., None] * np.linalg.norm(learned, axis=1)
    cosines: Floats = vectors @ learned.T / np.maximum(lengths, 1e-9)
    return cosines


def score_keywords(
    *, exemplars: Sequence[Exemplars], captions: Captions, f_min: float
) -> tuple[list[str], Floats]:
    """Return the pool, and its scores as words by classes. Each class needs an exemplar."""
    pool = keyword_pool(
        words_by_class=[[captions.words[row] for row in e.rows] for e in exemplars], f_min=f_min
    )
    if not pool:
        return [], np.zeros((0, len(exemplars)))
    return pool, similarities(
        vectors=np.stack([captions.word_vectors[word] for word in pool]),
        learned=learned_embeddings(exemplars=exemplars, vectors=captions.vectors),
    )
