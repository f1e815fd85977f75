"""Bias-to-Text (Kim et al. 2024), with our captioner and with SigLIP in place of CLIP."""

from collections.abc import Sequence

import numpy as np

from auditor.arrays import Floats, Ints
from auditor.mitigation.groups import Labelling
from auditor.probes.images import ImageFile
from auditor.probes.kit import Kit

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
    kit: Kit, files: Sequence[ImageFile], labels: Ints, predictions: Ints
) -> dict[int, list[str]]:
    """By class, the words with a positive score, strongest first. They describe the images on
    which the model fails. A class with no mistake in these images gets none."""
    vectors, found = kit.scorer.embed_images(files), {}
    for label in np.unique(labels).tolist():
        wrong = (labels == label) & (predictions != label)
        correct = (labels == label) & (predictions == label)
        found[label] = []
        if wrong.any() and correct.any():
            phrases = candidates(kit.captioner.caption([files[i] for i in np.flatnonzero(wrong)]))
            words = _vectors(kit, phrases)
            scores = clip_scores(words=words, wrong=vectors[wrong], correct=vectors[correct])
            found[label] = [phrases[i] for i in np.argsort(-scores) if scores[i] > 0]
    return found


def labelling(
    kit: Kit, files: Sequence[ImageFile], labels: Ints, found: dict[int, list[str]]
) -> Labelling:
    """The fifth of each class that its keywords fit best is its minority, as large as ours."""
    vectors, values = kit.scorer.embed_images(files), np.full(len(labels), "the rest", "U20")
    for label, phrases in found.items():
        if phrases:
            scores = (vectors @ _vectors(kit, phrases[:_KEYWORDS_FOR_GROUPS]).T).mean(axis=1)
            own = labels == label
            values[own & (scores > np.quantile(scores[own], 0.8))] = "like the mistakes"
    return Labelling("b2t", values.tolist(), [], [])


def _vectors(kit: Kit, phrases: Sequence[str]) -> Floats:
    return kit.scorer.embed_texts([f"a photo of a {phrase}" for phrase in phrases])
