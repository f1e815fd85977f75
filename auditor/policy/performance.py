"""The checks on how often the model is right."""

from dataclasses import replace

from auditor.policy.limits import (
    Figure,
    Hole,
    Limit,
    Outcome,
    against,
    unknown_class,
    unseen_classes,
    unsettled_classes,
)
from auditor.record.phrases import counted, names, quoted
from auditor.record.rules import RuleResult
from auditor.record.schema import Measurements
from auditor.spec.rules import AccuracyRule, ClassRateRule, NotConstantRule


def check_accuracy(rule: AccuracyRule, measurements: Measurements) -> RuleResult:
    performance, limit = measurements.performance, Limit("min", rule.min)
    outcome = against(
        limit,
        Figure.of(performance.accuracy),
        subject=f"Accuracy on {counted(performance.n, 'image')}",
        images=performance.n,
    )
    demand = f"The model must be right on at least {limit} of the images."
    return outcome.result(rule, demand=demand, limit=rule.min)


def check_class_rate(rule: ClassRateRule, measurements: Measurements) -> RuleResult:
    """Check recall or precision."""
    limit = Limit("min", rule.min)
    which = "each class" if rule.class_ is None else quoted(rule.class_)
    demand = (
        f"The model must recognise at least {limit} of the images of {which}"
        if rule.check == "recall"
        else f"For {which}, at least {limit} of the images that are given it must belong to it"
    )
    demand += ", on average over the classes." if rule.over == "mean" else "."
    outcome = unknown_class(rule, measurements) or _class_rate(rule, limit, measurements)
    return outcome.result(rule, demand=demand, limit=rule.min)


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


def _class_rate(rule: ClassRateRule, limit: Limit, measurements: Measurements) -> Outcome:
    performance, recall = measurements.performance, rule.check == "recall"
    what = "share of images recognised" if recall else "share of right answers"
    rows = [row for row in performance.classes if row.n and rule.class_ in (None, row.class_)]
    figures = {row.class_: Figure.of(row.recall if recall else row.precision) for row in rows}
    defined = {name: figure for name, figure in figures.items() if figure}
    holes, remark = unseen_classes(rule, measurements)
    if never := [name for name in figures if name not in defined]:
        sentence = f"The model never answered {names(never, last='or')}."
        holes.append(Hole("not_assessed", sentence, "Find out why the model never gives it."))

    parts, of = [], "like these"
    if rule.class_ is not None:
        figure = defined.get(rule.class_)
        subject = f"The {what} ({rule.check}) for {quoted(rule.class_)}"
    elif rule.over == "mean":
        figure = Figure.of(performance.mean_recall if recall else performance.mean_precision)
        subject = f"The {what} ({rule.check}), averaged over the classes,"
    else:
        stored = performance.worst_recall if recall else performance.worst_precision
        figure = Figure.of(stored) or _lowest(list(defined.values()))
        worst = min(defined, key=lambda name: defined[name].value, default=None)
        subject = f"The lowest {what} ({rule.check})" + (f", for {quoted(worst)}," if worst else "")
    if recall and rule.over != "mean":
        parts = [(figures[row.class_], row.n) for row in rows]
        of = f"of {names(unsettled_classes(limit, figure, figures))}"
    outcome = against(
        limit, figure, subject=subject, images=performance.n, parts=parts, holes=holes, of=of
    )
    return replace(outcome, sentence=outcome.sentence + remark)


def _lowest(figures: list[Figure]) -> Figure | None:
    if not figures:
        return None
    return Figure(*(min(getattr(f, end) for f in figures) for end in ("value", "low", "high")))
