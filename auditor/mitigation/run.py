"""A mitigation's steps, in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from auditor.analyses.audit import Audit
from auditor.analyses.inputs import read_inputs
from auditor.analyses.services import Services
from auditor.analyses.shared.gallery import Gallery
from auditor.arrays import Bools
from auditor.data.dataset import Dataset
from auditor.data.tables.writing import write_table
from auditor.errors import InputError
from auditor.mitigation import destination
from auditor.mitigation.comparison import COLUMNS, Line, compare
from auditor.mitigation.groups import Labeller, Labelling, membership
from auditor.mitigation.improvement import Improvement, judge_improvement, overall
from auditor.mitigation.new_model import write_model
from auditor.mitigation.retraining import retrain_all_layers, retrain_last_layer
from auditor.mitigation.targets import from_findings, from_keywords
from auditor.models.interface import AuditedModel
from auditor.models.loading import load_model
from auditor.models.torch_model import TorchModel
from auditor.record.bundle import Bundle
from auditor.record.digests import digest_bytes
from auditor.record.writing import replace_file
from auditor.spec.loading import load_spec
from auditor.spec.schema import Spec
from auditor.spec.settings import TrainingRecipe
from auditor.tasks.classifying import classify
from auditor.tasks.interface import task_of

_Label = Callable[[Services, Dataset, list[str]], list[Labelling]]


class _Plan(NamedTuple):
    services: Services
    train: Dataset
    labellings: list[Labelling]
    members: Bools


@dataclass(frozen=True)
class Mitigated:
    spec: Path
    """Audits the new weights."""
    concepts: list[str]
    comparison: list[Line]
    notes: list[str]
    is_better: bool
    outcome: str
    """Says whether it is, and why."""


def mitigate(
    spec: Spec,
    bundle: Bundle,
    out: Path,
    *,
    source: Literal["findings", "keywords"] = "findings",
    recipe: TrainingRecipe | None = None,
    device: str = "cpu",
) -> Mitigated:
    """Retrain the spec's model against what the bundle names. With a recipe, in every layer."""
    destination.check_destination(out)
    notes: list[str] = []
    label = _what_to_label(bundle, source, notes)
    whole, model = _open(spec, bundle, out, device, notes)
    if recipe and (why := whole.task.why_last_layer_only):
        raise InputError(f"{why} Remove `--layers all`.")
    each = (Services(whole, problem) for problem in whole.problems)
    plans = [plan for services in each if (plan := _plan(services, label, notes))]
    if not plans:
        raise InputError("\n".join(["No model was trained.", *notes]))

    with destination.unfinished(out, _job(model, plans, recipe)):
        write_table(out / destination.GROUPS, _group_rows(plans))
        if recipe:
            ((_, train, _, members),) = plans
            new = retrain_all_layers(model, train, members, recipe, out / destination.CHECKPOINT)
        else:
            new = model.copy()
            for services, train, labellings, members in plans:
                readout, unwanted = services.problem.readout, labellings[0].keyword_scores
                retrain_last_layer(new, model, readout, train, members, unwanted, whole.cache)
        new_spec = write_model(spec, new, out)

        # The new figures come from the files that were written, as the next audit's will.
        written = load_model(load_spec(new_spec))
        written.move_to(device)
        compared = [_compare(a, written, label(a, a.problem.cases, [])) for a, *_ in plans]
        lines = [line for own, _ in compared for line in own]
        is_better, outcome = overall([improvement for _, improvement in compared])
        (out / destination.NOT_BETTER).unlink(missing_ok=True)
        if not is_better:
            replace_file(out / destination.NOT_BETTER, f"{outcome}\n".encode())
        rounded = [[round(c, 4) if isinstance(c, float) else c for c in line] for line in lines]
        write_table(out / destination.COMPARISON, [COLUMNS, *rounded])
    concepts = [each for plan in plans for found in plan.labellings for each in found.against]
    return Mitigated(new_spec, concepts, lines, notes, is_better, outcome)


def _what_to_label(bundle: Bundle, source: str, notes: list[str]) -> _Label:
    keywords = from_keywords(bundle, notes) if source == "keywords" else {}
    targets = [] if keywords else from_findings(bundle, notes)

    def label(services: Services, images: Dataset, notes: list[str]) -> list[Labelling]:
        labeller = Labeller(services, images, notes)
        classes = services.problem.classes
        if words := {name: own for name, own in keywords.items() if name in classes}:
            return labeller.by_keywords(words)
        return labeller.by_concepts([t for t in targets if t.class_name in classes])

    return label


def _plan(services: Services, label: _Label, notes: list[str]) -> _Plan | None:
    train, classes = services.problem.data.train, services.problem.classes
    if train is None or not (found := label(services, train, notes)):
        return None
    if unseen := [name for i, name in enumerate(classes) if i not in train.labels]:
        raise InputError(
            f"{services.spec.where('data', 'train')}: {len(unseen)} of the model's classes, "
            f"such as {unseen[0]!r}, have no training image, and retraining would lose them. Add "
            "some."
        )
    if not (labellings := _usable(found, train, notes)):
        return None
    return _Plan(services, train, labellings, membership(labellings, train.labels))


def _group_rows(plans: list[_Plan]) -> list[Sequence[str]]:
    titles = [[f"{each.name} ({each.source})" for each in plan.labellings] for plan in plans]
    columns = [*dict.fromkeys(title for own in titles for title in own)]
    rows: list[Sequence[str]] = [("path", "label", *columns)]
    for own, (services, train, labellings, _) in zip(titles, plans, strict=True):
        values = dict(zip(own, (each.values for each in labellings), strict=True))
        labels = [services.problem.classes[position] for position in train.labels]
        cells = (values.get(column, [""] * len(train)) for column in columns)
        lines = list(zip(train.names, labels, *cells, strict=True))
        rows += [lines[row] for row in train.rows_as_listed]
    return rows


def _open(
    spec: Spec, bundle: Bundle, out: Path, device: str, notes: list[str]
) -> tuple[Audit, TorchModel]:
    inputs = read_inputs(spec, device=device)
    model, train, audited = inputs.model, inputs.data.train, bundle.record.model
    if not isinstance(model, TorchModel):
        raise InputError(
            f"{spec.where('model', 'kind')}: this model cannot be trained. Give a spec that names "
            "the PyTorch network that it was made from; the same bundle will do."
        )
    if train is None:
        raise InputError(
            f"{spec.where('data', 'train')}: give the training images. The audit images are never "
            "trained on."
        )
    if set(audited.classes) != set(model.info.classes):
        raise InputError(
            f"{bundle.path} is an audit of a model with other classes than {spec.where('model')}. "
            "Name this model's bundle with --bundle."
        )
    if audited.weights_digest != model.info.weights_digest and audited.checkpoint is None:
        notes.append("The bundle is an audit of other weights than those that were retrained.")
    if model.info.checkpoint:
        notes.append(
            f"Training started from {model.info.checkpoint.name}, the checkpoint at t*, which is "
            "also the model before. To retrain the finished model, name it as `model.weights`."
        )
    if left_out := inputs.data.summary.train_skipped:
        notes.append(f"Training images that could not be used: {left_out}. The audit lists them.")
    notes += task_of(model.info).after_retraining
    model.move_to(device)
    audit = Audit(spec, inputs, Gallery(out), device=device)
    audit.stand_ins = audit.stand_ins_after(bundle.private_values)
    return audit, model


def _usable(labellings: list[Labelling], train: Dataset, notes: list[str]) -> list[Labelling]:
    missing = [sentence for labelling in labellings for sentence in labelling.missing]
    usable = [labelling for labelling in labellings if labelling.parts_a_class(train.labels)]
    notes += missing
    if usable and (dropped := [each.name for each in labellings if each not in usable]):
        notes.append(
            f"Left alone, since it parts no class's training images: {', '.join(dropped)}."
        )
    return usable


def _job(model: TorchModel, plans: list[_Plan], recipe: TrainingRecipe | None) -> str:
    parts = [model.info.model_dump_json(), model.spec.seed, recipe]
    images = b""
    for _, train, _, members in plans:
        parts += [repr(train.digests), repr(train.reading)]
        images += train.labels.tobytes() + np.packbits(members).tobytes()
    return digest_bytes(repr(parts).encode() + images)


def _compare(
    services: Services, written: AuditedModel, labellings: list[Labelling]
) -> tuple[list[Line], Improvement]:
    problem, label, title = services.problem, services.problem.name, "Trying the new model"
    after = classify(written, problem.readout, problem.cases, services.cache, title)
    lines = compare(
        images=problem.cases,
        classes=problem.classes,
        before=problem.answers.predictions,
        after=after.predictions,
        labellings=labellings,
    )
    is_shown, reason = judge_improvement(lines, [(each.name, each.source) for each in labellings])
    return [
        line._replace(measure=f"{line.measure} of {label}")
        if label and not line.class_name
        else line
        for line in lines
    ], Improvement(is_shown, f"for {label}, {reason}" if label else reason)
