"""A record's problems, and the words that differ by task.

No other code that reads a record asks which task it is of. It loops over `problems_of`.
"""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from auditor.record.phrases import quoted
from auditor.record.schema import Measurements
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


def problems_of(measurements: M) -> list[Problem[M]]:
    terms = measurements.model.problems()
    each = [
        Problem(name, _of_label(measurements, name, terms[name]), terms[name].sides[1])
        for name in measurements.labels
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
    overview: str = "Accuracy on {images}: {accuracy}."
    problem: str = ""
    """What one of several problems is called."""
    for_each: str = ""
    """Follows what a rule demands, like the next two."""
    for_each_accuracy: str = ""
    for_mean: str = ""
    page_one: tuple[str, ...] = ("key_figures", "misses")
    """Templates under sections/, like the next."""
    method: tuple[str, ...] = ()


def task_words(model: ModelInfo) -> TaskWords:
    if model.task == "multi-label":
        each = "; ".join(f"{label}: {threshold}" for label, threshold in model.thresholds.items())
        return TaskWords(
            decision_rule="Multi-label: each label by itself, when its probability reaches its "
            f"threshold. {each}.",
            output="label",
            outputs="labels",
            accuracy="accuracy of the worst label",
            overview="{outputs} on {images}.",
            problem="label",
            for_each=" That holds for each label by itself.",
            for_each_accuracy=" That holds for each label, and with its images and the rest "
            "weighed equally.",
            for_mean=" The labels are the classes.",
            page_one=("label_figures",),
            method=("several_labels",),
        )
    if model.task == "detection":
        return TaskWords(
            decision_rule="A box ships when its score reaches its class's threshold.",
            kind="a detector",
            accuracy="recall of the worst class",
            overview="{outputs} on {images}.",
            problem="class",
            for_each=" That holds for each class by itself.",
            page_one=("label_figures",),
        )
    if decision := model.decision:
        return TaskWords(
            f"{quoted(decision.positive)} when its probability reaches {decision.threshold}; "
            "otherwise the largest other output"
        )
    return TaskWords("The class with the largest output")
