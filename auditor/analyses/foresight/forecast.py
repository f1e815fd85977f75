"""Judges a stand-in model by the policy, to see which rules a sound one could not pass."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from auditor.analyses.foresight.stand_in import StandIn, centred, made_up_answers
from auditor.analyses.groups.cover import digest_ranks
from auditor.analyses.groups.grouping import Grouping, combinations, cross, labelled_groupings
from auditor.analyses.groups.measures import measure_attributes
from auditor.analyses.inputs import Inputs
from auditor.analyses.performance.measures import measure_performance
from auditor.analyses.robustness.answers import Answers
from auditor.analyses.robustness.measures import measure_robustness
from auditor.analyses.robustness.plan import draw, images_per_class, plan_steps
from auditor.analyses.shortcuts.power import growth_needed
from auditor.analyses.shortcuts.thresholds import MANY_REPEATS, RELIABILITY
from auditor.arrays import Bools, Ints
from auditor.data.dataset import AuditData
from auditor.instruments.vocabulary import built_in_terms
from auditor.policy.evaluate import evaluate
from auditor.policy.groups import applies, crossed
from auditor.policy.scope import applies_to
from auditor.record.groups import Attribute
from auditor.record.performance import FEWEST_IMAGES, Case, has_too_few
from auditor.record.phrases import counted, limit_text, names, plural_of, roughly
from auditor.record.robustness import ClassRobustness
from auditor.record.schema import Measurements, Results
from auditor.spec.robustness import RobustnessSettings
from auditor.spec.rules import GroupRule, RegressionRule, RobustnessRule, Rule, ShortcutsRule
from auditor.spec.schema import Spec
from auditor.stats.binomial import TAIL
from auditor.tasks.interface import task_of
from auditor.tasks.outcomes import Outcomes, units_by_class

_MOST_ERRORS = 0.1
_ON_RECALL = ("accuracy", "recall", "worst_group")
_KINDS_OF_CANDIDATE = 4
"""Words, patterns, pixel measures and columns share the search's bound on false alarms."""
_UNSEEN = {
    "forbidden": "it depends on how many pictures show the concepts.",
    "keywords": "it depends on the captions.",
}


@dataclass
class Forecast:
    """By rule id."""

    assumption: str
    enough: list[str] = field(default_factory=list)
    open: dict[str, str] = field(default_factory=dict)
    """What would settle it."""
    unknown: dict[str, str] = field(default_factory=dict)
    """Why it, or a part of it, cannot be foreseen."""


def forecast(spec: Spec, inputs: Inputs) -> Forecast:
    """Neither the model nor an instrument runs."""
    task, rules = task_of(inputs.model.info), spec.policy.rules
    each = zip(task.readouts, task.data_of_problems(inputs.data), strict=True)
    problems = [_Problem(spec, inputs, own.classes, data, own.case) for own, data in each]
    case = problems[0].case
    floors = [(1 - r.min) / 2 for r in rules if hasattr(r, "min") and r.check in _ON_RECALL]
    errors = min([_MOST_ERRORS, *floors])
    found = Forecast(
        "This supposes a model with scores, whose every figure is halfway between its limit and "
        "perfect, alike in every class and group. Where no limit says otherwise, it is right on "
        f"{limit_text(1 - errors)} of the {plural_of(case)}. A better model needs fewer, and a "
        "worse one more."
    )
    if inputs.data.summary.unit:
        found.assumption += " Its mistakes come a unit at a time."
    elif case != "image":
        found.assumption += " Its mistakes come an image at a time."
    if any(isinstance(rule, RegressionRule) for rule in rules):
        found.assumption += " For `regression`, no answer has changed."
    declared: dict[str, Any] = {"declared_attributes": [*spec.data.attributes, *spec.probes]}
    for rule in rules:
        if isinstance(rule, GroupRule) and not applies(
            rule, Measurements.model_construct(**declared)
        ):
            continue
        if probes := _probes_judged(rule, spec):
            found.unknown[rule.id] = f"the groups of {names(probes)} are known only in the run."
            if getattr(rule, "attribute", None) or not spec.data.attributes:
                continue
        if rule.check in _UNSEEN:
            found.unknown[rule.id] = _UNSEEN[rule.check]
            continue
        if isinstance(rule, RegressionRule) and (
            rule.over == "mean" or rule.metric == "calibration"
        ):
            found.unknown[rule.id] = "its margin does not follow from the size of one class."
            continue
        if not applies_to(rule, case) and not applies_to(rule, problems[-1].case):
            found.open[rule.id] = "This check does not apply to such a model. Remove the rule."
            continue
        if step := _step(rule, spec, inputs, problems, errors):
            found.open[rule.id] = step
        elif not probes:
            found.enough.append(rule.id)
        if isinstance(rule, ShortcutsRule):
            found.unknown[rule.id] = "what the search will find, which may need more images."
    return found


def _on_groups(rule: Rule) -> bool:
    if isinstance(rule, RegressionRule) and rule.metric in ("gap", "worst_group"):
        return True
    return isinstance(rule, GroupRule) or getattr(rule, "attribute", None) is not None


def _probes_judged(rule: Rule, spec: Spec) -> list[str]:
    named = getattr(rule, "attribute", None)
    probes = spec.probes if _on_groups(rule) else {}
    return [name for name in probes if named in (None, name) or name in crossed(named or "")]


@dataclass(eq=False)
class _Problem:
    spec: Spec
    inputs: Inputs
    classes: list[str]
    data: AuditData
    case: Case

    @property
    def is_too_small(self) -> bool:
        return has_too_few(self.case, self.data.summary.units)

    @cached_property
    def groupings(self) -> list[Grouping]:
        return labelled_groupings(self.data)

    @cached_property
    def _groups(self) -> list[Ints]:
        return [grouping.labels().best for grouping in self.groupings]

    @cached_property
    def _apart(self) -> Ints:
        """The search and robustness leave out near copies."""
        return np.array(self.data.rows_without_near_copies, int)

    def _answers(self, rows: Ints, errors: float, *, even: bool = False) -> Ints:
        return made_up_answers(
            labels=self.data.audit.labels[rows],
            units=self.data.audit.units[rows],
            groups=[groups[rows] for groups in self._groups],
            classes=len(self.classes),
            errors=errors,
            even=even and self.case == "image",
        )

    def results(self, rule: Rule, errors: float) -> dict[str, Any]:
        """Fields of `Results`, with each figure halfway between the rule's limit and perfect."""
        at = (1 + rule.min) / 2 if hasattr(rule, "min") else getattr(rule, "max", 0) / 2
        if hasattr(rule, "min") and rule.check != "four_fifths":
            errors = 1 - at
        images, even = self.data.audit, rule.check in ("precision", "npv", "f1")
        cases = StandIn(
            labels=images.labels,
            predictions=self._answers(np.arange(len(images)), errors, even=even),
            units=images.units,
            classes=self.classes,
            lost=self.data.lost,
            check=rule.check,
            errors=errors,
            case=self.case,
        )
        cases = cases.with_boxes() if self.case == "object" else cases
        performance = measure_performance(cases)
        measured = {
            "performance": performance.model_copy(update={"confusion": [], "hard_labels": False}),
            "attributes": self._attributes(rule, cases),
            "robustness": self._robustness(at) if isinstance(rule, RobustnessRule) else [],
        }
        summary = self.data.summary.model_copy(update={"losses": cases.losses()})
        results = {"data": summary, **centred(measured, at)}
        if rule.check not in _ON_RECALL:  # A label's other rules ask whether it beats chance.
            kept = {"mean_recall": performance.mean_recall}
            results["performance"] = results["performance"].model_copy(update=kept)
        return results

    def _attributes(self, rule: Rule, cases: StandIn) -> list[Attribute]:
        if not (_on_groups(rule) and self.spec.wants("groups") and len(cases.labels)):
            return []
        named, settings = getattr(rule, "attribute", None), self.spec.groups
        if named and named not in self.data.audit.attributes:
            crossings = [sorted(crossed(named))]
        elif not named and getattr(rule, "intersections", False):
            every = [*self.groupings, *(Grouping(name, []) for name in self.spec.probes)]
            crossings = [[part.name for part in parts] for parts in combinations(every, settings)]
        else:
            crossings = []
        update = {
            "four_fifths": rule.check == "four_fifths",
            "intersections": [c for c in crossings if self.spec.probes.keys().isdisjoint(c)],
        }
        return measure_attributes(
            cases,
            self.groupings,
            settings.model_copy(update=update),
            order=digest_ranks(self.data.audit.digests),
            in_full=[named] if named and not isinstance(rule, GroupRule) else [],
        )

    def _robustness(self, fall: float) -> list[ClassRobustness]:
        """One change stands for all, since each is tried on the same sample."""
        if self.inputs.model.why_no_pixels or self.case == "box" or not len(self._apart):
            return []
        spec, images = self.spec, self.data.audit.take(self._apart.tolist())
        size = images_per_class(spec.robustness.images, spec.policy.on_robustness, images.labels)
        sample = draw(
            digests=images.digests,
            labels=images.labels,
            groups=[],
            per_class=size,
            min_size=spec.groups.min_size,
            seed=spec.seed,
            by_picture=bool(images.boxes),
        )
        step = plan_steps(RobustnessSettings(), [], {}, spec.seed)[0][0]
        after = self._answers(self._apart[sample.rows], fall)
        return measure_robustness(
            tried=[(step, Answers(after, np.ones(len(after), bool)))],
            sample=sample,
            outcomes=Outcomes(images.labels, images.labels, images.units),
            classes=self.classes,
            groupings=[],
            min_size=spec.groups.min_size,
        )

    def images_for_search(self, effect: float, errors: float, alpha: float) -> float:
        """Bonferroni's bound over the words stands in for the search's permutations."""
        images, rows = self.data.audit, self._apart
        if self.is_too_small or not len(rows):
            return self._in_images(FEWEST_IMAGES / max(self.data.summary.units, 1))
        answers, is_one_sided = self._answers(rows, errors), self.case != "image"
        outcomes = Outcomes(images.labels[rows], answers, images.units[rows], is_one_sided)
        present = np.unique(outcomes.labels).tolist()
        ways = 1 + (1 - outcomes.unit_count / len(rows) > MANY_REPEATS)
        words = len(built_in_terms()) + len(self.inputs.terms)
        tests = _KINDS_OF_CANDIDATE * ways * words * (len(present) if len(present) > 2 else 1)
        growth = max(
            growth_needed(
                effect=effect,
                class_index=index,
                outcomes=outcomes,
                critical=float(-ndtri(alpha / (2 * tests))),
                graded=True,
                reliability=RELIABILITY["others"],
            )
            for index in present
        )
        return self._in_images(growth) if is_one_sided else (growth - 1) * len(rows)

    def _in_images(self, times: float) -> float:
        """How many more of the audit's images would give so many times the cases."""
        return (times - 1) * len(self.inputs.data.audit)

    def images_for_regression(self, rule: RegressionRule) -> float:
        """With no changed answer, the margin is the exact bound on a share of none: 3.7 / n."""
        images, need = self.data.audit, -math.log(TAIL) / rule.max
        labels, named = images.labels, rule.class_
        if self.case != "image":  # An image counts for as much as its share of the objects.
            on_groups = (g for g in self.groupings if rule.attribute in (None, g.name))
            sides = [g.labels().best for g in on_groups] if _on_groups(rule) else []
            parts = [images.units[side == n] for side in sides for n in np.unique(side[side >= 0])]
            counts = map(np.bincount, parts or [images.units])
            worth = min(own.sum() ** 2 / (own @ own) for own in counts)
            return self._in_images(max(need / worth, FEWEST_IMAGES / self.data.summary.units))
        own: Bools = labels == self.classes.index(named) if named else np.ones(len(labels), bool)
        cells = [np.zeros_like(labels) if rule.metric == "accuracy" else labels]
        if _on_groups(rule):
            wanted = crossed(rule.attribute) if rule.attribute else None
            parts = [
                g for g in self.groupings if not wanted or {g.name} <= {rule.attribute, *wanted}
            ]
            groups = [g.labels() for g in ([cross(parts)] if wanted and parts[1:] else parts)]
            cells = [np.where(g.best < 0, -1, labels * g.count + g.best) for g in groups]
        elif named and rule.metric in ("specificity", "npv", "auc"):
            cells, own = [own.astype(int)], ~own | (rule.metric == "auc")
        lacking = [0.0]
        for cell in cells:
            if (rows := own & (cell >= 0)).any():
                units = units_by_class(cell[rows], images.units[rows], int(cell.max()) + 1)
                lacking.append(float(np.maximum(need - units[units > 0], 0).sum()))
        return max(lacking) * len(images) / len(np.unique(images.units))


def _step(
    rule: Rule, spec: Spec, inputs: Inputs, problems: list[_Problem], errors: float
) -> str | None:
    """What it would take to settle a rule, or None if these images can."""
    seen = [own for own in problems if len(own.data.audit)]
    if isinstance(rule, ShortcutsRule | RegressionRule):
        named = getattr(rule, "class_", None)
        empty = [own.classes[1] for own in problems if own.case == "object" and own not in seen]
        if named in empty or (empty and not named and spec.policy.require_all_classes):
            step = "" if named else ", or set `require_all_classes: false`"
            return f"Add images with objects of {names([named] if named else empty)}{step}."
    if isinstance(rule, ShortcutsRule):
        if not spec.wants("shortcuts"):
            return "Add `shortcuts` to `analyses`."
        alpha = spec.search.alpha_among(sum(not own.is_too_small for own in problems))
        more = max(own.images_for_search(rule.max_effect, errors, alpha) for own in seen)
        effect = limit_text(rule.max_effect, "points")
        return _add(more, f"like these, so that the search can find an effect of {effect}")
    if isinstance(rule, RegressionRule):
        if not rule.max:
            return "No number of images rules out every fall. Set `max` above 0."
        judged = [own for own in seen if rule.class_ in (None, *own.classes) and own.case != "box"]
        more = max((own.images_for_regression(rule) for own in judged), default=0)
        if problems[0].case != "image":
            return _add(more, "like these, in both audits")
        return _add(more, "to the smallest classes or groups that it judges, in both audits")

    if isinstance(rule, RobustnessRule):
        rule = rule.model_copy(update={"changes": [], "strengths": {}})
    results = [own.results(rule, errors) for own in problems]
    labels = zip(task_of(inputs.model.info).problem_names, results, strict=False)
    terms: dict[str, Any] = {
        "model": inputs.model.info,
        "policy": spec.policy.model_copy(update={"rules": [rule]}),
        "declared_attributes": list(inputs.data.audit.attributes),
        "labels": {name: Results.model_construct(**own) for name, own in labels},
    }
    result = evaluate(Measurements.model_construct(**results[0], **terms))[0]
    step = f"The report would say: {result.next_step or result.sentence}"
    return None if result.status == "pass" else step


def _add(images: float, which: str) -> str | None:
    return f"Add about {counted(roughly(images), 'more image')} {which}." if images > 0 else None
