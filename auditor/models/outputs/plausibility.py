"""Notices when a model does so badly that it is more likely misread than bad."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from auditor.arrays import Ints
from auditor.spec.text import curly

LEAST_IMAGES = 20
REORDERING_GAIN = 0.25
CHANCE_MARGIN = 0.1
"""Of the way from chance to a perfect score."""


def misreading_warning(*, labels: Ints, predictions: Ints, classes: Sequence[str]) -> str | None:
    """Return a warning if the class order or the preprocessing is probably wrong."""
    if len(labels) < LEAST_IMAGES:
        return None
    present, rows = np.unique(labels, return_inverse=True)
    counts = np.zeros((len(present), len(classes)))
    np.add.at(counts, (rows, predictions), 1)
    # Recall by class, so that answering with the commonest class does not look like skill.
    shares = counts / counts.sum(axis=1, keepdims=True)
    recall = shares[np.arange(len(present)), present].mean()
    _, outputs = linear_sum_assignment(shares, maximize=True)
    reordered = shares[np.arange(len(present)), outputs].mean()
    opening = f"The model's average recall is only {recall:.0%}"
    if len(present) > 1 and reordered >= max(0.6, recall + REORDERING_GAIN):
        moves = [
            f"{curly(classes[label])} as {curly(classes[output])}"
            for label, output in zip(present, outputs, strict=True)
            if label != output
        ]
        return (
            f"The audit may have the classes in the wrong order. {opening}, and would be "
            f"{reordered:.0%} in another order: it mostly reads {' and '.join(moves[:3])}. Ask "
            "the engineer to check `model.classes`."
        )
    chance = 1 / len(classes)
    if recall <= chance + CHANCE_MARGIN * (1 - chance):
        return (
            f"The audit may be running the model wrongly. {opening}, where guessing gives "
            f"{chance:.0%}. Ask the engineer to check the weights, the order of `model.classes`, "
            "`model.preprocessing` and `model.decision`."
        )
    return None
