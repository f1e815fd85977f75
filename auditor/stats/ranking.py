"""How well a score ranks one class above the rest: the ROC curve and the area under it."""

import numpy as np

from auditor.arrays import Bools, Floats, Ints
from auditor.stats.binomial import effective_size
from auditor.stats.influence import placements
from auditor.stats.measured import Measured

_STEPS = 60


def area_under_curve(*, truth: Bools, scores: Floats, units: Ints) -> Measured:
    """Return the AUC, bounded as a rate with DeLong's variance between units (Obuchowski).

    Both sides need images. The variance vanishes near 1, where the imagined units of
    `effective_size` take over: a few images cannot rule out a kind that the score always misses.
    """
    sides = placements(scores[truth], scores[~truth])
    value, count = float(sides[0].mean()), int(units.max()) + 1
    errors, unit_share = np.zeros(count), 0.0
    for placed, members in zip(sides, (units[truth], units[~truth]), strict=True):
        shares = np.bincount(members, minlength=count) / len(members)
        sums = np.bincount(members, placed - value, count) / len(members)
        errors += sums / np.sqrt(np.where(shares < 1, 1 - shares, 1))
        unit_share = max(unit_share, float(shares @ shares))
    size = effective_size(
        rate=np.asarray(value),
        variance=np.asarray(errors @ errors),
        unit_share=np.asarray(unit_share),
    )
    # At worst, each unit of the smaller side is worth one image (Birnbaum and Klose).
    return Measured.rate(value, max(float(size), 1 / unit_share))


def roc_points(*, truth: Bools, scores: Floats, least: int) -> list[tuple[float, float]]:
    """Return some corners of the ROC curve, as (false alarm rate, sensitivity).

    Each step between two pools at least `least` images, so that none shows a single one.
    """
    order = np.argsort(-scores, kind="stable")
    taken = np.append(np.flatnonzero(np.diff(scores[order])) + 1, len(scores))
    found = truth[order].cumsum()[taken - 1]
    across, up = (taken - found) / (~truth).sum(), found / truth.sum()
    points, before = [(0.0, 0.0)], 0
    for at in np.searchsorted(across + up, np.linspace(0, 2, _STEPS, endpoint=False)):
        if before + least <= taken[at] <= len(scores) - least:
            points.append((float(across[at]), float(up[at])))
            before = taken[at]
    return [*points, (1.0, 1.0)]
