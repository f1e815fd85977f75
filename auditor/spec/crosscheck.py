"""Checks that the names in a spec agree with each other and with the model."""

import operator
import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from auditor.spec.model import EVERY_CLASS
from auditor.spec.robustness import CHANGES
from auditor.spec.rules import GroupRule, RegressionRule, RobustnessRule, Rule
from auditor.spec.schema import Spec
from auditor.spec.text import did_you_mean, listed, loose, quoted
from auditor.spec.yaml_reader import Keys, raise_problems

NO_T_STAR = (
    "t* is defined for one class an image, and this model is multi-label. Name the checkpoint that "
    "ships as `model.weights`."
)
NO_THRESHOLD = (
    "state the score from which a box ships, since recall and precision depend on it. Give one "
    "number for all classes, as in `thresholds: 0.5`, or one for each, as in `{person: 0.4}`."
)
_SLIP_SIMILARITY = 0.75
_ROUNDING = 0.011
_Problems = Iterator[tuple[Keys, str]]


def check_against_classes(spec: Spec, classes: list[str]) -> None:
    """Raise InputError that lists every class, attribute and probe that is named wrongly."""
    check_task(spec)
    problems = [*_classes(spec, classes), *_probes(spec), *_attributes(spec), *_changes(spec)]
    problems += [*_task(spec), *_prevalence(spec, classes)]
    raise_problems([f"{spec.where(*keys)}: {message}" for keys, message in problems])


def check_task(spec: Spec) -> None:
    """Raise InputError for keys that only a detector takes, or that it does not."""
    model, stated = spec.model, dict[Keys, object]()
    if model.is_detector:
        message = "this does not apply to a detector. Remove it."
        stated[("model", "checkpoints")] = model.checkpoints
        stated[("model", "decision")] = model.decision
        stated[("data", "prevalence")] = spec.data.prevalence
        stated[("naming", "retrained_nulls")] = spec.naming.retrained_nulls
    else:
        message = "this is for a detector. Set `model.task: detection`, or remove it."
        stated[("model", "boxes")] = model.boxes
        stated[("data", "iou")] = "iou" in spec.data.model_fields_set
        stated[("data", "subset")] = spec.data.subset
        stated[("data", "first_pixel")] = spec.data.first_pixel is not None
        stated[("data", "unaudited_classes")] = spec.data.unaudited_classes
    problems = [f"{spec.where(*keys)}: {message}" for keys, value in stated.items() if value]
    if EVERY_CLASS in model.thresholds and not model.is_detector:
        problems.append(
            f"{spec.where('model', 'thresholds')}: one number for all classes is for a detector. "
            "Set `model.task: detection`, or give each label its own, as in `{LABEL: 0.4}`."
        )
    problems += [
        f"{spec.where('policy', 'rules', index)}: accuracy is over all images. For classes, add "
        "`metric: recall`."
        for index, rule in enumerate(spec.policy.rules)
        if isinstance(rule, RegressionRule) and rule.metric == "accuracy" and not model.is_detector
        if rule.class_ is not None or rule.over == "mean"
    ]
    if model.is_detector and not model.thresholds and model.kind != "onnx":  # It may record one.
        problems.append(f"{spec.where('model', 'thresholds')}: {NO_THRESHOLD}")
    raise_problems(problems)


def _classes(spec: Spec, classes: list[str]) -> _Problems:
    named: list[tuple[Keys, str]] = [(("expected", name), name) for name in spec.expected]
    named += [(("focus", index), name) for index, name in enumerate(spec.focus)]
    named += [(("data", "prevalence", name), name) for name in spec.data.prevalence]
    for index, rule in enumerate(spec.policy.rules):
        if (name := getattr(rule, "class_", None)) is not None and not _lapses(rule, spec):
            named.append((("policy", "rules", index, "class"), name))
    for keys, name in named:
        if name not in classes:
            yield (
                keys,
                f"the model has no class {quoted(name)}.{did_you_mean(name, classes)} "
                f"Its classes are {listed(classes)}.",
            )


def _prevalence(spec: Spec, classes: list[str]) -> _Problems:
    total, is_whole = sum(spec.data.prevalence.values()), spec.data.prevalence.keys() >= {*classes}
    if not spec.model.is_multi_label and (abs(total - 1) if is_whole else total - 1) > _ROUNDING:
        yield (
            ("data", "prevalence"),
            f"these shares add up to {total:.0%}, but each image has one class. Correct them.",
        )


def _changes(spec: Spec) -> _Problems:
    known = [*CHANGES, *spec.robustness.own]
    named: list[tuple[Keys, str]] = [
        (("robustness", "changes"), n) for n in spec.robustness.changes
    ]
    for index, rule in enumerate(spec.policy.rules):
        if isinstance(rule, RobustnessRule):
            names = dict.fromkeys([*rule.changes, *rule.strengths])
            named += [(("policy", "rules", index), name) for name in names]
    for keys, name in named:
        if name not in known:
            yield (
                keys,
                f"there is no change {quoted(name)}.{did_you_mean(name, known)} Use one of "
                f"{', '.join(known)}, or add your own under robustness.own.",
            )


def _task(spec: Spec) -> _Problems:
    if spec.data.columns.scores and spec.model.kind != "predictions":
        yield ("data", "columns", "scores"), "this is for `kind: predictions`. Remove it."
    if not spec.model.is_multi_label:
        return
    if spec.model.checkpoints:
        yield ("model", "checkpoints"), NO_T_STAR
    if spec.naming.retrained_nulls:
        yield ("naming", "retrained_nulls"), "a multi-label model is not retrained. Remove this."
    if spec.explain.judgements:
        yield (
            ("explain", "judgements"),
            "a multi-label model has a map for each label, and this table has room for one. "
            "Remove this key.",
        )


def _lapses(rule: Rule, spec: Spec) -> bool:
    """Whether `if_declared` takes this rule out of force."""
    if not isinstance(rule, GroupRule) or not rule.if_declared:
        return False
    known = {*spec.data.attributes, *spec.probes}
    if rule.attribute is None:
        return not known
    return rule.attribute not in known and not set(_parts(rule.attribute)) <= known


def _parts(attribute: str) -> list[str]:
    return re.split(r"\s*\N{MULTIPLICATION SIGN}\s*|\s+x\s+", attribute)


def _is_slip(typed: str, name: str) -> bool:
    """Stricter than a suggestion: a policy on `race` must not be refused beside `place`."""
    first, second = loose(typed), loose(name)
    one_key = len(first) == len(second) > 2 and sum(map(operator.ne, first, second)) == 1
    close = SequenceMatcher(a=first, b=second).ratio() > _SLIP_SIMILARITY
    return sorted(first) == sorted(second) or one_key or close


def _probes(spec: Spec) -> _Problems:
    labelled = [loose(name) for name in spec.data.attributes]
    for index, name in enumerate(spec.data.attributes):
        if loose(name) in labelled[:index]:
            yield ("data", "attributes", index), f"{quoted(name)} is listed twice. Keep one."
    for name in spec.data.ranges:
        if loose(name) not in labelled:
            yield ("data", "ranges", name), f"{quoted(name)} is not in data.attributes. Add it."
    for name, groups in spec.probes.items():
        if len(groups) < 2:
            yield ("probes", name), "a probe needs two or more groups to compare. Add one."
        elif len(set(groups.values())) < len(groups):
            yield ("probes", name), "two groups have the same description. Make them differ."
        if loose(name) in labelled:
            yield (
                ("probes", name),
                f"{quoted(name)} is also a column in data.attributes. Give the probe another name.",
            )


def _attributes(spec: Spec) -> _Problems:
    known = [*spec.data.attributes, *spec.probes]
    named: list[tuple[Keys, str]] = [(("features", name), name) for name in spec.features]
    crossed = spec.groups.intersections
    for index, names in enumerate(crossed or []):
        named += [(("groups", "intersections", index), name) for name in names]
        if len(set(names)) < max(2, len(names)):
            yield (
                ("groups", "intersections", index),
                "an intersection crosses two or more different attributes, as in [[gender, age]].",
            )
    for index, rule in enumerate(spec.policy.rules):
        name = getattr(rule, "attribute", None)
        if name is None or name in known:
            continue
        keys: Keys = ("policy", "rules", index, "attribute")
        parts = _parts(name)
        if _lapses(rule, spec):
            # The rule may lapse, but not through a slip of the keyboard.
            named += [
                (keys, p) for p in parts if p not in known and any(_is_slip(p, k) for k in known)
            ]
            continue
        named += [(keys, part) for part in parts]
        measured = len(set(parts)) == 2 if crossed is None else set(parts) in map(set, crossed)
        if len(parts) > 1 and set(parts) <= set(known) and not measured:
            yield keys, f"{quoted(name)} is not measured. Add it to groups.intersections."
    for keys, name in named:
        if name not in known:
            yield (
                keys,
                f"{quoted(name)} is not an attribute of this audit.{did_you_mean(name, known)} "
                f"Add it to data.attributes or probes, which now have {listed(known)}.",
            )
