"""Sorts images into a probe's groups, and notices when the probe cannot tell them apart."""

import numpy as np

from auditor.analyses.shortcuts.thresholds import CLEAR_GAP
from auditor.arrays import Floats, Ints
from auditor.record.phrases import quoted

_LEAST_LEVEL = 0.5
_LEAST_MARGIN = 0.5
_EXAMPLES_MARGIN = 3.0
_LEAST_EXAMPLE_ACCURACY = 0.8
_FEWEST_TO_JUDGE = 5


def example_scores(*, embeddings: Floats, examples: list[Floats]) -> Floats | None:
    """Return images by groups, by nearest centroid, on the scale of the words' scores.

    None when the examples themselves do not separate, each held out in turn.
    """
    sums, counts = np.stack([e.sum(axis=0) for e in examples]), np.array([len(e) for e in examples])
    # The mean product of distinct examples: a small group's own noise must not count against it.
    lengths = (np.square(sums).sum(axis=1) - [np.square(e).sum() for e in examples]) / (
        counts * (counts - 1)
    )
    held_out = []
    for group, own in enumerate(examples):
        scores = own @ sums.T / counts
        scores[:, group] = (own @ sums[group] - np.square(own).sum(axis=1)) / (counts[group] - 1)
        scores -= lengths / 2
        held_out.append(scores[:, group] - np.delete(scores, group, axis=1).max(axis=1))
    leads = np.concatenate(held_out)
    if (leads > 0).mean() < _LEAST_EXAMPLE_ACCURACY:
        return None
    scores = (embeddings @ sums.T / counts - lengths / 2) * _EXAMPLES_MARGIN / np.median(leads)
    return np.asarray(scores - scores.mean(axis=1, keepdims=True) + _LEAST_LEVEL)


def why_not_told_apart(
    *, scores: Floats, labels: Ints, groups: list[str], classes: list[str]
) -> str | None:
    """A probe whose groups are not in the pictures splits them by noise and shows no gap."""
    chosen = scores.argmax(axis=1)
    ordered = np.sort(scores, axis=1)
    level, margin = ordered[:, -1], ordered[:, -1] - ordered[:, -2]
    sizable = np.flatnonzero(np.bincount(chosen) >= _FEWEST_TO_JUDGE)
    if len(sizable) < 2:
        return "The image-text model puts nearly every image in one group."
    for group in sizable:
        members, name = chosen == group, quoted(groups[group])
        if level[members].mean() < _LEAST_LEVEL:
            return f"The images sorted as {name} do not fit that group's description."
        lead = scores[:, group] - np.delete(scores, group, axis=1).max(axis=1)
        usual = np.median(margin[members])
        if usual < _LEAST_MARGIN or lead[members].mean() - lead[~members].mean() < CLEAR_GAP:
            return f"The image-text model cannot tell {name} from the other groups in these images."
        # A class with no real members still gets the probe's mistakes, which lie near the line.
        for label in np.flatnonzero(np.bincount(labels[members]) >= _FEWEST_TO_JUDGE):
            cell = members & (labels == label)
            if np.median(margin[cell]) < usual / 2 and cell.sum() < (labels == label).sum() / 4:
                return (
                    f"The few images of {quoted(classes[label])} that are sorted as {name} look "
                    "like mistakes of the image-text model that sorted them. Ask the engineer to "
                    "collect real examples of that class and group."
                )
    return None
