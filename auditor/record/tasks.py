"""A record's problems, and the words that differ by task.

Most code that reads a record loops over `problems_of`, and need not know the task. The figures of
boxes have no counterpart in a classifier, so the code that shows them asks
`report.boxes.detector_of`: the report, the review page, the diff, the exports and the console.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from auditor.record.performance import Case
from auditor.record.phrases import names, quoted
from auditor.record.schema import Measurements, Results
from auditor.record.subject import ModelInfo, ProblemTerms

M = TypeVar("M", bound=Measurements)


@dataclass(frozen=True)
class Problem(Generic[M]):
    """Cases that each have one true class and one answer, with what was measured on them."""

    name: str
    """Empty where it is the whole audit."""
    measurements: M
    """As those of a model with just this problem's classes."""
    positive: str | None = None
    """The class that a yes-or-no problem is about. Its other class is only that one's absence."""
    class_: str = ""
    """The model's class that it belongs to. Empty where it is the whole audit."""

    @property
    def title(self) -> str:
        return _title(self.class_, self.measurements.performance.case)


def problem_titles(results: Mapping[str, Results]) -> dict[str, str]:
    """By name, before there is a record. A class's boxes come straight after its objects."""
    titles, class_ = {}, ""
    for name, own in results.items():
        class_ = class_ if own.performance.case == "box" else name
        titles[name] = _title(class_, own.performance.case)
    return titles


def _title(class_: str, case: Case) -> str:
    """What a reader sees. A stored name such as "car boxes" would read as a class."""
    return f"the model's {quoted(class_)} boxes" if case == "box" else quoted(class_)


def problems_of(measurements: M) -> list[Problem[M]]:
    terms = measurements.model.problems()
    each = [
        Problem(name, _of_label(measurements, name, own), own.sides[1], own.class_)
        for name in measurements.labels
        for own in [terms[name]]
    ]
    return each or [Problem("", measurements)]


def dropped_problems(measurements: Measurements) -> list[str]:
    """Those of the earlier audit that this one lacks, where both name their problems."""
    earlier = measurements.previous.labels if measurements.previous and measurements.labels else {}
    return [name for name in earlier if name not in measurements.labels]


def _of_label(measurements: M, label: str, terms: ProblemTerms) -> M:
    sides, previous = terms.sides, measurements.previous
    own = {
        "model": measurements.model.of_problem(terms),
        "findings": [finding for finding in measurements.findings if finding.class_ in sides],
        "classes": [naming for naming in measurements.classes if naming.name in sides],
        "previous": previous and previous.of_label(label, sides),
        "labels": {},
    }
    return measurements.model_copy(update=dict(measurements.labels[label]) | own)


class TaskWords(NamedTuple):
    """The defaults are those of a model that gives each image one class."""

    decision_rule: str
    kind: str = "a classifier"
    output: str = "class"
    outputs: str = "classes"
    accuracy: str = "accuracy"
    """What the record's overall accuracy is."""
    overview: str = "On {images}, the model's accuracy (its share of right answers) is {accuracy}."
    problem: str = ""
    """What one of several problems is called."""
    each_problem: str = ""
    """Follows "The rule is judged separately for"."""
    for_each: str = ""
    """Follows what a rule demands, like the next three."""
    for_each_accuracy: str = ""
    for_each_floor: str = ""
    for_mean: str = ""
    page_one: tuple[str, ...] = ("key_figures", "misses")
    """Templates under sections/, like the next."""
    method: tuple[str, ...] = ()
    folder: str = ""
    """Under sections/. A template there replaces its namesake, and covers all problems at once."""
    performance: str = "Accuracy and mistakes"
    """That section's title."""
    figures: str = "accuracy"
    """What it gives."""
    explained: str = "answers"
    """Of the model: what the search finds causes of."""
    topics: Mapping[str, str] = {}
    """By check: what a rule is about, where the usual words do not fit."""
    purpose: str = "image-classification"
    """As model cards name it."""


def task_words(model: ModelInfo) -> TaskWords:
    if model.task == "multi-label":
        each = "; ".join(f"{at} for {quoted(label)}" for label, at in model.thresholds.items())
        absence = next(iter(model.problems().values())).sides[0]
        return TaskWords(
            decision_rule="The model can give an image several labels. It gives each label whose "
            f"probability reaches that label's threshold: {each}.",
            output="label",
            outputs="labels",
            accuracy="accuracy of the worst label",
            overview="The audit tested {outputs} on {images}.",
            problem="label",
            each_problem="each label",
            for_each=" Each label must meet this rule by itself.",
            for_each_accuracy=" Each label must meet this rule by itself, and must also meet it "
            "when the images with and without the label are given equal weight.",
            for_each_floor=" Here, each label counts as a class, and must meet this rule by "
            f"itself. The rule is not repeated for a label's absence, such as {quoted(absence)}.",
            for_mean=" Here, each label counts as a class.",
            page_one=("label_figures",),
            method=("several_labels",),
        )
    if model.task == "detection":
        shared: dict[float, list[str]] = {}
        for name, threshold in model.thresholds.items():
            shared.setdefault(threshold, []).append(name)
        each = "; ".join(
            f"{threshold:g} for {names(own, most=12) if len(shared) > 1 else 'every class'}"
            for threshold, own in shared.items()
        )
        return TaskWords(
            decision_rule="The model gives each box a confidence score. A box counts only if that "
            f"score reaches the threshold: {each}.",
            kind="a detector",
            accuracy="recall of the worst class",
            overview="The audit tested {outputs} on {images}.",
            problem="class",
            each_problem="each class",
            page_one=("detection/page_one",),
            method=("detection/matching",),
            folder="detection",
            performance="Missed objects and false boxes",
            figures="recall and precision",
            explained="errors",
            topics={"recall": "recall", "precision": "precision", "shortcuts": "causes of errors"},
            purpose="object-detection",
        )
    if decision := model.decision:
        return TaskWords(
            f"The model answers {quoted(decision.positive)} when its probability for that class "
            f"reaches {decision.threshold}. Otherwise it answers with the most likely other class."
        )
    return TaskWords("The model answers with the class to which it gives the highest score.")
