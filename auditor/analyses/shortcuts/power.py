"""The smallest effect that the search finds 80% of the time."""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtri

from auditor.analyses.shortcuts.thresholds import HANDFUL, PREVALENCE, RELIABILITY
from auditor.arrays import Floats
from auditor.record.findings import Source
from auditor.tasks.outcomes import Outcomes

_POWER = 0.8
_EFFECTS = np.arange(1, 99) / 100


def smallest_detectable_effect(
    *, class_index: int, outcomes: Outcomes, critical: float, graded: bool, reliability: float
) -> float | None:
    """`graded` is False for outputs that are mostly ties, such as hard labels."""
    if outcomes.class_units[class_index] < HANDFUL:
        return None
    enough = _units_needed(
        _EFFECTS, class_index, outcomes, critical, graded, reliability
    ) <= _units(class_index, outcomes)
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
    needed = _units_needed(
        np.clip([effect], 0.01, 0.98), class_index, outcomes, critical, graded, reliability
    )[0]
    own = outcomes.class_units[class_index]
    return float(max(needed / _units(class_index, outcomes), HANDFUL / own))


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
        changed = changes[:, np.searchsorted(outcomes.classes, index)] ** 2
        share = np.mean([changed[rows].mean() for rows in (own, ~own) if rows.any()]) + 1 / units
        noise = max(noise, float(share / units))
    return float(min(needed * np.sqrt(noise / (PREVALENCE * (1 - PREVALENCE))), 1))


def reliability_of(source: Source) -> float:
    return RELIABILITY.get(source, RELIABILITY["others"])


def _units(class_index: int, outcomes: Outcomes) -> int:
    """The class's own units and as many others: large classes cannot vouch for a rare one."""
    return min(outcomes.unit_count, 2 * int(outcomes.class_units[class_index]))


def _units_needed(
    effects: Floats,
    class_index: int,
    outcomes: Outcomes,
    critical: float,
    graded: bool,
    reliability: float,
) -> Floats:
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
    return np.asarray(((critical + ndtri(_POWER)) / correlation) ** 2)
