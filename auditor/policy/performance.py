"""The checks on how often the model is right."""

from typing import NamedTuple

from auditor.policy.clinical_terms import figure_name, for_class
from auditor.policy.counting import IMAGES, Counting, images_in
from auditor.policy.limits import (
    Figure,
    Limit,
    Obstacle,
    Outcome,
    advised_by_any,
    against,
    floor,
    unknown_class,
    unseen_classes,
    unsettled_parts,
)
from auditor.policy.within_groups import in_each_group
from auditor.record.performance import Case, ClassPerformance
from auditor.record.phrases import amount, counted, names, quoted
from auditor.record.rules import RuleResult
from auditor.record.schema import Measurements
from auditor.spec.rules import AccuracyRule, CalibrationRule, ClassRateRule, NotConstantRule


class ClassFigure(NamedTuple):
    field: str
    """Of a class in the record."""
    name: str
    demand: str


CLASS_FIGURES = {
    "recall": ClassFigure(
        "recall",
        "share of images recognised (recall, or sensitivity)",
        "The model must recognise at least {limit} of the images of {which}",
    ),
    "precision": ClassFigure(
        "precision",
        "share of right answers (precision)",
        "For {which}, at least {limit} of the images that are given it must belong to it",
    ),
    "specificity": ClassFigure(
        "specificity",
        "share of other images with no false alarm (specificity)",
        "For {which}, at least {limit} of the images of other classes must not be given it",
    ),
    "npv": ClassFigure(
        "npv",
        "share rightly ruled out (negative predictive value)",
        "For {which}, at least {limit} of the images that are not given it must not belong to it",
    ),
    "f1": ClassFigure(
        "f1",
        "balance of recall and precision (F1)",
        "For {which}, the balance of recall and precision (F1) must be at least {limit}",
    ),
    "auc": ClassFigure(
        "auc",
        "area under the ROC curve (AUC)",
        "For {which}, an image of it must score above an image of another class in at least "
        "{limit} of such pairs (AUC)",
    ),
    "average_precision": ClassFigure(
        "average_precision",
        "average precision (AP)",
        "For {which}, the average precision over all thresholds and overlaps (COCO's AP) must be "
        "at least {limit}",
    ),
    "calibration": ClassFigure(
        "calibration_error",
        "calibration error",
        "For {which}, the model's probabilities must differ from how often it turns up by a mean "
        "of at most {limit} (calibration error)",
    ),
}
"""By the `check` of a rule, or the `metric` of a regression rule."""
_OF_BOXES = {
    "recall": ClassFigure(
        "recall",
        "share of objects found (recall)",
        "The model must find at least {limit} of the objects of {which}",
    ),
    "precision": ClassFigure(
        "precision",
        "share of right boxes (precision)",
        "At least {limit} of the model's boxes of {which} must be right",
    ),
}
_ONE_SIDED = {
    "object": _OF_BOXES,
    # A one-sided problem stores its one rate as the recall.
    "box": {"precision": _OF_BOXES["precision"]._replace(field="recall")},
}


def class_figure(check: str, case: Case) -> ClassFigure:
    return _ONE_SIDED.get(case, {}).get(check) or CLASS_FIGURES[check]


def check_accuracy(rule: AccuracyRule, measurements: Measurements) -> RuleResult:
    performance, limit = measurements.performance, floor(rule.check, rule.min, measurements)
    demand = f"The model must be right on at least {limit} of the images."
    if rule.attribute is not None:
        outcome = in_each_group(rule, limit, measurements, field="accuracy", name="accuracy")
        return outcome.result(rule, demand=demand + _in_groups(rule.attribute), limit=rule.min)
    outcome = against(
        limit,
        Figure.of(performance.accuracy),
        subject=f"Accuracy on {counted(performance.n, 'image')}",
        images=performance.n,
    )
    return outcome.result(rule, demand=demand, limit=rule.min)


def check_class_rate(
    rule: ClassRateRule | CalibrationRule, measurements: Measurements
) -> RuleResult:
    """Check one of `CLASS_FIGURES`."""
    limit = (
        Limit("max", rule.max, "points")
        if isinstance(rule, CalibrationRule)
        else floor(rule.check, rule.min, measurements)
    )
    which = "each class" if rule.class_ is None else quoted(rule.class_)
    demand = class_figure(rule.check, measurements.performance.case).demand
    demand = demand.format(limit=limit, which=which)
    demand += ", on average over the classes." if rule.over == "mean" else "."
    outcome = unknown_class(rule, measurements) or _class_rate(rule, limit, measurements)
    if isinstance(rule, CalibrationRule) and (chosen := _confidence(rule, limit, measurements)):
        demand += (
            " Its confidence in the class that it chooses must be as close to how often it is "
            "right."
        )
        worse, other = sorted((outcome, chosen), key=Outcome.gravity, reverse=True)
        outcome = advised_by_any(worse, [other]).then(
            *(
                sentence
                for sentence in other.sentences
                if not rule.attribute or sentence not in worse.sentences
            )
        )
    if rule.attribute is not None:
        demand += _in_groups(rule.attribute)
    return outcome.result(rule, demand=demand, limit=limit.at)


def check_not_constant(rule: NotConstantRule, measurements: Measurements) -> RuleResult:
    """Check a fact about this audit, with no interval, so that a few images are enough."""
    performance = measurements.performance
    given = [row.class_ for row in performance.classes if row.predicted]
    seen = [row.class_ for row in performance.classes if row.n]
    if len(given) > 1:
        outcome = Outcome("pass", f"The model gave {len(given):,} different classes.")
    elif len(seen) > 1:
        outcome = Outcome(
            "fail",
            f"The model answered {names(given)} for all {counted(performance.n, 'image')}, "
            f"although they belong to {len(seen):,} classes.",
            next_step="Check the weights, the preprocessing and the decision threshold.",
        )
    else:
        outcome = Outcome(
            "not_assessed",
            "The images are all of one class, so one answer for all of them shows nothing.",
            next_step="Add images of the other classes.",
        )
    return outcome.result(rule, demand="The model must not give the same class for every image.")


def _in_groups(attribute: str) -> str:
    return f" That holds in each group of {quoted(attribute)}."


def _class_rate(
    rule: ClassRateRule | CalibrationRule, limit: Limit, measurements: Measurements
) -> Outcome:
    performance = measurements.performance
    field, what, _ = class_figure(rule.check, performance.case)
    if rule.attribute is not None and performance.case != "image" and field != "recall":
        return Outcome(
            "not_assessed",
            f"A detector's {what} is not measured in each group.",
            next_step="Give `attribute` to rules on `recall` and `precision` instead.",
        )
    if rule.attribute is not None:
        return in_each_group(rule, limit, measurements, field=field, name=what)
    rows = [
        row
        for row in performance.classes
        if row.has_cases_for(rule.check) and rule.class_ in (None, row.class_)
    ]
    figures = {row.class_: Figure.of(getattr(row, field)) for row in rows}
    defined = {name: figure for name, figure in figures.items() if figure}
    obstacles, remarks = unseen_classes(rule, measurements)
    if lacking := [row for row in rows if row.class_ not in defined]:
        obstacles.append(_undefined(field, lacking, hard_labels=performance.hard_labels))

    parts, of, counting = [], "like these", IMAGES
    worst = min(defined, key=lambda name: limit.room(defined[name].value), default=None)
    model, told = measurements.model, rule.class_ or (None if rule.over == "mean" else worst)
    what = figure_name(rule.check, what, told, model)
    if rule.class_ is not None:
        figure = defined.get(rule.class_)
        subject = f"The {what} {for_class(rule.check, rule.class_, model)}"
    elif rule.over == "mean":
        figure, worst = Figure.of(performance.over_classes("mean", field)), None
        subject = f"The {what}, averaged over the classes,"
    else:
        figure = Figure.of(performance.over_classes("worst", field))
        figure = figure or Figure.joined(defined.values(), min)
        subject = f"The {'lowest' if limit.kind == 'min' else 'largest'} {what}"
        subject += f", {for_class(rule.check, worst, model)}," if worst else ""
    if rule.check == "recall" and rule.over != "mean":
        parts = [(figures[row.class_], row.n) for row in rows]
        of, counting = f"of {names(unsettled_parts(limit, figures))}", Counting.of(measurements)
    outcome = against(
        limit,
        figure,
        subject=subject,
        images=images_in(measurements),
        counting=counting,
        parts=parts,
        obstacles=obstacles,
        of=of,
        skewed=rule.check == "calibration" or (rule.over == "worst" and len(defined) > 2),
    )
    if worst is not None and performance.case == "image":
        images = next(row.n for row in rows if row.class_ == worst)
        remarks += _prevalence(rule.check, limit, worst, images / performance.n)
    return outcome.then(*remarks)


def _confidence(rule: CalibrationRule, limit: Limit, measurements: Measurements) -> Outcome | None:
    performance = measurements.performance
    if not (figure := Figure.of(performance.confidence_error_of(rule.class_))):
        return None
    chosen = "the chosen class" if rule.class_ is None else f"the answer {quoted(rule.class_)}"
    name = f"calibration error of the model's confidence in {chosen}"
    if rule.attribute is not None:
        return in_each_group(rule, limit, measurements, field="confidence_error", name=name)
    return against(limit, figure, subject=f"The {name}", images=performance.n, skewed=True)


def _undefined(field: str, rows: list[ClassPerformance], *, hard_labels: bool) -> Obstacle:
    which, estimate = names([row.class_ for row in rows], last="or"), getattr(rows[0], field)
    if field == "precision":
        sentence = f"The model {'ships no box of' if rows[0].boxes else 'never answered'} {which}."
        return Obstacle("not_assessed", sentence, "Find out why the model never gives it.")
    if estimate is None:
        return Obstacle("not_assessed", "This audit did not measure it.", "Audit again.")
    if hard_labels and field in ("auc", "calibration_error"):
        return Obstacle(
            "not_assessed", estimate.reason, "Give the audit the model's score for each class."
        )
    sentence = f"There is no figure for {which}. {estimate.reason}"
    return Obstacle(
        "not_assessed", sentence, "Check the model's answers, and that each class has images."
    )


def _prevalence(check: str, limit: Limit, name: str, share: float) -> list[str]:
    """Say what a figure rests on, and when rarity alone is enough to meet the limit."""
    if check not in ("precision", "npv", "f1", "calibration"):
        return []
    sentence = f"It rests on a prevalence of {amount(share)} for {quoted(name)}"
    never_given = {"npv": 1 - share, "calibration": share}.get(check)
    if never_given is not None and limit.room(never_given) >= 0:
        sentence += ", so low that a model which always rules it out would meet this limit"
    return [f"{sentence}."]
