"""Which classes get captions and pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auditor.analysis.many_classes import FEW_CLASSES
from auditor.arrays import Ints


@dataclass(frozen=True)
class Focus:
    classes: list[int]
    companion: int | None
    """One of them that was added only to have a class to compare with."""
    passed_over: frozenset[int]
    """The other classes that could have had them."""
    displaced: list[int]
    """Those of the others that would have had them, if no class had been asked for."""


def choose_focus(*, labels: Ints, predictions: Ints, wanted: Sequence[int]) -> Focus:
    """Take the `wanted` classes that the model ever predicts, or else the most confused."""
    predicted = np.unique(predictions)
    candidates = np.intersect1d(predicted, labels)
    if len(candidates) < 2:  # Equation 4 needs another class to compare with.
        candidates = predicted
    wrong = predictions != labels

    def most_confused(among: Ints, mistakes: Ints) -> list[int]:
        counts = np.bincount(mistakes, minlength=predicted[-1] + 1)
        ranked: list[int] = among[np.argsort(-counts[among], kind="stable")].tolist()
        return ranked

    pairs = np.stack([labels[wrong], predictions[wrong]])
    ranked = most_confused(candidates, pairs.ravel())
    chosen = set(np.intersect1d(predicted, wanted).astype(int).tolist()) or set(
        ranked[:FEW_CLASSES]
    )
    companion = None
    if len(chosen) == 1 and (others := [c for c in ranked if c not in chosen]):
        involved = np.isin(pairs, list(chosen)).any(axis=0)
        companion = most_confused(np.array(others), pairs[:, involved].ravel())[0]
        chosen.add(companion)
    return Focus(
        classes=sorted(chosen),
        companion=companion,
        passed_over=frozenset(ranked) - chosen,
        displaced=sorted(set(ranked[:FEW_CLASSES]) - chosen),
    )
