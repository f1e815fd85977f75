"""Merge: one cause for each set of images that the model's answers go with.

Take the strongest candidate, gather those that pick the same images, remove their share of every
score and output, and test again. Neither names, nor `expected`, nor the tolerance play a part.
"""

from dataclasses import dataclass, replace

import numpy as np

from auditor.analyses.shortcuts.candidates import WORDS, Candidates
from auditor.analyses.shortcuts.effects import Effect, effect_sizes, measure_effect
from auditor.analyses.shortcuts.presence import Split, split_images
from auditor.analyses.shortcuts.scan import Scan
from auditor.analyses.shortcuts.thresholds import MOST_FINDINGS, NEGLIGIBLE, RARE, SAME, SEEN
from auditor.arrays import Bools, Floats, Ints
from auditor.stats.within_classes import centre, regress_out
from auditor.tasks.outcomes import Outcomes


@dataclass(frozen=True)
class Cause:
    column: int
    """The candidate that sorts the images."""
    split: Split
    members: Bools
    """The candidates that pick the same images."""
    classes: Ints
    """Those whose outputs go with it."""
    p: float


@dataclass(frozen=True)
class Merged:
    causes: list[Cause]
    small: int
    """Candidates that go with the outputs, but change next to no answer."""
    complete: bool


def merge(
    candidates: Candidates,
    *,
    outputs: Floats,
    outcomes: Outcomes,
    scan: Scan,
    alpha: float,
    least: float = NEGLIGIBLE,
) -> Merged:
    """`outputs` are overwritten, since a copy could be too large."""
    labels, causes, small = outcomes.labels, list[Cause](), 0
    removed, taken = np.zeros((len(labels), 0)), np.zeros(len(candidates.items), dtype=bool)
    while True:
        scores = regress_out(candidates.scores, removed, labels)
        outputs = regress_out(outputs, removed, labels, in_place=True)
        z, p = scan.test(scores=scores, outputs=outputs, spent=removed.shape[1])
        significant = np.flatnonzero((p.min(axis=1) <= alpha) & ~taken).tolist()
        strength = np.abs(z).max(axis=1)
        significant.sort(key=lambda c: (*_precedence(candidates, c)[:2], strength[c]), reverse=True)
        for lead in (column for column in significant if not taken[column]):
            related = candidates.related(candidates.scores[:, lead])
            members = (np.abs(related) >= SAME) & ~taken
            column = _clearest_member(candidates, lead, members)
            classes = outcomes.classes[p[members].min(axis=0) <= alpha]
            split = _with_rare_end(candidates, column, classes, outcomes)
            cause = Cause(column, split, members, classes, float(p[members].min()))
            # What is left of it must matter too, or it would only echo the causes before it.
            left = split_images(scores[:, column], labels) if causes else split
            if _matters(candidates, cause, left, outcomes, least):
                break
            taken[lead], small = True, small + 1
        else:
            return Merged(causes, small, complete=True)
        if len(causes) == MOST_FINDINGS:
            return Merged(causes, small, complete=False)
        causes.append(cause)
        taken |= members
        together = scores @ (np.sign(related) * members / scores.std(axis=0).clip(1e-9))
        removed = np.column_stack([removed, scores[:, lead], split.shown, together])


def _precedence(candidates: Candidates, column: int) -> tuple[bool, bool, float]:
    """First what a reviewer has seen, then what images have or lack, then matters of degree."""
    split = candidates.split(column)
    return candidates.items[column].earlier is not None, split.by_presence, split.separation


def _clearest_member(candidates: Candidates, lead: int, members: Bools) -> int:
    """The strongest candidate is often a blend. The one that sorts most cleanly is the thing."""
    columns = [lead, *np.flatnonzero(members).tolist()]
    return max(columns, key=lambda column: _precedence(candidates, column))


def _with_rare_end(candidates: Candidates, column: int, classes: Ints, outcomes: Outcomes) -> Split:
    """Halves dilute a rare, faint concept. So its clearest images stand for it where their effect
    is surely the larger."""
    split = candidates.split(column)
    if (rare := rare_end(candidates, column)) is None:
        return split
    usual, clearest = (largest_effect(s, classes, outcomes)[1] for s in (split, rare))
    return rare if clearest.low > usual.size else split


def rare_end(candidates: Candidates, column: int) -> Split | None:
    scores = candidates.scores[:, column]
    if candidates.split(column).by_presence or candidates.items[column].source not in WORDS:
        return None
    centred = centre(scores, candidates.labels)
    shown = centred > np.quantile(centred, 1 - RARE)
    return Split(shown, ~shown, 0.0) if shown.any() and scores[shown].mean() >= SEEN else None


def _matters(
    candidates: Candidates, cause: Cause, left: Split, outcomes: Outcomes, least: float
) -> bool:
    def size(split: Split) -> float:
        sizes = effect_sizes(split=split, outcomes=outcomes)
        return float(np.abs(sizes[:, np.isin(outcomes.classes, cause.classes)]).max())

    is_rare = cause.split is not candidates.split(cause.column)
    return size(cause.split) > least and (is_rare or size(left) > least)


def largest_effect(split: Split, classes: Ints, outcomes: Outcomes) -> tuple[int, Effect]:
    """The class that is most surely raised. The interval reaches as high as any class's."""
    effects = {
        index: measure_effect(split=split, class_index=index, outcomes=outcomes)
        for index in classes.tolist()
    }
    index = max(effects, key=lambda i: (max(effects[i].low, 0), effects[i].size))
    effect = effects[index]
    if effect.estimate.value is not None:
        high = max(other.high for other in effects.values() if other.size > 0 or other is effect)
        effect = replace(effect, estimate=effect.estimate.model_copy(update={"high": high}))
    return index, effect
