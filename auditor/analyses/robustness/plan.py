"""Which changes to make, and to which pictures."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np
from PIL.Image import Image, Resampling

from auditor.analyses.robustness.changes import WAYS, Way
from auditor.arrays import Ints
from auditor.record.digests import digest_bytes
from auditor.spec.robustness import CHANGES, RobustnessSettings
from auditor.spec.rules import RobustnessRule
from auditor.stats.sampling import turns
from auditor.tasks.placement import Placement

_IMAGES_BY_TOLERANCE = 25
"""A class that loses half of the tolerance then passes in about four audits of five."""
_WITHOUT_A_RULE, _IN_ALL, _FEWEST = 100, 2000, 20


@dataclass(frozen=True)
class Step:
    """One change, in one way, at one strength."""

    change: str
    way: Way
    strength: float
    standard: bool
    seed: int

    def __call__(self, image: Image) -> Image:
        return self.way.apply(image, self.strength, self._random(image))

    def placement(self, image: Image, changed: Image) -> Placement:
        """A user's change that gives another size is taken to have stretched the picture."""
        if self.way.place:
            return self.way.place(image.size, self.strength, self._random(image))
        return Placement(changed.size, (changed.width / image.width, changed.height / image.height))

    def _random(self, image: Image) -> np.random.Generator:
        """By content, so that a picture is changed alike in any folder, order or batch."""
        content = crc32(image.resize((16, 16), Resampling.NEAREST).tobytes())
        return np.random.default_rng([self.seed, content])


def plan_steps(
    settings: RobustnessSettings, rules: Sequence[RobustnessRule], own: Mapping[str, Way], seed: int
) -> list[list[Step]]:
    """For each way of each change, its steps from the mildest to the strongest."""
    standard = {name: list(change.standard) for name, change in CHANGES.items()}
    standard |= {name: change.strengths for name, change in settings.own.items()}
    judged = [name for rule in rules for name in rule.changes or standard]
    chosen = {*settings.changes, *judged} or set(standard)
    series = []
    for name, usual in standard.items():
        if name in chosen or name in own:
            stated = {*usual, *(s for rule in rules for s in rule.strengths.get(name, ()))}
            strengths = sorted(stated, reverse=usual[0] > usual[-1])
            for way in WAYS.get(name) or [own[name]]:
                series.append([Step(name, way, s, s in usual, seed) for s in strengths])
    return series


def images_per_class(stated: int | None, rules: Sequence[RobustnessRule], labels: Ints) -> int:
    if stated:
        return stated
    if not rules:
        return min(max(_IN_ALL // len(np.unique(labels)), _FEWEST), _WITHOUT_A_RULE)
    tightest = min(rule.max for rule in rules)
    return math.ceil(_IMAGES_BY_TOLERANCE / tightest) if tightest else len(labels)


@dataclass(frozen=True)
class Sample:
    """Rows of the audit data. Each is a simple random sample of its class, or class and group."""

    of_classes: Ints
    of_groups: list[Ints]
    """By attribute: the same rows, and more where a group would have few."""

    @property
    def rows(self) -> Ints:
        return np.unique(np.concatenate([self.of_classes, *self.of_groups]))


def draw(
    *,
    digests: Sequence[str],
    labels: Ints,
    groups: Iterable[Ints],
    per_class: int,
    min_size: int,
    seed: int,
    by_picture: bool = False,
) -> Sample:
    """`groups` has each attribute's group by row, or -1. The model's answers play no part.

    With `by_picture`, the sizes count pictures, and each brings all its rows.
    """
    # By content, so that a few more images leave most of the sample, and its cache, as it was.
    order = np.argsort([digest_bytes(f"{seed} {d}".encode()) for d in digests], kind="stable")
    pictures = np.unique(digests, return_inverse=True)[1] if by_picture else np.arange(len(order))

    def turn_in(cells: Ints) -> Ints:
        pieces = (cells * len(order) + pictures)[order]
        _, first, piece = np.unique(pieces, return_index=True, return_inverse=True)
        leads = np.sort(first)
        return turns(cells[order][leads])[np.searchsorted(leads, first)][piece]

    chosen = turn_in(labels) < per_class
    of_groups: list[Ints] = []
    for group in groups:
        count = max(int(group.max()) + 1, 1)
        more = turn_in(labels * (count + 1) + group + 1) < max(per_class // count, 2 * min_size)
        of_groups.append(order[(chosen | more) & (group[order] >= 0)])
    return Sample(order[chosen], of_groups)
