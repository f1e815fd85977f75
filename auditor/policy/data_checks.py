"""The results that every policy gets, where the data puts all its figures in doubt."""

from auditor.policy.limits import MATERIAL_SHARE
from auditor.record.phrases import amount, counted, limit_text, listed, quoted
from auditor.record.rules import RuleResult, Status
from auditor.record.schema import Measurements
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
    return RuleResult(
        id=SKIPPED_RULE_ID,
        check=SKIPPED_RULE_ID,
        status="fail" if failed else "pass",
        value=share,
        low=share,
        high=share,
        limit=limit,
        demand=f"At most {limit_text(limit)} of the listed images may be left out, because "
        "leaving out hard images can fake a pass.",
        sentence=f"The figures leave out {left_out:,} of {counted(data.listed, 'listed image')} "
        f"({amount(share, beside=limit)}): "
        f"{listed([f'{count:,} {cause}' for count, cause, _ in causes if count])}. "
        f"That is {'above' if failed else 'within'} the limit of {limit_text(limit)}.",
        next_step=" ".join(step for count, _, step in causes if count) if failed else None,
    )


def _check_overlap(measurements: Measurements) -> RuleResult | None:
    data = measurements.data
    demand = "The training data must show whether the model has seen the audit images."
    if data.overlap_unsettled:
        return _held(
            OVERLAP_RULE_ID,
            "inconclusive",
            demand=demand,
            sentence=data.overlap_unsettled,
            next_step="Give both the audit and the training data a column that has one id for "
            "each patient or object, and name it as `data.unit`. Remove any picture that "
            "several of them share, such as a title card.",
        )
    if not data.overlap_unchecked:
        return None
    return _held(
        OVERLAP_RULE_ID,
        "not_assessed",
        demand=demand,
        sentence=data.overlap_unchecked,
        next_step="Complete the training data: every file, and a table with the unit's column.",
    )


def _check_decoding(measurements: Measurements) -> RuleResult | None:
    changed = sum(r.images for r in measurements.recounts if r.view == "stored_pixels")
    images, limit = measurements.data.n, measurements.policy.max_skipped
    if changed <= limit * images:
        return None
    steps = "orientation, colour profile and transparency"
    if measurements.data.dicom:
        steps = "the file's own settings for display, such as a DICOM window and inversion,"
    return _held(
        DECODING_RULE_ID,
        "inconclusive",
        demand="The audit must give the model the pixels that it gets in use.",
        sentence=f"The model's answer for {changed:,} of {counted(images, 'image')} depends on "
        f"whether {steps} are applied. The figures apply them, as a viewer does, and the spec does "
        "not say which way the model ships.",
        next_step=SET_DECODING,
    )


def _check_unknown(measurements: Measurements) -> RuleResult | None:
    images, limit = measurements.data.n, max(measurements.policy.max_skipped, MATERIAL_SHARE)
    counts = {label: own.data.unknown for label, own in measurements.labels.items()}
    told = [f"{n:,} for {quoted(label)}" for label, n in counts.items() if n > limit * images]
    if not told:
        return None
    return _held(
        UNKNOWN_RULE_ID,
        "inconclusive",
        demand=f"Each label may be unknown for at most {limit_text(limit)} of the images, because "
        "the uncertain images are often the hard ones.",
        sentence=f"Of {counted(images, 'image')}, too many have an empty or uncertain label, and "
        f"are not in its figures: {listed(told)}.",
        next_step="Have those images labelled. Where an empty cell is known to mean absent, write "
        "that into the table.",
    )


def _held(name: str, status: Status, **sentences: str) -> RuleResult:
    figures = dict.fromkeys(("value", "low", "high", "limit"))
    return RuleResult.model_validate(
        {"id": name, "check": name, "status": status, **figures, **sentences}
    )
