"""Merge: one cause for each set of images that the model's answers go with.

Take the strongest candidate, gather those that pick the same images, remove their share of every
score and output, and test again. Neither names, nor `expected`, nor the tolerance play a part.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from auditor.analyses.shortcuts.candidates import WORDS, Candidates
from auditor.analyses.shortcuts.effects import Effect, measure_effect
from auditor.analyses.shortcuts.presence import Split
from auditor.analyses.shortcuts.scan import Scan
from auditor.analyses.shortcuts.thresholds import (
    HANDFUL,
    MOST_FINDINGS,
    NEGLIGIBLE,
    RARE,
    RIVAL,
    SAME,
    SEEN,
)
from auditor.arrays import Bools, Floats, Ints
from auditor.record.findings import Source
from auditor.stats.association import correlations
from auditor.stats.binomial import TAIL
from auditor.stats.within_classes import FEW_CLASSES, centre, regress_out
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
    critical = scan.critical(alpha)
    for _ in range(MOST_FINDINGS + 1):
        scores = regress_out(candidates.scores, removed, labels)
        outputs = regress_out(outputs, removed, labels, in_place=True)
        z, p = scan.test(scores=scores, outputs=outputs, spent=removed.shape[1])
        significant = np.flatnonzero((p.min(axis=1) <= alpha) & ~taken).tolist()
        strength = np.abs(z).max(axis=1)
        significant.sort(key=lambda c: _precedence(candidates, c, strength[c]), reverse=True)
        for lead in significant:
            related = candidates.related(candidates.scores[:, lead])
            members = (np.abs(related) >= SAME) & ~taken
            members[lead] = True
            column = _clearest_member(candidates, lead, members)
            classes = outcomes.classes[p[members].min(axis=0) <= alpha]
            split = _with_rare_end(candidates, column, classes, outcomes)
            cause = Cause(column, split, members, classes, float(p[members].min()))
            needed = _z_needed(candidates, cause, critical)
            if _changes_answers(cause, removed, outcomes, least=least, z=needed):
                break
            taken[lead], small = True, small + 1
        else:
            return Merged(causes, small, complete=True)
        home = next((i for i, c in enumerate(causes) if _same_images(c.split, split, labels)), None)
        if home is None:
            # Among a few classes, what lowers one may be best told as raising another.
            few = len(outcomes.classes) <= FEW_CLASSES
            causes.append(replace(cause, classes=outcomes.classes) if few else cause)
        else:
            causes[home] = replace(causes[home], members=causes[home].members | members)
        taken |= members
        together = scores @ (np.sign(related) * members / scores.std(axis=0).clip(1e-9))
        removed = np.column_stack([removed, scores[:, lead], split.shown, together])
    return Merged(causes, small, complete=False)


def _precedence(candidates: Candidates, column: int, strength: float) -> tuple[bool, float]:
    """What a reviewer has seen goes first, so that only what is new is left. Among rivals, what
    images have or lack goes before a matter of degree, and anything before a mere word."""
    item = candidates.items[column]
    head_starts = int(candidates.split(column).by_presence) + int(item.source not in WORDS)
    return bool(item.earlier), strength / RIVAL**head_starts


def _clearest_member(candidates: Candidates, lead: int, members: Bools) -> int:
    """The strongest candidate is often a blend. The one that sorts most cleanly is the thing.

    Of matters of degree, a pattern is kept before a word, since it is the same for every model.
    """

    def clearness(column: int) -> tuple[bool, float, bool, bool]:
        item = candidates.items[column]
        separation = candidates.split(column).separation
        return bool(item.earlier), separation, item.is_look, item.source == "patterns"

    return max([lead, *np.flatnonzero(members).tolist()], key=clearness)


def _same_images(first: Split, second: Split, labels: Ints) -> bool:
    """Cutting two scores in half takes their correlation down to about its square."""
    sides = (centre(split.shown - split.absent.astype(float), labels) for split in (first, second))
    return abs(float(correlations(*sides))) >= SAME**2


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


def _z_needed(candidates: Candidates, cause: Cause, critical: dict[Source, float]) -> float:
    """How sure the answers alone must be. The vaguer a candidate is, the more is asked."""
    split, item = cause.split, candidates.items[cause.column]
    if split.by_presence and min(split.shown.sum(), split.absent.sum()) >= HANDFUL:
        return float(-ndtri(TAIL))
    # A word that sets no images apart is one of a thousand directions. Every model follows some.
    if item.source in WORDS and split is candidates.split(cause.column) and not split.by_presence:
        return critical.get(item.source, np.inf)
    return float(-ndtri(TAIL / 3))


def _changes_answers(
    cause: Cause, removed: Floats, outcomes: Outcomes, *, least: float, z: float
) -> bool:
    """Outputs can move while no answer does. So the answers must differ too: by more than `least`,
    more than chance, and more than the causes before it account for."""
    labels = outcomes.labels
    sides = cause.split.shown - cause.split.absent.astype(float)
    said = outcomes.predictions[:, None] == cause.classes
    left = regress_out(np.column_stack([sides, said]), removed, labels)
    side, said, own = left[:, :1], left[:, 1:], labels[:, None] == cause.classes
    for among in (own, ~own, own | ~own):
        spread, products = (side**2 * among).sum(axis=0), (side * said * among).sum(axis=0)
        noise = np.sqrt(spread * (said**2 * among).sum(axis=0) / among.sum(axis=0).clip(1))
        if (np.abs(products) > np.maximum(least * spread / 2, z * noise) + 1e-6).any():
            return True
    return False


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
