"""Measures the earlier audit's findings again, since not being found does not clear one."""

import numpy as np

from auditor.analyses.shortcuts.candidates import Candidates
from auditor.analyses.shortcuts.findings import Describer, Found
from auditor.analyses.shortcuts.merge import Cause, rare_end
from auditor.analyses.shortcuts.presence import Split
from auditor.analyses.shortcuts.propose import pattern_of
from auditor.instruments.pixels import lasting_name
from auditor.record.findings import Finding
from auditor.record.phrases import amount
from auditor.record.previous import PreviousAudit
from auditor.stats.within_classes import centre

_STILL_APART = 2 / 3
"""Of the earlier distance between the sides. Presence starts at 3 standard deviations, and the
halves of images that all lack the thing lie 1.6 apart."""


def follow_up(
    found: list[Found], describer: Describer, previous: PreviousAudit | None, data_digest: str
) -> tuple[list[Found], list[str]]:
    """Return the findings with the earlier ones that remain, and the ids of those now cleared.

    An earlier finding in neither list could not be measured, and the policy keeps it open.
    """
    by_id, cleared = {one.finding.id: one for one in found}, []
    earlier, biases = (previous.to_measure_again(), previous.biases()) if previous else ([], [])
    same_images = previous is not None and previous.data_digest == data_digest
    for old in (old for old in earlier if old.view == describer.view.name):
        if (again := by_id.get(old.id) or _measured(old, describer, same_images)) is None:
            continue
        if old in biases:
            again = _unless_shown_smaller(again, old)
        if old.id in by_id or again.finding.status != "cleared":
            by_id[old.id] = again
        else:
            cleared.append(old.id)
    return [_with_distance(one, describer) for one in by_id.values()], cleared


def _measured(old: Finding, describer: Describer, same_images: bool) -> Found | None:
    """None where nothing sorts these images as the earlier audit sorted its own."""
    candidates = describer.candidates
    # A tie had no figure, and 0.1.0 kept no pattern, so only their names can sort images.
    by_name = old.pattern is None or (old.tie and old.distance is None)
    column = candidates.column(lasting_name(old.concept)) if by_name else _column(old, describer)
    classes = [describer.classes.index(old.class_)] if old.class_ in describer.classes else []
    if column is None or not np.isin(classes, describer.outcomes.classes).any():
        return None

    def is_still_there(split: Split) -> bool:
        """Any score can be cut in half, even when the images with the thing are gone."""
        if candidates.items[column].exact:
            return True
        if old.distance is None:
            return split.by_presence or (same_images and bool(old.comparisons))
        return _distance(candidates, column, split) >= _STILL_APART * old.distance

    splits = filter(None, (candidates.split(column), rare_end(candidates, column)))
    if (split := next(filter(is_still_there, splits), None)) is None:
        return None
    members = np.arange(len(candidates.items)) == column
    again = describer.cause(Cause(column, split, members, np.array(classes), p=1.0))
    if all(each.difference.value is None for each in again.finding.comparisons):
        return None
    kept: dict[str, object] = {"id": old.id, "p": None}
    if again.finding.named_by is None:
        kept |= old.model_dump(include={"concept", "words", "named_by", "unnamed", "absence_of"})
    return again.with_fields(kept)


def _column(finding: Finding, describer: Describer) -> int | None:
    """The candidate that sorts a finding's images."""
    candidates, pattern = describer.candidates, finding.pattern
    for column, item in enumerate(candidates.items):
        if pattern and (item.source == "patterns") == (pattern.source == "patterns"):
            own = pattern_of(candidates, column, high=True, scorer=describer.scorer)
            if (own.key, own.direction) == (pattern.key, pattern.direction):
                return column
    return None


def _unless_shown_smaller(again: Found, bias: Finding) -> Found:
    """A wide tolerance and a few images would clear a bias that has not shrunk at all."""
    was, high = bias.effect.value, again.finding.effect.high
    if again.finding.status != "cleared" or bias.status != "confirmed" or was is None:
        return again
    if high is not None and high < was:
        return again
    update = {
        "status": "inconclusive",
        "sentence": f"A reviewer called this a bias in an earlier audit, where it made a "
        f"difference of {amount(was, 'points')}. These images do not show that the difference has "
        "become smaller.",
        "collect": "To settle it, add audit images of each class, both with it and without it.",
    }
    return again.with_fields(update)


def _with_distance(one: Found, describer: Describer) -> Found:
    if not one.finding.comparisons or (column := _column(one.finding, describer)) is None:
        return one
    distance = _distance(describer.candidates, column, one.split)
    return one.with_fields({"distance": distance})


def _distance(candidates: Candidates, column: int, split: Split) -> float:
    """Between the two sides' scores, within classes, in a unit that other images share."""
    side = centre(split.shown.astype(float), candidates.labels)
    distance = abs(side @ candidates.scores[:, column]) / max(float(side @ side), 1e-9)
    if candidates.items[column].source == "patterns":  # Its scores are scaled to these images.
        distance /= np.linalg.norm(candidates.vectors[column])
    return float(f"{distance:.3g}")
