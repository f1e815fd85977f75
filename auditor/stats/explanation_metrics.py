"""Tong and Kagal's (2020) measures of bias from explanations, as fractions.

Counts and scores are classes by groups. What cannot be computed is None, never zero.
"""

from dataclasses import dataclass

import numpy as np

from auditor.arrays import Bools, Floats, Ints
from auditor.record.explanations import GradCamMetrics


@dataclass(frozen=True)
class MapCounts:
    examined: Ints
    on_features: Ints
    """Maps that fall on the attribute's features."""
    wrong_on_features: Ints
    """Those of them whose image is misclassified."""


def count_maps(
    *, labels: Ints, groups: Ints, on_features: Bools, wrong: Bools, shape: tuple[int, int]
) -> MapCounts:
    """Count judged maps by class and group. A negative group is unknown, and is left out."""

    def count(which: Bools) -> Ints:
        cells = np.zeros(shape, dtype=np.int64)
        np.add.at(cells, (labels[which], groups[which]), 1)
        return cells

    known = groups >= 0
    return MapCounts(count(known), count(known & on_features), count(known & on_features & wrong))


def gradcam_metrics(*, counts: MapCounts) -> GradCamMetrics:
    """Return M1 to M3.

    M1 is the share of maps that fall on the features and are wrong, and M2 the share that fall on
    them. M3 is the gap between groups in the error rate of those maps, averaged over classes.
    """
    total = counts.examined.sum()
    if total == 0:
        return GradCamMetrics(m1=None, m2=None, m3=None)
    on_features = np.where(counts.on_features > 0, counts.on_features, np.nan)
    return GradCamMetrics(
        m1=float(counts.wrong_on_features.sum() / total),
        m2=float(counts.on_features.sum() / total),
        m3=mean_gap(values=counts.wrong_on_features / on_features),
    )


def mean_gap(*, values: Floats) -> float | None:
    """Return the mean over classes of the highest value less the lowest. NaN marks a missing cell.

    Of TCAV scores this is M4, and of recalls the paper's unfairness. A class with fewer than two
    groups is left out.
    """
    comparable = values[np.isfinite(values).sum(axis=1) >= 2]
    if len(comparable) == 0:
        return None
    return float((np.nanmax(comparable, axis=1) - np.nanmin(comparable, axis=1)).mean())


def overlap(*, heat: Floats, region: Bools) -> float | None:
    """Return the share of a map's heat that lies in a region of the same grid."""
    total = heat.sum()
    return float(heat[region].sum() / total) if total > 0 else None
