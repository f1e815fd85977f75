"""Counts of one set of images. Nothing that few units hold is quoted."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from auditor.data.dataset import Dataset
from auditor.data.images.file_facts import FILE_FACTS, IMAGE_SIZE
from auditor.record.data_quality import Count, SetDescription, Spread
from auditor.stats.within_classes import class_rows

_MOST_VALUES = 12


def describe(
    images: Dataset, *, classes: Sequence[str], fewest: int, conflicts: int | None = None
) -> SetDescription:
    """Give `conflicts` where the images' labels do not show them."""
    units, labels = images.units.tolist(), images.labels.tolist()
    counts = {name: Count(images=0, units=0) for name in classes} | {
        classes[label]: Count(images=len(rows), units=len(np.unique(images.units[rows])))
        for label, rows in class_rows(images.labels).items()
    }
    facts = dict(list(images.metadata.items())[-len(FILE_FACTS) :])
    thin, rare = defaultdict[str, list[str]](list), 0
    for column, cells in images.attributes.items():
        groups = _common_values(cells, units, fewest)
        rare += len(set(cells) - {None}) - len(groups)
        held = Counter(key[:2] for key in set(zip(labels, cells, units, strict=True)))
        for label, name in enumerate(classes):
            if counts[name].units >= fewest:
                thin[name] += [f"{column} = {g}" for g in groups if held[label, g] < fewest]
    return SetDescription(
        images=len(images),
        units=len(set(units)),
        classes=counts,
        columns={k: _spread(v, units, fewest) for k, v in (images.attributes | facts).items()},
        megapixels=_megapixels(facts.get(IMAGE_SIZE, [])) if len(set(units)) >= fewest else None,
        thin={name: groups for name, groups in thin.items() if groups},
        rare_groups=rare,
        repeats=len(images) - len(set(images.digests)),
        conflicts=len(conflicting_rows(images)) if conflicts is None else conflicts,
    )


def conflicting_rows(images: Dataset) -> list[int]:
    """The files whose identical copy has another label, each beside its copies."""
    labels = Counter(d for d, _ in set(zip(images.digests, images.labels.tolist(), strict=True)))
    rows = [row for row, digest in enumerate(images.digests) if labels[digest] > 1]
    return sorted(rows, key=images.digests.__getitem__)


def _common_values(cells: Sequence[str | None], units: list[int], fewest: int) -> list[str]:
    holders = Counter(cell for cell, _ in set(zip(cells, units, strict=True)))
    return sorted(cell for cell, count in holders.items() if cell is not None and count >= fewest)


def _spread(cells: Sequence[str | None], units: list[int], fewest: int) -> Spread:
    counts = Counter(cells)
    common = sorted(_common_values(cells, units, fewest), key=lambda value: -counts[value])
    values = {value: counts[value] for value in common[:_MOST_VALUES]}
    others = len(cells) - counts[None] - sum(values.values())
    return Spread(values=values, others=others, missing=counts[None])


def _megapixels(sizes: Sequence[str | None]) -> tuple[float, float] | None:
    pixels = {size: np.prod([*map(int, size.split(" x "))]) for size in set(sizes) if size}
    if not pixels:
        return None
    quartiles = np.quantile([pixels[size] / 1e6 for size in sizes if size], (0.25, 0.75))
    low, high = (float(f"{quartile:.2g}") for quartile in quartiles)
    return low, high
