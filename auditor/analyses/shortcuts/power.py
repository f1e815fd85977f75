"""The smallest effect that the search finds 80% of the time."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import ndtri

from auditor.analyses.shortcuts.thresholds import HANDFUL, PREVALENCE, RELIABILITY
from auditor.arrays import Floats
from auditor.record.findings import Detectable, Source
from auditor.stats.binomial import TAIL, exact_high
from auditor.stats.intervals import independent_cases
from auditor.tasks.interface import Problem
from auditor.tasks.outcomes import Outcomes
from auditor.tasks.scores import are_graded

_POWER = 0.8
_EFFECTS = np.arange(1, 99) / 100


def search_power(
    problem: Problem, outcomes: Outcomes, critical: dict[Source, float], tolerance: float
) -> dict[str, Any]:
    """Fields of `Search`: what it could have found, for each class and each kind of candidate."""
    present, graded = np.unique(outcomes.labels).tolist(), are_graded(problem.answers.scores)
    kinds: dict[Source, dict[str, Any]] = {
        source: {"critical": z, "reliability": reliability_of(source)}
        for source, z in critical.items()
    }
    effects = {
        source: [
            smallest_detectable_effect(class_index=c, outcomes=outcomes, graded=graded, **kind)
            for c in present
        ]
        for source, kind in kinds.items()
    }
    by_kind = {source: hardest(found) for source, found in effects.items()}
    weakest = hardest([*by_kind.values()])
    growth = [
        growth_needed(effect=tolerance, class_index=c, outcomes=outcomes, graded=graded, **kind)
        for c in present
        for kind in kinds.values()
    ]
    whole = problem.data.summary
    images = whole.listed - whole.skipped - whole.overlapping
    images = images if problem.is_one_sided else len(outcomes.labels)
    more = max(HANDFUL, math.ceil((max(growth, default=1) - 1) * images))
    told = [problem.classes[0 if problem.is_one_sided else c] for c in present]
    return {
        "detectable": [
            Detectable(class_=name, effect=hardest([e[i] for e in effects.values()]))
            for i, name in enumerate(told)
        ],
        "detectable_by_kind": by_kind,
        "smallest_detectable_effect": weakest,
        "images_for_power": None if weakest is not None and weakest <= tolerance else more,
    }


def hardest(effects: list[float | None]) -> float | None:
    """The largest of several smallest detectable effects. None, for too few images, is worst."""
    return max(e or 0 for e in effects) if effects and None not in effects else None


def smallest_detectable_effect(
    *, class_index: int, outcomes: Outcomes, critical: float, graded: bool, reliability: float
) -> float | None:
    """`graded` is False for outputs that are mostly ties, such as hard labels."""
    if outcomes.class_units[class_index] < HANDFUL:
        return None
    enough = _times_needed(_EFFECTS, class_index, outcomes, critical, graded, reliability) <= 1
    return float(_EFFECTS[enough.argmax()]) if enough.any() else None


def growth_needed(
    *,
    effect: float,
    class_index: int,
    outcomes: Outcomes,
    critical: float,
    graded: bool,
    reliability: float,
) -> float:
    """How many times as many images would find an effect of this size."""
    needed = _times_needed(
        np.clip([effect], 0.01, 0.98), class_index, outcomes, critical, graded, reliability
    )[0]
    own = outcomes.class_units[class_index]
    return float(max(needed, HANDFUL / own))


def smallest_detectable_growth(
    outcomes: Outcomes, changes: Floats, critical: Mapping[Source, float]
) -> float | None:
    """For the worst class and the weakest kind of candidate.

    `changes` are those in the answers, with a column for each of `outcomes.classes`. A growth would
    be among them, so they are all the noise that there is.
    """
    judged = np.flatnonzero(outcomes.class_units)
    if not critical or (outcomes.class_units[judged] < HANDFUL).any():
        return None
    needed = max((z + ndtri(_POWER)) / reliability_of(source) for source, z in critical.items())
    noise = 0.0
    for index in judged.tolist():
        own, units = outcomes.labels == index, _units(index, outcomes)
        column = 0 if outcomes.is_one_sided else np.searchsorted(outcomes.classes, index)
        changed = changes[:, column] ** 2
        share = np.mean([changed[rows].mean() for rows in (own, ~own) if rows.any()]) + 1 / units
        noise = max(noise, float(share / units))
    return float(min(needed * np.sqrt(noise / (PREVALENCE * (1 - PREVALENCE))), 1))


def reliability_of(source: Source) -> float:
    return RELIABILITY.get(source, RELIABILITY["others"])


def _units(class_index: int, outcomes: Outcomes) -> int:
    """The class's own units and as many others: large classes cannot vouch for a rare one."""
    return min(outcomes.unit_count, 2 * int(outcomes.class_units[class_index]))


def _for_failures(
    effects: Floats, outcomes: Outcomes, critical: float, reliability: float
) -> Floats:
    """The cases of a unit are worth between one and their number, by how the failures cluster.

    An effect needs failures to be made of. So one that these rule out is not there to be found.
    """
    failed = outcomes.predictions == 0
    rate, worth = failed.mean(), independent_cases(hits=failed, units=outcomes.units)
    shares = np.array([[PREVALENCE], [1 - PREVALENCE]])
    without = np.clip(rate - PREVALENCE * effects, 0.01, 0.99 - effects)
    rates, mean = np.stack([without + effects, without]), without + PREVALENCE * effects
    # Flips take the variance from the failures as they lie, the effect's own among them.
    spread = (shares * (1 - shares) ** 2 * (rates * (1 - 2 * mean) + mean**2)).sum(axis=0)
    variance = np.maximum(spread, shares.prod() * mean * (1 - mean))
    signal = reliability * effects * shares.prod()
    to_find = variance * ((critical + ndtri(_POWER)) / signal) ** 2 / worth
    room, margin = PREVALENCE * effects - rate, exact_high(rate, worth, TAIL) - rate
    return np.asarray(
        np.minimum(to_find, np.where(room > 0, (margin / room.clip(1e-9)) ** 2, np.inf))
    )


def _times_needed(
    effects: Floats,
    class_index: int,
    outcomes: Outcomes,
    critical: float,
    graded: bool,
    reliability: float,
) -> Floats:
    """How many times as many units each effect needs."""
    if outcomes.is_one_sided:
        return _for_failures(effects, outcomes, critical, reliability)
    own, predicted = outcomes.labels == class_index, outcomes.predictions == class_index
    images, right, said = (np.count_nonzero(rows) for rows in (own, own & predicted, predicted))
    counts = ((right, images), (said - right, len(own) - images))
    spread = np.sqrt(PREVALENCE * (1 - PREVALENCE))
    correlations = []
    for rate in (hits / total for hits, total in counts if total):
        without = np.clip(rate - PREVALENCE * effects, 0.01, 0.99 - effects)
        if graded:  # The shift in a normal output that moves the prediction rate this far.
            shift = (ndtri(without + effects) - ndtri(without)) * spread
            correlations.append(shift / np.hypot(1, shift))
        else:  # Hard labels show nothing where no decision flips, so only half the images count.
            mean = without + PREVALENCE * effects
            correlations.append(effects * spread / np.sqrt(2 * mean * (1 - mean)))
    correlation = reliability * np.min(correlations, axis=0)
    return np.asarray(
        ((critical + ndtri(_POWER)) / correlation) ** 2 / _units(class_index, outcomes)
    )
