"""The results that every policy gets, where the data puts all its figures in doubt."""

from auditor.policy.limits import MATERIAL_SHARE, Figure, Outcome
from auditor.policy.steps import ASK
from auditor.record.phrases import amount, counted, limit_text, listing, quoted
from auditor.record.rules import RuleResult
from auditor.record.schema import Measurements
from auditor.record.tasks import problems_of
from auditor.spec.rules import DECODING_RULE_ID, OVERLAP_RULE_ID, SKIPPED_RULE_ID, UNKNOWN_RULE_ID

SET_DECODING = (
    f"{ASK} state how the model reads images in use. `data.decoding: stored` is for pixels as they "
    "are stored, as with torchvision, timm and pydicom's `pixel_array`. `data.decoding: viewer` is "
    "for images as a viewer shows them."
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
        (data.skipped, "could not be read", f"{ASK} repair or replace the unreadable files."),
        (
            data.overlapping,
            "overlapped with the training data",
            f"{ASK} use images, and people or objects, that are not in the training data.",
        ),
    ]
    failed = share > limit
    said = [
        f"The figures leave out {left_out:,} of {counted(data.listed, 'listed image')} "
        f"({amount(share, beside=limit)}): "
        f"{listing([f'{count:,} {cause}' for count, cause, _ in causes if count])}.",
        f"That is {'above' if failed else 'within'} the policy's limit of {limit_text(limit)}.",
    ]
    step = " ".join(step for count, _, step in causes if count) if failed else None
    demand = (
        f"At most {limit_text(limit)} of the listed images may be left out, because leaving out "
        "the difficult images could make a poor model pass."
    )
    outcome = Outcome("fail" if failed else "pass", said, Figure(share, share, share), step)
    return outcome.result(SKIPPED_RULE_ID, demand=demand, limit=limit)


def _check_overlap(measurements: Measurements) -> RuleResult | None:
    data = measurements.data
    if data.overlap_unsettled:
        step = (
            f"{ASK} give both the audit data and the training data a column with one id for each "
            "patient or object, and name that column as `data.unit`. Any image that several "
            "patients or objects share, such as a title card, must be removed."
        )
        outcome = Outcome("inconclusive", data.overlap_unsettled, next_step=step)
    elif data.overlap_unchecked:
        step = (
            f"{ASK} supply all of the training data: every file, and a table with the column that "
            "identifies each patient or object (`data.unit`)."
        )
        outcome = Outcome("not_assessed", data.overlap_unchecked, next_step=step)
    else:
        return None
    demand = "It must be possible to check whether the model was trained on the audit's images."
    return outcome.result(OVERLAP_RULE_ID, demand=demand)


def _check_decoding(measurements: Measurements) -> RuleResult | None:
    changed = sum(r.images for r in measurements.recounts if r.view == "stored_pixels")
    images, limit = measurements.data.n, measurements.policy.max_skipped
    if changed <= limit * images:
        return None
    steps = "the file's orientation, colour profile and transparency"
    if measurements.data.dicom:
        steps = "the file's own settings for display, such as a DICOM window and inversion,"
    said = [
        f"The model's answer for {changed:,} of {counted(images, 'image')} depends on whether "
        f"{steps} are applied.",
        "The audit applied them, as an image viewer does. The audit's settings (the spec) do not "
        "say whether they are applied when the model is in use.",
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
        f"Of {counted(images, 'image')}, too many have an empty or uncertain label: "
        f"{listing(told)}. The figures for a label leave those images out.",
        next_step=f"{ASK} have those images labelled. Where an empty cell is known to mean that "
        "the label is absent, the table must say so.",
    ).result(
        UNKNOWN_RULE_ID,
        demand=f"Each label may be unknown for at most {limit_text(limit)} of the images, because "
        "the uncertain images are often the difficult ones.",
    )


def unknown_labels(measurements: Measurements, *, over: float = 0) -> list[str]:
    """For each problem that lacks the truth of more images than this, how many."""
    counts = {own.name: own.measurements.data.unknown for own in problems_of(measurements)}
    return [f"{n:,} for {quoted(name)}" for name, n in counts.items() if n > over]
