"""Scores images for words, on a scale that the built-in vocabulary sets."""

from collections.abc import Sequence

import numpy as np

from auditor.arrays import Floats
from auditor.instruments.images import ImageFile
from auditor.instruments.scorer import Scorer
from auditor.instruments.vocabulary import built_in_terms

_EXAMPLES_LEVEL = 4.0


class Reader:
    """Gives directions whose product with an image's vector is a score: how many standard
    deviations better than the average word the concept fits that image."""

    def __init__(self, scorer: Scorer, embeddings: Floats) -> None:
        self._scorer = scorer
        self.scorer_name = f"{scorer.source.name}@{scorer.source.revision}"
        self._mean_image = embeddings.mean(axis=0)
        vocabulary = scorer.embed_texts(vocabulary_sentences())
        self._mean_text = vocabulary.mean(axis=0)
        sample = embeddings[:: max(1, len(embeddings) // 2000)]
        self._unit = (sample @ vocabulary.T).std(axis=1).mean()

    def words(self, words: Sequence[str]) -> Floats:
        return self.sentences([_prompt(word) for word in words])

    def in_context(self, subject: str, words: Sequence[str]) -> Floats:
        """How much better "a chest X-ray with WORD" fits than "a chest X-ray" alone."""
        vectors = self.sentences([f"{subject}.", *(f"{subject} with {word}." for word in words)])
        return np.asarray(vectors[1:] - vectors[0])

    def sentences(self, sentences: Sequence[str]) -> Floats:
        return np.asarray((self._scorer.embed_texts(sentences) - self._mean_text) / self._unit)

    def examples(self, files: Sequence[ImageFile]) -> Floats:
        """A direction on which the average audit image scores 0, and a new example scores as a
        word that plainly fits."""
        vectors = self._scorer.embed_images(files)
        along = self._mean_image / np.linalg.norm(self._mean_image)
        own = vectors - np.outer(vectors @ along, along)
        # Each example is held against the others, or its own noise would count as the concept.
        others = (own.sum(axis=0) - own) / (len(own) - 1)
        typical = max(float((own * others).sum(axis=1).mean()), 1e-3)
        return np.asarray(own.mean(axis=0) * _EXAMPLES_LEVEL / typical)


def vocabulary_sentences() -> list[str]:
    return [_prompt(term.word) for term in built_in_terms()]


def _prompt(word: str) -> str:
    # "With" finds what covers only part of a picture, such as a watermark, far better than "of".
    return f"a photo with {word}."
