"""A finding's clearest pictures, and where its two sides differ. No answer steers the choice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from auditor.analyses.shared.appearance import Appearance
from auditor.analyses.shared.gallery import THUMBNAIL, Gallery
from auditor.analyses.shortcuts.candidates import WORDS, Candidates
from auditor.analyses.shortcuts.findings import Found
from auditor.arrays import Bools, Floats, Ints
from auditor.instruments.pixels import MARKS
from auditor.record.evidence import FindingEvidence, Picture
from auditor.record.findings import ViewName
from auditor.stats.sampling import in_turn, turns
from auditor.stats.within_classes import regress_out
from auditor.tasks.interface import Problem

_SHOWN, _MORE = 4, 8
"""Pictures of each side: those on the card, and those on request."""
_IN_FULL = 12
"""Findings. With more, the report has room only for thumbnails, and only these get `_MORE`."""
_PAIRS, _FEWEST_PAIRS = 6, 3
_PAIRS_IN_ALL = 48
"""Shared between the findings, as a pair's map costs two passes of the scorer."""
_LARGE = 336
"""Pixels."""
_POOL = 300
"""Images of each side among which pairs are sought."""
_MISMATCH = 4.0
"""The largest squared distance between unit vectors."""
_PLACELESS = ("style", "whole image")
_STANDS_OUT = 1.0
"""In spreads of one picture's patches. Planted marks reach 5, and diffuse patterns stay near 0."""
_BACKGROUND = 0.7
"""This share of the patches is left uncoloured."""


@dataclass(frozen=True)
class Place:
    """Where the thing that sets a finding's sides apart can be looked for."""

    on_shown: bool
    """Which side of the split has it."""
    direction: Floats


class Matcher:
    """Matches images across a finding's sides, so that they differ in little else.

    That shows where a thing is. It hides a matter of degree from a reader, who gets `clearest`.
    """

    def __init__(
        self, problem: Problem, appearance: Appearance, found: Found, among: Sequence[Found] = ()
    ) -> None:
        """`among` are all the findings. What the earlier ones are about is held equal."""
        self._cases, self._appearance = problem.cases, appearance
        self._found, labels, split = found, problem.cases.labels, found.split
        self._strata = _strata(found, labels)
        earlier = among[: among.index(found)] if found in among else []
        held = [one.split.shown for one in earlier if one.split.by_presence]
        self._held = np.array(held, dtype=np.float32).reshape(len(held), len(labels)).T
        rows = np.flatnonzero(split.shown | split.absent)
        side = regress_out(1.0 * split.shown[rows, None], self._held[rows], self._strata[rows])
        step = side[:, 0] @ appearance.embeddings[rows]
        self._step = step / max(float(np.linalg.norm(step)), 1e-9)

    def pairs(self, count: int = _PAIRS) -> Ints:
        """Return pairs by two rows, shown and absent: the most alike of the typical images.

        No unit comes twice on one side. The finding's class takes turns with the others.
        """
        found, units = self._found, self._cases.units
        shown = self._typical(found.split.shown, found.strength)
        absent = self._typical(found.split.absent, -found.strength)
        distances, pairs = self._distances(shown, absent), list[tuple[int, int]]()
        own = self._cases.labels[shown] == found.class_index
        while len(pairs) < count and np.isfinite(distances).any():
            due = np.where((own == (len(pairs) % 2 == 0))[:, None], distances, np.inf)
            left = due if np.isfinite(due).any() else distances
            first, second = np.unravel_index(left.argmin(), left.shape)
            pairs.append((shown[first], absent[second]))
            distances[units[shown] == units[shown[first]]] = np.inf
            distances[:, units[absent] == units[absent[second]]] = np.inf
        return np.array(pairs, dtype=np.int64).reshape(-1, 2)

    def nearest(self, rows: list[int], side: Bools) -> list[int]:
        """For each row, the most similar image of its true class on a side."""
        strata = self._strata
        others = self._in_own_order(side & np.isin(strata, strata[rows]))
        others = in_turn(rows=others, by=strata)[: 10 * _POOL]
        return [int(others[i]) for i in self._distances(np.array(rows), others).argmin(axis=1)]

    def locate(self, candidates: Candidates, count: int = _PAIRS) -> Place | None:
        """None for a look of the whole picture, and where no patches stand out on either side.

        A thing lifts a picture's highest patch above its pair's by more than it lifts the rest.
        """
        names = self._found.names
        name = candidates.items[names[0]] if names else None
        if name and name.name != MARKS and (name.source == "pixels" or name.kind in _PLACELESS):
            return None
        if (name and name.ends) or len(pairs := self.pairs(count)) < _FEWEST_PAIRS:
            return None
        options = [(True, self._step)]
        if name is None or name.source == "metadata":
            options.append((False, -self._step))
        elif name.source in WORDS:
            # What sets women apart may show mostly in the men, and a word alone can miss its place.
            options.append((True, candidates.vectors[names[0]]))
        directions = np.stack([direction for _, direction in options])
        maps = self._appearance.patch_maps(pairs.T.ravel().tolist(), directions)
        best, place = _STANDS_OUT, None
        for (on_shown, direction), heat in zip(options, maps, strict=True):
            own, other = np.split(heat, 2)[:: 1 if on_shown else -1]
            rise = own.max(axis=(1, 2)) - other.max(axis=(1, 2))
            rise -= np.median(own, axis=(1, 2)) - np.median(other, axis=(1, 2))
            rise /= max(float(heat.std(axis=(1, 2)).mean()), 1e-9)
            if np.median(rise) > best and np.quantile(rise, 0.25) > 0:
                best, place = float(np.median(rise)), Place(on_shown, direction)
        return place

    def _distances(self, first: Ints, second: Ints) -> Floats:
        def without_step(rows: Ints) -> Floats:
            vectors = self._appearance.embeddings[rows]
            rest = vectors - np.outer(vectors @ self._step, self._step)
            return np.hstack([rest, np.sqrt(_MISMATCH) * self._held[rows]])

        a, b = without_step(first), without_step(second)
        distances = (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T
        return np.where(self._strata[first][:, None] == self._strata[second], distances, np.inf)

    def _typical(self, side: Bools, strength: Floats) -> Ints:
        """Leave out the extremes, and doubtful images. Where halves meet, more are doubtful."""
        split, strata = self._found.split, self._strata
        rows, kept = self._in_own_order(side & split.varies(strata)), np.zeros_like(side)
        for stratum in np.unique(strata[rows]):
            own = rows[strata[rows] == stratum]
            low, high = np.quantile(strength[own], (0.25 if split.by_presence else 0.5, 0.9))
            kept[own] = (len(own) < 2 * _PAIRS) | ((strength[own] >= low) & (strength[own] <= high))
        rows = in_turn(rows=rows[kept[rows]], by=self._cases.units)
        own_class = self._cases.labels == self._found.class_index
        return in_turn(rows=rows, by=own_class)[:_POOL]

    def _in_own_order(self, images: Bools) -> Ints:
        """So that sorting the table changes nothing."""
        rows = np.flatnonzero(images).tolist()
        return np.array(sorted(rows, key=self._cases.digests.__getitem__), np.int64)


def _strata(found: Found, labels: Ints) -> Ints:
    """The sides of what is tied to a class are two classes, so they are compared across classes."""
    is_tie = found.finding.tie and not found.finding.comparisons
    return labels if found.split.varies(labels).any() and not is_tie else np.zeros_like(labels)


def clearest(found: Found, labels: Ints, units: Ints, order: Ints, count: int) -> Ints:
    """Return two rows of images: the clearest with the thing, and the clearest without it.

    Each column is of one class, so that the rows do not differ in class too. The finding's class
    takes turns with the others. `order` settles ties.
    """
    strata, strength = _strata(found, labels), found.strength.round(4)
    ends, places = [], []
    for side, sign in ((found.split.shown, -1), (found.split.absent, 1)):
        rows = order[side[order]]
        rows = in_turn(rows=rows[np.argsort(sign * strength[rows], kind="stable")], by=units)
        ends.append(rows)
        places.append(turns(strata[rows]) * (strata.max() + 1) + strata[rows])
    _, first, second = np.intersect1d(places[0], places[1], assume_unique=True, return_indices=True)
    shown, absent = ends[0][first], ends[1][second]
    contrast = (strength[shown] - strength[absent]).round(2)
    best = np.lexsort((first, -contrast, turns(strata[shown])))
    own = labels[shown] == found.class_index
    best = best[np.lexsort((~own[best], turns(own[best])))] if strata.any() else best
    return np.stack([shown, absent])[:, best[:count]]


def show(
    problem: Problem,
    views: Mapping[ViewName, tuple[Appearance, Candidates]],
    gallery: Gallery,
    found: list[Found],
    *,
    with_maps: bool,
) -> dict[str, FindingEvidence]:
    """By id, for findings in the report's order."""
    if not gallery.draws:
        return {}
    open_ = [one for one in found if one.finding.status != "cleared"]
    count = min(max(_PAIRS_IN_ALL // max(len(open_), 1), _FEWEST_PAIRS), _PAIRS)
    mapped = open_[: _PAIRS_IN_ALL // count] if with_maps else []
    cases, evidence = problem.cases, {}
    order = np.argsort(cases.digests, kind="stable")  # So that sorting the table changes nothing.
    size = _LARGE if len(open_) <= _IN_FULL else THUMBNAIL

    def pictures(
        rows: list[int], place: Place | None, view: ViewName
    ) -> tuple[list[Picture], list[Picture]]:
        first, answers, whole = rows[:_SHOWN], problem.answers, view == "scene"
        maps = [None] * len(first) if place is None else _maps(views[view][0], first, place)
        return (
            [
                gallery.picture(answers, r, maps=m, side=size, whole=whole)
                for r, m in zip(first, maps, strict=True)
            ],
            [gallery.picture(answers, row, whole=whole) for row in rows[_SHOWN:]],
        )

    for one in found:
        place, (appearance, candidates) = None, views[one.finding.view]
        if one in mapped:
            place = Matcher(problem, appearance, one, found).locate(candidates, count)
        wanted = _SHOWN + _MORE * (one in open_[:_IN_FULL])
        ends = clearest(one, cases.labels, cases.units, order, wanted).tolist()
        shown, absent = (
            pictures(rows, place if place and place.on_shown == has else None, one.finding.view)
            for rows, has in zip(ends, (True, False), strict=True)
        )
        with_it, without = (absent, shown) if one.finding.lacking else (shown, absent)
        evidence[one.finding.id] = FindingEvidence(
            with_concept=with_it[0],
            without_concept=without[0],
            more_with=with_it[1],
            more_without=without[1],
            clearest=True,
            placeless=one in mapped and not place,
        )
    return evidence


def _maps(appearance: Appearance, rows: list[int], place: Place) -> list[dict[str, Floats]]:
    """On one scale from 0 to 1."""
    heat = appearance.patch_maps(rows, place.direction[None])[0]
    low, high = np.quantile(heat, _BACKGROUND), np.median(heat.max(axis=(1, 2)))
    return [{"concept": grid} for grid in ((heat - low) / max(high - low, 1e-9)).clip(0, 1)]
