"""Merge: one cause for each set of images that the model's answers go with.

Take the strongest candidate, gather those that pick the same images, remove their share of every
score and output, and test again. Those that are shown to change answers come first, and neither
`expected` nor the tolerance plays a part in them. One of the rest is left out only where its effect
is shown to be under the tolerance, or where the answers show no sign of one.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from auditor.analyses.shortcuts.candidates import WORDS, Candidates
from auditor.analyses.shortcuts.effects import Effect, effects_on, largest_effect, raised_by
from auditor.analyses.shortcuts.presence import Split
from auditor.analyses.shortcuts.scan import Scan
from auditor.analyses.shortcuts.thresholds import (
    FEWEST_UNITS,
    HANDFUL,
    HEAD_START,
    LARGE,
    MOST_FINDINGS,
    RARE,
    SAME,
    SEEN,
)
from auditor.arrays import Bools, Floats, Ints
from auditor.record.findings import Source
from auditor.stats.association import correlations
from auditor.stats.binomial import TAIL
from auditor.stats.within_classes import FEW_CLASSES, Removed, are_many, centre
from auditor.tasks.outcomes import Outcomes


@dataclass(frozen=True)
class Cause:
    column: int
    """The candidate that sorts the images."""
    split: Split
    members: Bools
    """The candidates that pick the same images."""
    classes: Ints
    """Those to measure it for."""
    p: float


@dataclass(frozen=True)
class Merged:
    causes: list[Cause]
    small: int
    """Candidates that go with the outputs, and are left out."""
    complete: bool


def merge(
    candidates: Candidates,
    *,
    outputs: Floats,
    outcomes: Outcomes,
    scan: Scan,
    alpha: float,
    least: float,
    tolerance: float,
    names_of: Callable[[Split], list[int]],
) -> Merged:
    """`outputs` are overwritten, since a copy could be too large."""
    labels, causes, critical = outcomes.labels, list[Cause](), scan.critical(alpha)
    scores, removed = centre(candidates.scores, labels), Removed(labels)
    outputs = centre(outputs, labels, out=outputs)
    taken, weak, small = np.zeros((3, len(candidates.items)), dtype=bool)
    rare_ends = _RareEnds(candidates, outcomes)

    def is_shown(cause: Cause) -> bool:
        needed = _z_needed(candidates, cause, critical)
        # What no other class shows cannot be seen to change their answers, but it may.
        return _changes_answers(cause, removed, unexplained, outcomes, least=least, z=needed) or (
            _is_in_one_class(cause.split, labels)
            and any(_is_in_one_class(candidates.split(n), labels) for n in names_of(cause.split))
        )

    def may_be_large(cause: Cause) -> bool:
        effect = raised_by(cause.split, _to_measure(cause, outcomes), outcomes, least).effect
        # Every class has kinds of image that no other has, so no interval could ever bound those.
        # And a rare thing with which not one answer differs would hold a model that is never wrong.
        return effect.high > tolerance and effect.size > (0 if effect.complete else least)

    def next_cause(z: Floats, p: Floats) -> Cause | None:
        strength, significant = np.abs(z).max(axis=1), p.min(axis=1) <= alpha
        for holds, failed in ((is_shown, weak), (may_be_large, small)):
            waiting = np.flatnonzero(significant & ~taken & ~failed).tolist()
            for lead in _by_precedence(candidates, waiting, strength):
                free = ~taken & ~failed
                cause = _gather(
                    candidates, lead, free, rare_ends, p=p, alpha=alpha, outcomes=outcomes
                )
                if holds(cause):
                    return cause
                failed[lead] = True
        return None

    for _ in range(MOST_FINDINGS + 1):
        undecided = ~taken & ~(weak & small)
        z, p = scan.test(scores=scores, outputs=outputs, spent=removed.count, wanted=undecided)
        unexplained = removed.squares_left(outcomes.predictions, outcomes.classes[-1] + 1)
        if (cause := next_cause(z, p)) is None:
            return Merged(causes, int((small & ~taken).sum()), complete=True)
        causes = _with(cause, causes, outcomes)
        taken |= cause.members
        removed.add(_share(cause, scores), scores, outputs)
    return Merged(causes, int((small & ~taken).sum()), complete=False)


def _gather(
    candidates: Candidates,
    lead: int,
    free: Bools,
    rare_ends: "_RareEnds",
    *,
    p: Floats,
    alpha: float,
    outcomes: Outcomes,
) -> Cause:
    def picks_the_same(column: int) -> Bools:
        same = candidates.alike(column) & free
        same[[lead, column]] = True
        return same

    column = _clearest_member(candidates, lead, picks_the_same(lead))
    members, split = picks_the_same(column), candidates.split(column)
    classes = outcomes.classes[p[members].min(axis=0) <= alpha]
    words = np.flatnonzero(members & candidates.of(*WORDS) & (not split.by_presence))
    for word in words[np.argsort(p[words].min(axis=1), kind="stable")].tolist():
        if rare := rare_ends.larger(word, classes):
            column, split = word, rare
            break
    return Cause(column, split, members, classes, float(p[members].min()))


def _with(cause: Cause, causes: list[Cause], outcomes: Outcomes) -> list[Cause]:
    """Add a cause, unless it is only what was left of an earlier one."""
    for position, home in enumerate(causes):
        if _same_images(home.split, cause.split, outcomes.labels):
            joined = replace(home, members=home.members | cause.members)
            return [*causes[:position], joined, *causes[position + 1 :]]
    return [*causes, replace(cause, classes=_to_measure(cause, outcomes))]


def _to_measure(cause: Cause, outcomes: Outcomes) -> Ints:
    """Among a few classes, what lowers one may be best told as raising another."""
    return cause.classes if are_many(len(outcomes.classes)) else outcomes.classes


def _share(cause: Cause, scores: Floats) -> Floats:
    """What to remove. A thing's other members stay: blends would take other causes along."""
    own, parts = scores[:, cause.column], scores[:, cause.members & (not cause.split.by_presence)]
    together = parts @ (np.sign(own @ parts) / parts.std(axis=0).clip(1e-9))
    return np.column_stack([own, cause.split.shown, together])


def _by_precedence(candidates: Candidates, columns: list[int], strength: Floats) -> Iterator[int]:
    """What a reviewer has seen goes first, so that only what is new is left. Among rivals, what
    images have or lack goes before a matter of degree, and anything before a mere word.

    A split is slow, so each candidate waits at the best place that it could have until its turn.
    """

    def place(column: int, *, by_presence: bool) -> tuple[bool, float, int]:
        item = candidates.items[column]
        head_starts = int(by_presence) + int(item.source not in WORDS)
        return not item.earlier, -strength[column] / HEAD_START**head_starts, column

    waiting = sorted(place(column, by_presence=True) for column in columns)
    while waiting:
        hoped = heapq.heappop(waiting)
        due = place(column := hoped[-1], by_presence=candidates.split(column).by_presence)
        if due == hoped:
            yield column
        else:
            heapq.heappush(waiting, due)


def _clearest_member(candidates: Candidates, lead: int, members: Bools) -> int:
    """The strongest candidate is often a blend. The one that sorts most cleanly is the thing.

    Of matters of degree, a pattern is kept before a word, since it is the same for every model.
    """

    def clearness(column: int) -> tuple[bool, float, bool, bool]:
        item = candidates.items[column]
        separation = candidates.split(column).separation
        return bool(item.earlier), separation, item.is_class_direction, item.source == "patterns"

    return max([lead, *np.flatnonzero(members).tolist()], key=clearness)


def _same_images(first: Split, second: Split, labels: Ints) -> bool:
    """In the classes where the second varies. Halves correlate as the square of their scores do."""
    varies = np.minimum(*(np.bincount(labels, s) for s in (second.shown, second.absent)))
    rows = (varies >= FEWEST_UNITS)[labels] | (varies.max() < FEWEST_UNITS)
    sides = (centre(s.shown - s.absent.astype(float), labels)[rows] for s in (first, second))
    least = SAME if first.by_presence and second.by_presence else SAME**2
    return abs(float(correlations(*sides))) >= least


def _is_in_one_class(split: Split, labels: Ints) -> bool:
    return split.by_presence and any(
        side.sum() >= HANDFUL and np.bincount(labels[side]).max() > side.sum() - FEWEST_UNITS
        for side in (split.shown, split.absent)
    )


class _RareEnds:
    """A word is gathered by many leads in turn, so what is learnt about it is kept."""

    def __init__(self, candidates: Candidates, outcomes: Outcomes) -> None:
        self._candidates, self._outcomes = candidates, outcomes
        self._without = set[int]()
        self._effects = defaultdict[tuple[int, bool], dict[int, Effect]](dict)

    def larger(self, column: int, classes: Ints) -> Split | None:
        """Halves dilute a rare, faint concept. So its clearest images stand for it where their
        effect is real, and clearly the larger."""
        if column in self._without or (rare := rare_end(self._candidates, column)) is None:
            self._without.add(column)
            return None
        usual, clearest = (
            self._largest(split, classes, self._effects[column, split is rare])
            for split in (self._candidates.split(column), rare)
        )
        is_larger = clearest.low > usual.size or (clearest.low > 0 and clearest.size > usual.high)
        return rare if is_larger else None

    def _largest(self, split: Split, classes: Ints, known: dict[int, Effect]) -> Effect:
        chosen = _most_raised(split, classes, self._outcomes).tolist()
        if new := [c for c in chosen if c not in known]:
            known |= effects_on(split, np.array(new), self._outcomes)
        return largest_effect({c: known[c] for c in chosen})[1]


def _most_raised(split: Split, classes: Ints, outcomes: Outcomes) -> Ints:
    """Of many classes, a few will do to choose a split. The finding is measured for all."""
    shown, absent = (
        np.bincount(outcomes.predictions[side], minlength=classes.max(initial=0) + 1)[classes]
        / max(side.sum(), 1)
        for side in (split.shown, split.absent)
    )
    return np.sort(classes[np.argsort(absent - shown, kind="stable")[:FEW_CLASSES]])


def rare_end(candidates: Candidates, column: int) -> Split | None:
    scores = candidates.scores[:, column]
    if candidates.split(column).by_presence or candidates.items[column].source not in WORDS:
        return None
    centred = centre(scores, candidates.labels)
    shown = centred > np.quantile(centred, 1 - RARE)
    return Split(shown, ~shown, 0.0) if shown.any() and scores[shown].mean() >= SEEN else None


def _z_needed(candidates: Candidates, cause: Cause, critical: dict[Source, float]) -> float:
    """How sure the answers alone must be. The vaguer a candidate is, the more is asked."""
    split, item = cause.split, candidates.items[cause.column]
    if split.by_presence and min(split.shown.sum(), split.absent.sum()) >= HANDFUL:
        return float(-ndtri(TAIL))
    # A word that sets no images apart is one of a thousand directions. Every model follows some.
    is_usual = np.array_equal(split.shown, candidates.split(cause.column).shown)
    if item.source in WORDS and is_usual and not split.by_presence:
        return critical.get(item.source, np.inf)
    return float(-ndtri(TAIL / 3))


def _changes_answers(
    cause: Cause,
    removed: Removed,
    unexplained: Floats,
    outcomes: Outcomes,
    *,
    least: float,
    z: float,
) -> bool:
    """Outputs can move while no answer does. So the answers must differ too: by more than `least`,
    more than chance, and more than the causes before it account for.

    `unexplained` is what those leave of the answers, as `Removed.squares_left` gives it.
    """
    labels, said, classes = outcomes.labels, outcomes.predictions, cause.classes

    def among(own: Floats, every: Floats) -> Floats:
        """A class's own images, the others, and all."""
        return np.stack([own, every - own, every])[:, classes]

    def by_class(of: Ints, values: Floats) -> Floats:
        return np.bincount(of, values, unexplained.shape[1]).astype(float)

    def by_label(values: Floats) -> Floats:
        own = by_class(labels, values)
        return among(own, np.full_like(own, own.sum()))

    # What is left of the sides is at right angles to the causes, so the answers can stay whole.
    side = removed.left_of(cause.split.shown[:, None] - 1.0 * cause.split.absent[:, None])[:, 0]
    products = np.abs(among(by_class(said, side * (said == labels)), by_class(said, side)))
    spread, images = by_label(side**2), by_label(np.ones(len(side)))
    noise = np.sqrt(spread * among(unexplained[0], unexplained.sum(axis=0)) / images.clip(1))
    # The sides are 1 and -1, so the difference between them is twice the slope.
    size = 2 * products / spread.clip(FEWEST_UNITS)
    return bool(((size > least) & (products > z * noise) | (size >= LARGE)).any())
