"""The operating points as CSV: what each class's rates would be at each threshold."""

from auditor.data.tables.writing import csv_text
from auditor.errors import InputError
from auditor.record.base import Estimate
from auditor.record.performance import FEWEST_FOR_A_CURVE, BoxPoint, OperatingPoint
from auditor.record.phrases import names
from auditor.record.schema import Record
from auditor.record.tasks import problems_of
from auditor.report.boxes import Detector, detector_of

_CONFIRM = (
    "A threshold that is chosen on these images tends to look better on them than in use. It "
    "needs other images to confirm it."
)


def to_csv(record: Record) -> str:
    if detector := detector_of(record):
        return _of_boxes(detector)
    points = _points(record)
    header = ["class", "threshold", "shipped", *_columns("sensitivity", "specificity")]
    header += ["prevalence", *_columns("ppv", "npv")]
    if any(point.in_use for point, _ in points):
        header += ["prevalence_in_use", *_columns("ppv_in_use", "npv_in_use")]
    rows = []
    for point, prevalence in points:
        row: list[object] = [point.class_, point.threshold]
        row += ["yes" if point.shipped else "no", *_cells(point.sensitivity, point.specificity)]
        row += [f"{prevalence:.6g}", *_cells(point.ppv, point.npv)]
        if stated := point.in_use:
            row += [f"{stated.prevalence:.6g}", *_cells(stated.ppv, stated.npv)]
        rows.append(row + [""] * (len(header) - len(row)))
    return csv_text([header, *rows])


def _of_boxes(detector: Detector) -> str:
    figures = _columns("recall", "precision", "false_boxes_per_image")
    rows: list[list[object]] = [["class", "threshold", "shipped", "objects", *figures]]
    for own in sorted(detector.classes, key=lambda own: own.name):
        shipped = BoxPoint(
            threshold=own.errors.threshold,
            recall=own.row.recall,
            precision=own.row.precision,
            false_boxes=own.errors.false_boxes.per_image,
        )
        for at in sorted([shipped, *own.errors.other_thresholds], key=lambda at: at.threshold):
            cells = _cells(at.recall, at.precision, at.false_boxes)
            rows.append(
                [own.name, at.threshold, "yes" if at is shipped else "no", own.row.n, *cells]
            )
    return csv_text(rows)


def cautions(record: Record) -> list[str]:
    if detector := detector_of(record):
        absent = [own.name for own in detector.classes if not own.errors.other_thresholds]
        why = (
            f"A class needs {FEWEST_FOR_A_CURVE} objects, and no threshold below the lowest score "
            "of its boxes is tried."
        )
    else:
        listed = {point.class_ for point, _ in _points(record) if not point.shipped}
        classes, decision = record.model.classes, record.model.decision
        wanted = [decision.positive] if decision and len(classes) == 2 else classes
        absent = [name for name in wanted if name not in listed]
        why = (
            "A class needs enough images with different scores. If the model has more than 12 "
            "classes, the class must also be listed under `focus` in the spec."
        )
    unlisted = [f"No new threshold is listed for {names(absent, last='or')}. {why}"]
    return [*(unlisted if absent else []), _CONFIRM]


def _points(record: Record) -> list[tuple[OperatingPoint, float]]:
    """Each with its class's share of the audit's images."""
    each = [problem.measurements.performance for problem in problems_of(record)]
    if all(own.hard_labels for own in each):
        raise InputError(
            "The model gives hard labels only, so it has no thresholds. Audit it again with its "
            "score for each class."
        )
    if all(own.operating_points is None for own in each):
        raise InputError(
            "An earlier release made this bundle, and kept no thresholds. Run the audit again."
        )
    points = []
    for own in each:
        shares = {row.class_: row.n / own.n for row in own.classes}
        points += [(point, shares[point.class_]) for point in own.operating_points or []]
    if not points:
        raise InputError(
            "No class has enough images with different scores, beside enough others, for a table "
            "of thresholds. Add images and run the audit again."
        )
    return points


def _columns(*figures: str) -> list[str]:
    return [figure + end for figure in figures for end in ("", "_low", "_high")]


def _cells(*estimates: Estimate) -> list[str]:
    ends = [end for one in estimates for end in (one.value, one.low, one.high)]
    return ["" if end is None else f"{end:.6g}" for end in ends]
