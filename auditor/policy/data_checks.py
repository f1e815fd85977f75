"""The results that every policy gets, where the data puts all its figures in doubt."""

from auditor.policy.limits import MATERIAL_SHARE, Figure, Outcome
from auditor.record.phrases import amount, counted, limit_text, listing, quoted
from auditor.record.rules import RuleResult
from auditor.record.schema import Measurements
from auditor.record.tasks import problems_of
from auditor.spec.rules import DECODING_RULE_ID, OVERLAP_RULE_ID, SKIPPED_RULE_ID, UNKNOWN_RULE_ID

SET_DECODING = (
    "Set `data.decoding` to `stored` if the model gets the pixels as they are stored, as with "
    "torchvision, timm and pydicom's `pixel_array`, or to `viewer`."
)


def check_data(measurements: Measurements) -> list[RuleResult]:
    checks = (_check_left_out, _check_overlap, _check_decoding, _check_unknown)
    return [result for check in checks if (result := check(measurements))]


def _check_left_out(measurements: Measurements) -> RuleResult | None:
    """Check the policy's `max_skipped`. There is no result when every image was used."""
    data, limit = measurements.data, measurements.policy.max_skipped
    left_out = data.skipped + data.overlapping
    if not left_out:
        return None
    share = left_out / max(data.listed, left_out)
    causes = [
        (data.skipped, "could not be read", "Repair or replace the files that cannot be read."),
        (
            data.overlapping,
            "overlapped with the training data",
            "Audit on images, and people or objects, that the training data does not hold.",
        ),
    ]
    failed = share > limit
    said = [
        f"The figures leave out {left_out:,} of {counted(data.listed, 'listed image')} "
        f"({amount(share, beside=limit)}): "
        f"{listing([f'{count:,} {cause}' for count, cause, _ in causes if count])}.",
        f"That is {'above' if failed else 'within'} the limit of {limit_text(limit)}.",
    ]
    step = " ".join(step for count, _, step in causes if count) if failed else None
    demand = (
        f"At most {limit_text(limit)} of the listed images may be left out, because leaving out "
        "hard images can fake a pass."
    )
    outcome = Outcome("fail" if failed else "pass", said, Figure(share, share, share), step)
    return outcome.result(SKIPPED_RULE_ID, demand=demand, limit=limit)


def _check_overlap(measurements: Measurements) -> RuleResult | None:
    data = measurements.data
    if data.overlap_unsettled:
        step = (
            "Give both the audit and the training data a column that has one id for each patient "
            "or object, and name it as `data.unit`. Remove any picture that several of them share, "
            "such as a title card."
        )
        outcome = Outcome("inconclusive", data.overlap_unsettled, next_step=step)
    elif data.overlap_unchecked:
        step = "Complete the training data: every file, and a table with the unit's column."
        outcome = Outcome("not_assessed", data.overlap_unchecked, next_step=step)
    else:
        return None
    demand = "The training data must show whether the model has seen the audit images."
    return outcome.result(OVERLAP_RULE_ID, demand=demand)


def _check_decoding(measurements: Measurements) -> RuleResult | None:
    changed = sum(r.images for r in measurements.recounts if r.view == "stored_pixels")
    images, limit = measurements.data.n, measurements.policy.max_skipped
    if changed <= limit * images:
        return None
    steps = "orientation, colour profile and transparency"
    if measurements.data.dicom:
        steps = "the file's own settings for display, such as a DICOM window and inversion,"
    said = [
        f"The model's answer for {changed:,} of {counted(images, 'image')} depends on whether "
        f"{steps} are applied.",
        "The figures apply them, as a viewer does, and the spec does not say which way the model "
        "ships.",
    ]
    return Outcome("inconclusive", said, next_step=SET_DECODING).result(
        DECODING_RULE_ID, demand="The audit must give the model the pixels that it gets in use."
    )


def _check_unknown(measurements: Measurements) -> RuleResult | None:
    images, limit = measurements.data.n, max(measurements.policy.max_skipped, MATERIAL_SHARE)
    if not (told := unknown_labels(measurements, over=limit * images)):
        return None
    return Outcome(
        "inconclusive",
        f"Of {counted(images, 'image')}, too many have an empty or uncertain label, and are not "
        f"in its figures: {listing(told)}.",
        next_step="Have those images labelled. Where an empty cell is known to mean absent, write "
        "that into the table.",
    ).result(
        UNKNOWN_RULE_ID,
        demand=f"Each label may be unknown for at most {limit_text(limit)} of the images, because "
        "the uncertain images are often the hard ones.",
    )


def unknown_labels(measurements: Measurements, *, over: float = 0) -> list[str]:
    """For each problem that lacks the truth of more images than this, how many."""
    counts = {own.name: own.measurements.data.unknown for own in problems_of(measurements)}
    return [f"{n:,} for {quoted(name)}" for name, n in counts.items() if n > over]
