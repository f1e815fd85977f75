"""The checks on how often the model is right."""

from typing import NamedTuple

from auditor.policy.clinical_terms import also_called, figure_name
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
from auditor.policy.steps import ASK, GIVE_SCORES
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
        "share of images that the model recognises (recall, or sensitivity)",
        "The model must recognise at least {limit} of the images of {which}",
    ),
    "precision": ClassFigure(
        "precision",
        "share of the model's answers that are right (precision)",
        "For {which}, the model must be right at least {limit} of the times that it answers with "
        "that class",
    ),
    "specificity": ClassFigure(
        "specificity",
        "share of other images that raise no false alarm (specificity)",
        "For {which}, the model must raise no false alarm on at least {limit} of the images of "
        "other classes",
    ),
    "npv": ClassFigure(
        "npv",
        "share of the model's “no” answers that are right (negative predictive value)",
        "For {which}, the model must be right at least {limit} of the times that it says an image "
        "is not of that class",
    ),
    "f1": ClassFigure(
        "f1",
        "F1 score (a combined measure of misses and false alarms)",
        "For {which}, the F1 score must be at least {limit}. That score is 100% when the model has "
        "no misses and no false alarms, and falls with each of them",
    ),
    "auc": ClassFigure(
        "auc",
        "area under the ROC curve (AUC)",
        "For {which}, the area under the ROC curve (AUC) must be at least {limit}. AUC is how "
        "often the model scores an image of the class above an image of another class",
    ),
    "average_precision": ClassFigure(
        "average_precision",
        "average precision (AP)",
        "For {which}, the average precision (COCO's AP) must be at least {limit}. AP is one "
        "score for missed objects, false boxes and how closely the boxes fit, and 100% is perfect",
    ),
    "calibration": ClassFigure(
        "calibration_error",
        "calibration error",
        "For {which}, the calibration error must be at most {limit}. That error is the average "
        "distance between the probability that the model states and how often the class is "
        "really there",
    ),
}
"""By the `check` of a rule, or the `metric` of a regression rule."""
_OF_BOXES = {
    "recall": ClassFigure(
        "recall",
        "share of objects that the model finds (recall)",
        "The model must find at least {limit} of the objects of {which}",
    ),
    "precision": ClassFigure(
        "precision",
        "share of the model's boxes that are right (precision)",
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
        subject=f"Of {counted(performance.n, 'image')}, the share that the model gets right "
        "(accuracy)",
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
    which = "a class" if rule.over == "mean" else "each class"
    which = which if rule.class_ is None else quoted(rule.class_)
    demand = class_figure(rule.check, measurements.performance.case).demand
    demand = demand.format(limit=limit, which=which) + "."
    if rule.over == "mean":
        demand += " Only the average over the classes is judged, so a single class may do worse."
    outcome = unknown_class(rule, measurements) or _class_rate(rule, limit, measurements)
    if isinstance(rule, CalibrationRule) and (chosen := _confidence(rule, limit, measurements)):
        demand += (
            " The same limit applies to the distance between the model's confidence in its answer "
            "and how often that answer is right."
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
        outcome = Outcome("pass", f"The model gave {len(given):,} different classes as answers.")
    elif len(seen) > 1:
        outcome = Outcome(
            "fail",
            f"The model answered {names(given)} for all {counted(performance.n, 'image')}, "
            f"although they belong to {len(seen):,} classes.",
            next_step=f"{ASK} check the model's weights, how the images are prepared for it, and "
            "its decision threshold.",
        )
    else:
        outcome = Outcome(
            "not_assessed",
            "The images are all of one class, so they cannot show whether the model tells "
            "classes apart.",
            next_step=f"{ASK} add images of the other classes.",
        )
    return outcome.result(rule, demand="The model must not give the same answer for every image.")


def _in_groups(attribute: str) -> str:
    return f" This must be true in each group of {quoted(attribute)}."


def _class_rate(
    rule: ClassRateRule | CalibrationRule, limit: Limit, measurements: Measurements
) -> Outcome:
    performance = measurements.performance
    field, what, _ = class_figure(rule.check, performance.case)
    if rule.attribute is not None and performance.case != "image" and field != "recall":
        return Outcome(
            "not_assessed",
            f"For a detector, the {what} is not measured in each group.",
            next_step=f"{ASK} give `attribute` to rules on `recall` and `precision` instead.",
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

    parts, of, counting = [], "", IMAGES
    worst = min(defined, key=lambda name: limit.room(defined[name].value), default=None)
    model, told = measurements.model, rule.class_ or (None if rule.over == "mean" else worst)
    what = figure_name(rule.check, what, told, model) + also_called(rule.check, told, model)
    if rule.class_ is not None:
        figure = defined.get(rule.class_)
        subject = f"For {quoted(rule.class_)}, the {what}"
    elif rule.over == "mean":
        figure, worst = Figure.of(performance.over_classes("mean", field)), None
        subject = f"On average over the classes, the {what}"
    else:
        figure = Figure.of(performance.over_classes("worst", field))
        figure = figure or Figure.joined(defined.values(), min)
        is_tie = worst and [own.value for own in defined.values()].count(defined[worst].value) > 1
        which = "one of the classes" if is_tie else "the class"
        place = f"For {quoted(worst)}, {which} with" if worst else "For the class with"
        subject = f"{place} the worst result, the {what}"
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
        sentence = f"The model {'draws no box for' if rows[0].boxes else 'never answered'} {which}."
        return Obstacle("not_assessed", sentence, f"{ASK} find out why the model never does so.")
    if estimate is None:
        return Obstacle(
            "not_assessed", "This audit did not measure this figure.", f"{ASK} run the audit again."
        )
    if hard_labels and field in ("auc", "calibration_error"):
        return Obstacle("not_assessed", estimate.reason, GIVE_SCORES)
    sentence = f"There is no figure for {which}. {estimate.reason}"
    return Obstacle(
        "not_assessed",
        sentence,
        f"{ASK} check the model's answers, and that each class has images.",
    )


def _prevalence(check: str, limit: Limit, name: str, share: float) -> list[str]:
    """Say what a figure rests on, and when rarity alone is enough to meet the limit."""
    if check not in ("precision", "npv", "f1", "calibration"):
        return []
    sentence = (
        f"This figure depends on how common {quoted(name)} is, and {amount(share)} of the audit's "
        "images are of that class (its prevalence)."
    )
    never_given = {"npv": 1 - share, "calibration": share}.get(check)
    if never_given is not None and limit.room(never_given) >= 0:
        sentence += " The class is so rare that a model which never gives it would meet this limit."
    return [sentence]
