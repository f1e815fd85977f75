"""The check that holds a release against the last signed one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from auditor.policy.clinical_terms import figure_name
from auditor.policy.counting import Counting, images_in
from auditor.policy.groups import crossed
from auditor.policy.limits import (
    Figure,
    Limit,
    Obstacle,
    Outcome,
    advised_by_any,
    against,
    unknown_class,
)
from auditor.policy.performance import CLASS_FIGURES, class_figure
from auditor.policy.steps import ASK, LIKE_THESE
from auditor.policy.thin_groups import thin_cells
from auditor.record.base import Estimate
from auditor.record.groups import Attribute, has_no_value
from auditor.record.pairing import Pairing
from auditor.record.performance import Performance
from auditor.record.phrases import amount, counted, listing, names, quoted
from auditor.record.previous import PreviousAudit
from auditor.record.rules import RuleResult
from auditor.record.schema import Measurements
from auditor.spec.rules import RegressionRule

_FIGURES = {
    "accuracy": "accuracy",
    "gap": "the gap between groups in the share of {cases} that the model {find}s",
    "worst_group": "the lowest share of {cases} that the model {find}s in any group",
}
_WORSE_WHEN_HIGHER = ("gap", "calibration")
_MEAN = "on average over the classes"


@dataclass
class _Comparison:
    pairing: Pairing | None
    pairs: dict[str, tuple[Figure, Figure]] = field(default_factory=dict)
    """The figure before and now, by its place in words."""
    paired: dict[str, Figure] = field(default_factory=dict)
    """How much worse it is, where the two models' answers could be compared in pairs."""
    obstacles: list[Obstacle] = field(default_factory=list)
    lacking: list[str] = field(default_factory=list)
    model_labelled: bool = False

    def add(
        self,
        place: str,
        before: Estimate | None,
        now: Estimate | None,
        *key: Any,
        mean: bool = False,
    ) -> None:
        """`key` and `mean` name the figure, as `Pairing.worsening` takes them."""
        if self.pairing and key and (paired := Figure.of(self.pairing.worsening(*key, mean=mean))):
            self.paired[place] = paired
        old, new = Figure.of(before), Figure.of(now)
        if old and new:
            self.pairs[place] = old, new
        else:
            self.lacking.append(place)

    def hold(self, sentence: str, step: str) -> None:
        self.obstacles.append(Obstacle("not_assessed", sentence, step))


def difference(first: Figure, second: Figure) -> Figure:
    """Return first minus second, with Newcombe's interval for independent samples."""
    value = first.value - second.value
    down = math.hypot(first.value - first.low, second.high - second.value)
    up = math.hypot(first.high - first.value, second.value - second.low)
    return Figure(value, max(value - down, -1.0), min(value + up, 1.0))


def _among(change: Figure, count: int) -> Figure:
    """The low end is widened, so that many classes do not fail a rule by chance."""
    return replace(change, low=max(change.among(count).low, -1.0))


def check_regression(rule: RegressionRule, measurements: Measurements) -> RuleResult:
    limit = Limit("max", rule.max, "points")
    each = [rule]
    if rule.metric == "accuracy" and measurements.is_one_sided:  # Each trades against the other.
        each = [rule.model_copy(update={"metric": metric}) for metric in ("recall", "precision")]
    scope = f" for {quoted(rule.class_)}" if rule.class_ is not None else " for any class"
    scope = f", {_MEAN}," if rule.over == "mean" else scope
    figures = " and ".join(_name(one, measurements) for one in each)
    scope *= each[0].metric != "accuracy"
    demand = (
        f"Since the last signed audit, {figures}{scope} must not have "
        f"{'risen' if rule.metric in _WORSE_WHEN_HIGHER else 'fallen'} by more than {limit}."
    )
    if (previous := measurements.previous) is None:
        outcome = Outcome(
            "not_assessed",
            "There is no earlier audit to compare with.",
            next_step=f"{ASK} name the last signed audit under `previous` in the audit's settings. "
            "For a first release, a reviewer can waive this rule.",
        )
    else:
        outcome = unknown_class(rule, measurements) or _gravest(
            [_judge(one, limit, previous, measurements) for one in each]
        )
    return outcome.result(rule, demand=demand, limit=rule.max)


def _gravest(outcomes: list[Outcome]) -> Outcome:
    """Of the others, only the figures are told."""
    worst, *rest = sorted(outcomes, key=Outcome.gravity, reverse=True)
    told = [s for one in rest for s in one.sentences[:2] if s not in worst.sentences]
    return advised_by_any(worst, rest).then(*told)


def _name(rule: RegressionRule, now: Measurements) -> str:
    if rule.metric not in CLASS_FIGURES:
        return Counting.of(now).fill(_FIGURES[rule.metric])
    usual = class_figure(rule.metric, now.performance.case).name
    return f"the {figure_name(rule.metric, usual, rule.class_, now.model)}"


def _judge(
    rule: RegressionRule, limit: Limit, previous: PreviousAudit, now: Measurements
) -> Outcome:
    found = _Comparison(now.pairing)
    if rule.metric in ("gap", "worst_group"):
        _compare_groups(found, rule, previous, now)
    else:
        _compare_rates(found, rule, previous.performance, now.performance)
    if found.lacking:
        found.hold(
            f"One of the two audits has no figure {listing(found.lacking, last='or')}.",
            f"{ASK} check that both audits have objects of the class, and that both models draw "
            "boxes for it."
            if now.is_one_sided
            else f"{ASK} give both audits images of the same classes and groups."
            if rule.metric not in CLASS_FIGURES or rule.metric in ("recall", "precision")
            else f"{ASK} audit both versions again on the same classes, with their scores.",
        )
    remarks = _weigh_baseline(found, rule, previous, now)

    same_run = (previous.weights_digest, previous.data_digest) == (
        now.model.weights_digest,
        now.data.digest,
    ) and previous.performance.confusion == now.performance.confusion
    same_run = same_run and not (now.pairing and any(row.broken for row in now.pairing.classes))
    changes, rises = {}, rule.metric in _WORSE_WHEN_HIGHER
    for place, (old, new) in found.pairs.items():
        first, second = (new, old) if rises else (old, new)
        changes[place] = (
            Figure(0.0, 0.0, 0.0)
            if same_run and old == new
            else _among(found.paired.get(place) or difference(first, second), len(found.pairs))
        )
        if now.pairing and now.pairing.has_added and first.value - second.value > limit.at:
            sentence = f"With the added images, the figure {place} is worse than the limit allows."
            step = f"{ASK} audit the earlier model on the added images too, and have that signed."
            found.obstacles.append(Obstacle("inconclusive", sentence, step))
    opening, subject = [], f"The change in {_name(rule, now)}"
    figure = Figure.joined(changes.values(), max)
    if changes:
        worst = max(changes, key=lambda place: changes[place].value)
        old, new = found.pairs[worst]
        unit = limit.unit if rises else "percent"
        opening.append(
            f"In the audit of {quoted(previous.system.title)}, {_name(rule, now)} {worst} was "
            f"{amount(old.value, unit)}, and it is now {amount(new.value, unit)}."
        )
        subject = f"The {'largest ' * (len(changes) > 1)}{'rise' if rises else 'fall'}"
    if now.pairing and found.paired:
        remarks += now.pairing.summary
    if (now.pairing or now.unpaired) and not same_run and found.pairs.keys() - found.paired.keys():
        why = now.unpaired or "This figure could not be compared image by image."
        remarks += [
            why,
            "The two audits therefore count as independent samples, which widens the interval.",
        ]
    of = f"{LIKE_THESE}, audit the earlier model on them too"
    outcome = against(
        limit, figure, subject=subject, images=images_in(now), obstacles=found.obstacles, of=of
    )
    said = [*opening, *outcome.sentences, *remarks]
    return replace(outcome, text=said, model_labelled=found.model_labelled)


def _weigh_baseline(
    found: _Comparison, rule: RegressionRule, previous: PreviousAudit, now: Measurements
) -> list[str]:
    """Hold the rule where the earlier audit is no fair yardstick. Return a remark to append."""
    if {signer.decision for signer in previous.signers} != {"approve"}:
        found.hold(
            "The earlier audit was rejected, so it cannot serve as the standard.",
            f"{ASK} name the last approved audit under `previous`.",
        )
    if previous.iou != now.data.iou:
        found.hold(
            "The two audits differ in how closely a box must overlap an object to count as found.",
            f"{ASK} give `data.iou` its earlier value.",
        )
    if previous.data_digest == now.data.digest:
        return []
    sentence = "The two audits used different data, which can hide a change or show a false one."
    if changed := now.pairing and now.pairing.images and now.pairing.images.relabelled:
        sentence += f" The true boxes of {counted(changed, 'image')} have changed."
    if not rule.same_data:
        return [sentence, "The policy accepts this."]
    found.hold(
        sentence, f"{ASK} audit both versions on the same data, or to set `same_data: false`."
    )
    return []


def _compare_rates(
    found: _Comparison, rule: RegressionRule, before: Performance, now: Performance
) -> None:
    if rule.metric == "accuracy":
        found.add("over all images", before.accuracy, now.accuracy, "accuracy", None)
        return
    name = CLASS_FIGURES[rule.metric].field
    old, new = (
        {row.class_: getattr(row, name) for row in performance.classes if row.n}
        for performance in (before, now)
    )
    means = (performance.over_classes("mean", name) for performance in (before, now))
    _compare_classes(found, rule, old, new, means)
    chosen = [performance.confidence_error_of(rule.class_) for performance in (before, now)]
    if rule.metric == "calibration" and all(chosen):
        key = ("confidence", None) if rule.class_ is None else ()
        found.add("of the confidence in the chosen class", chosen[0], chosen[1], *key)


def _compare_classes(
    found: _Comparison,
    rule: RegressionRule,
    old: dict[str, Estimate],
    new: dict[str, Estimate],
    means: Iterable[Estimate | None],
    attribute: str | None = None,
) -> None:
    among = f" among the groups of {quoted(attribute)}" if attribute else ""
    if rule.over == "mean":
        before, now = means
        found.add(_MEAN + among, before, now, rule.metric, None, attribute, mean=True)
        if odd := sorted(old.keys() ^ new.keys()):
            found.lacking.append(f"for {names(odd, last='or')}{among}")
        return
    # A class that is new has nothing to fall from. One that is gone must not vanish unseen.
    for name in old if rule.class_ is None else [rule.class_]:
        found.add(
            f"for {quoted(name)}{among}", old.get(name), new.get(name), rule.metric, name, attribute
        )


def _compare_groups(
    found: _Comparison, rule: RegressionRule, previous: PreviousAudit, now: Measurements
) -> None:
    wanted = [a.name for a in previous.attributes if not a.crosses]
    wanted = wanted if rule.attribute is None else [rule.attribute]
    if not wanted:
        found.hold("The earlier audit compared no groups.", f"{ASK} declare groups in both audits.")
    for name in wanted:
        old, new = _attribute(previous.attributes, name), _attribute(now.attributes, name)
        if old is None or new is None:
            found.lacking.append(f"for the groups of {quoted(name)}")
            continue
        before, after = (
            {row.class_: getattr(row, rule.metric) for row in attribute.classes}
            for attribute in (old, new)
        )
        means = (a.gap if rule.metric == "gap" else a.means.get("worst_group") for a in (old, new))
        _compare_classes(found, rule, before, after, means, new.name)
        _weigh_groups(found, rule, old, new, Counting.of(now))


def _attribute(attributes: list[Attribute], name: str) -> Attribute | None:
    matches = (a for a in attributes if a.name == name or set(a.crosses) == crossed(name))
    return next((a for a in matches if not a.not_assessed), None)


def _weigh_groups(
    found: _Comparison, rule: RegressionRule, old: Attribute, new: Attribute, counting: Counting
) -> None:
    judged = {(cell.class_, cell.group) for cell in new.cells if not cell.too_small}
    left_out = [
        cell.group
        for cell in (*(c for c in old.cells if not has_no_value(c.group)), *thin_cells(new))
        if rule.class_ in (None, cell.class_) and (cell.class_, cell.group) not in judged
    ]
    if left_out:
        found.hold(
            f"Among the groups of {quoted(new.name)}, there are now too few {counting.nouns} to "
            f"judge {names(dict.fromkeys(left_out), last='or')}.",
            f"{ASK} add images until each group has "
            f"{counting.in_units(new.min_size, 'at least ')} in each class.",
        )
    if "model-labelled" in (old.source, new.source):
        found.model_labelled = True
        if rule.evidence != "model-labelled":
            sentence = (
                f"The rule cannot pass, as the groups of {quoted(new.name)} are model-labelled."
            )
            step = f"{ASK} supply group labels, or to set `evidence: model-labelled`."
            found.obstacles.append(Obstacle("inconclusive", sentence, step))
