"""Merge: one cause for each set of images that the model's answers go with.

Take the strongest candidate, gather those that pick the same images, remove their share of every
score and output, and test again. A candidate is left out only where its effect is shown to be
under the tolerance, or where the answers show no sign of one.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from auditor.analyses.shortcuts.candidates import WORDS, Candidates
from auditor.analyses.shortcuts.effects import (
    Effect,
    Raised,
    effects_on,
    largest_effect,
    raised_by,
)
from auditor.analyses.shortcuts.presence import Split
from auditor.analyses.shortcuts.scan import Scan
from auditor.analyses.shortcuts.thresholds import (
    FEWEST_UNITS,
    HANDFUL,
    HEAD_START,
    LOPSIDED,
    MOST_FINDINGS,
    RARE,
    SAME,
    SEEN,
)
from auditor.arrays import Bools, Floats, Ints
from auditor.stats.association import correlations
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
    scores: Floats | None = None,
    is_wanted: Callable[[Cause], bool] = lambda _: True,
) -> Merged:
    """`outputs` are overwritten, since a copy could be too large. So are `scores`, which are tested
    in place of the candidates' own."""
    labels, causes = outcomes.labels, list[Cause]()
    scores = centre(candidates.scores if scores is None else scores, labels, out=scores)
    removed = Removed(labels)
    outputs = centre(outputs, labels, out=outputs)
    taken, small = np.zeros((2, len(candidates.items)), dtype=bool)
    rare_ends, effects = _RareEnds(candidates, outcomes), dict[object, Raised]()
    hard_to_test = _lopsided_columns(candidates, outcomes)

    def matters(cause: Cause) -> bool:
        classes = _to_measure(cause, outcomes)
        if (key := (cause.column, cause.split.halves, classes.tobytes())) not in effects:
            effects[key] = raised_by(cause.split, classes, outcomes, least)
        effect = effects[key].effect
        if candidates.size and not candidates.sizes[cause.column]:
            worse = cause.split.reversed() if effects[key].lacking else cause.split
            rows = worse.shown | worse.absent
            side = centre(1.0 * worse.shown[rows], candidates.size.bands[rows])
            if side @ (outcomes.predictions[rows] == 0) < 0:
                return False  # That side fails more only because of its boxes' size.
        # Every class has kinds of image that no other has, so no interval could ever bound those.
        # And a rare thing with which not one answer differs would hold a model that is never wrong.
        may_be_large = effect.high > tolerance and effect.size > (0 if effect.complete else least)
        # What no other class shows cannot be seen to change their answers, but it may.
        return (may_be_large or (effect.low > 0 and effect.size > least)) or (
            not outcomes.is_one_sided
            and _is_in_one_class(cause.split, labels)
            and any(_is_in_one_class(candidates.split(n), labels) for n in names_of(cause.split))
        )

    def next_cause(z: Floats, p: Floats, among: Bools) -> Cause | None:
        significant = p.min(axis=1) <= alpha
        waiting = np.flatnonzero((significant | hard_to_test) & among & ~taken & ~small).tolist()
        # Of a column's two values, the one with more failures tells it.
        strength = np.abs(z).max(axis=1) + 1e-3 * outcomes.is_one_sided * (z[:, 0] > 0)
        for lead in _by_precedence(candidates, waiting, strength):
            free = among & ~(taken | small)
            cause = _gather(candidates, lead, free, rare_ends, p=p, alpha=alpha, outcomes=outcomes)
            if is_wanted(cause) and matters(cause):
                return cause
            small[lead] = True
        return None

    if candidates.size:  # It goes first, at either end. Then all of it is removed, not only a cut.
        z, p = scan.test(scores=scores, outputs=outputs, wanted=candidates.sizes)
        ends = (next_cause(z, p, candidates.sizes & (sign * z[:, 0] > 0)) for sign in (-1, 1))
        causes += filter(None, ends)
        taken |= candidates.sizes
        cuts = (cause.split.shown for cause in causes)
        removed.add(np.column_stack([candidates.size.basis, *cuts]), scores, outputs)

    sized = len(causes)
    for _ in range(MOST_FINDINGS + 1):
        if removed.count + FEWEST_UNITS > max(np.bincount(labels).max(), HANDFUL):
            break  # So much is removed from every class that nothing could be significant.
        undecided = ~(taken | small)
        z, p = scan.test(scores=scores, outputs=outputs, spent=removed.count, wanted=undecided)
        if (cause := next_cause(z, p, undecided)) is None:
            return Merged(causes, int(small.sum()), complete=True)
        # A cause that is significant beyond size is not what was left of size.
        causes = [*causes[:sized], *_with(cause, causes[sized:], outcomes)]
        taken |= cause.members
        removed.add(_share(cause, scores), scores, outputs)
    return Merged(causes, int(small.sum()), complete=False)


def _lopsided_columns(candidates: Candidates, outcomes: Outcomes) -> Bools:
    """A column that mostly goes with the class has too few exceptions for the test to have its
    stated power. So its effect is measured whether or not it is significant."""
    lopsided = np.zeros(len(candidates.items), dtype=bool)
    judged = np.flatnonzero(outcomes.class_units >= HANDFUL)
    if len(judged) > 1 and not are_many(len(outcomes.classes)):
        columns = candidates.of("metadata")
        shares = [candidates.scores[:, columns][outcomes.labels == c].mean(axis=0) for c in judged]
        lopsided[columns] = np.ptp(shares, axis=0) >= LOPSIDED
    return lopsided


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

    # Whole scenes are alike in many words. The clearest may be one corner of them, with no effect.
    is_shown = p.min(axis=1) <= alpha if outcomes.is_one_sided else True
    column = _clearest_member(candidates, lead, picks_the_same(lead) & is_shown)
    members, split = picks_the_same(column), candidates.split(column)
    # A lopsided column may be significant for none.
    classes = outcomes.classes[p[members].min(axis=0) <= max(alpha, p[members].min())]
    words = np.flatnonzero(members & candidates.of(*WORDS) & (not split.by_presence))
    for word in words[np.argsort(p[words].min(axis=1), kind="stable")].tolist():
        if rare := rare_ends.larger(word, classes):
            column, split = word, rare
            break
    return Cause(column, split, members, classes, float(p[members].min()))


def _with(cause: Cause, causes: list[Cause], outcomes: Outcomes) -> list[Cause]:
    """Add a cause, unless it is only what was left of an earlier one."""
    for position, home in enumerate(causes):
        if same_images(home.split, cause.split, outcomes.labels):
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
    """What is removed takes some of the evidence for later candidates along, so the surest kinds
    go first: what a reviewer has seen, then columns. A word that sets no images apart goes last.

    A split is slow, so each candidate waits at the best place that it could have until its turn.
    """

    def place(column: int, *, by_presence: bool) -> tuple[bool, bool, bool, float, int]:
        item, own = candidates.items[column], strength[column] * (1 if by_presence else HEAD_START)
        is_vague = item.source in WORDS and not by_presence
        return not item.earlier, not item.exact, is_vague, -own, column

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


def same_images(first: Split, second: Split, labels: Ints) -> bool:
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
