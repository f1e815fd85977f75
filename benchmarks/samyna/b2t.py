"""Bias-to-Text (Kim et al. 2024), with our captioner and with SigLIP in place of CLIP."""

from collections.abc import Sequence

import numpy as np

from auditor.arrays import Floats, Ints
from auditor.instruments.images import ImageFile
from auditor.instruments.instruments import Instruments
from auditor.mitigation.groups import Labelling

_CANDIDATES = 20
_KEYWORDS_FOR_GROUPS = 5


def candidates(captions: Sequence[str]) -> list[str]:
    import yake

    extractor = yake.KeywordExtractor(lan="en", n=3, dedupLim=0.9, top=_CANDIDATES)
    return [phrase for phrase, _ in extractor.extract_keywords(" ".join(captions))]


def clip_scores(*, words: Floats, wrong: Floats, correct: Floats) -> Floats:
    """How much better each word fits a class's misclassified images than its correct ones."""
    return (wrong @ words.T).mean(axis=0) - (correct @ words.T).mean(axis=0)


def keywords(
    instruments: Instruments, files: Sequence[ImageFile], labels: Ints, predictions: Ints
) -> dict[int, list[str]]:
    """By class, the words with a positive score, strongest first. They describe the images on
    which the model fails. A class with no mistake in these images gets none."""
    vectors, found = instruments.scorer.embed_images(files), {}
    for label in np.unique(labels).tolist():
        wrong = (labels == label) & (predictions != label)
        correct = (labels == label) & (predictions == label)
        found[label] = []
        if wrong.any() and correct.any():
            phrases = candidates(
                instruments.captioner.caption([files[i] for i in np.flatnonzero(wrong)])
            )
            words = _vectors(instruments, phrases)
            scores = clip_scores(words=words, wrong=vectors[wrong], correct=vectors[correct])
            found[label] = [phrases[i] for i in np.argsort(-scores) if scores[i] > 0]
    return found


def labelling(
    instruments: Instruments, files: Sequence[ImageFile], labels: Ints, found: dict[int, list[str]]
) -> Labelling:
    """The fifth of each class that its keywords fit best is its minority, as large as ours."""
    vectors, values = (
        instruments.scorer.embed_images(files),
        np.full(len(labels), "the rest", "U20"),
    )
    for label, phrases in found.items():
        if phrases:
            scores = (vectors @ _vectors(instruments, phrases[:_KEYWORDS_FOR_GROUPS]).T).mean(
                axis=1
            )
            own = labels == label
            values[own & (scores > np.quantile(scores[own], 0.8))] = "like the mistakes"
    return Labelling("b2t", values.tolist(), [], [])


def _vectors(instruments: Instruments, phrases: Sequence[str]) -> Floats:
    return instruments.scorer.embed_texts([f"a photo of a {phrase}" for phrase in phrases])
