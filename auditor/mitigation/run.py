"""A mitigation's steps, in order."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from auditor.analyses.audit import Audit
from auditor.analyses.inputs import read_inputs
from auditor.analyses.shared.gallery import Gallery
from auditor.arrays import Bools
from auditor.data.dataset import Dataset
from auditor.data.tables.writing import write_table
from auditor.errors import InputError
from auditor.mitigation import destination
from auditor.mitigation.comparison import COLUMNS, Line, compare, loss_of_balanced_accuracy
from auditor.mitigation.groups import Labelling, membership, worth_training
from auditor.mitigation.improvement import Improvement, judge_improvement, overall
from auditor.mitigation.labeller import Labeller
from auditor.mitigation.new_model import write_model
from auditor.mitigation.recipe import require_retrainable
from auditor.mitigation.retraining import check_last_layer, retrain_all_layers, retrain_last_layer
from auditor.mitigation.targets import from_findings, from_keywords
from auditor.models.interface import AuditedModel
from auditor.models.loading import load_model
from auditor.models.torch_model import TorchModel
from auditor.record.bundle import Bundle
from auditor.record.digests import digest_bytes
from auditor.record.writing import replace_file
from auditor.runtime.cache import Cache
from auditor.spec.loading import load_spec
from auditor.spec.schema import Spec
from auditor.spec.settings import TrainingRecipe
from auditor.tasks.classifying import classify
from auditor.tasks.interface import Problem, task_of
from auditor.tasks.outcomes import Readout


class _Plan(NamedTuple):
    problem: int
    """Its position."""
    labeller: Labeller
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
    require_retrainable(bundle)
    destination.check_destination(out)
    notes: list[str] = []
    keywords = from_keywords(bundle, notes) if source == "keywords" else {}
    targets = [] if keywords else from_findings(bundle, notes)
    whole, model = _open(spec, bundle, out, device, notes)
    if recipe and (why := whole.task.why_last_layer_only):
        raise InputError(f"{why} Remove `--layers all`.")
    readouts, plans = whole.task.readouts, list[_Plan]()
    for n, data in enumerate(whole.task.data_of_problems(whole.data)):
        labeller = Labeller(whole, data, readouts[n].classes, targets, keywords)
        if (train := data.train) is None or not labeller.has_work:
            continue
        _check_classes(spec, readouts[n].classes, train)
        if not recipe:
            check_last_layer(model, readouts[n], train, whole.cache)
        if labellings := worth_training(
            labeller.label(train, notes, training=True), train.labels, notes
        ):
            plans.append(
                _Plan(n, labeller, train, labellings, membership(labellings, train.labels))
            )
    if not plans:
        raise InputError("\n".join(["No model was trained.", *notes]))

    with destination.unfinished(out, _job(model, plans, recipe)):
        write_table(out / destination.GROUPS, _group_rows(plans, readouts))
        if recipe:
            ((_, _, train, _, members),) = plans
            new = retrain_all_layers(model, train, members, recipe, out / destination.CHECKPOINT)
        else:
            new = model.copy()
            for n, _, train, labellings, members in plans:
                unwanted = labellings[0].keyword_scores
                retrain_last_layer(new, model, readouts[n], train, members, unwanted, whole.cache)
        new_spec = write_model(spec, new, out)

        # The new figures come from the files that were written, as the next audit's will.
        written = load_model(load_spec(new_spec))
        written.move_to(device)
        compared = [_compare(whole.problems[p.problem], p, written, whole.cache) for p in plans]
        lines = [line for own, _ in compared for line in own]
        is_better, outcome = overall([improvement for _, improvement in compared])
        (out / destination.NOT_BETTER).unlink(missing_ok=True)
        if not is_better:
            replace_file(out / destination.NOT_BETTER, f"{outcome}\n".encode())
        rounded = [[round(c, 4) if isinstance(c, float) else c for c in line] for line in lines]
        write_table(out / destination.COMPARISON, [COLUMNS, *rounded])
    concepts = [each for plan in plans for found in plan.labellings for each in found.against]
    return Mitigated(new_spec, concepts, lines, notes, is_better, outcome)


def _check_classes(spec: Spec, classes: list[str], train: Dataset) -> None:
    if unseen := [name for i, name in enumerate(classes) if i not in train.labels]:
        raise InputError(
            f"{spec.where('data', 'train')}: {len(unseen)} of the model's classes, such as "
            f"{unseen[0]!r}, have no training image, and retraining would lose them. Add some."
        )


def _group_rows(plans: list[_Plan], readouts: list[Readout]) -> list[Sequence[str]]:
    titles = [[f"{each.name} ({each.source})" for each in plan.labellings] for plan in plans]
    columns = [*dict.fromkeys(title for own in titles for title in own)]
    rows: list[Sequence[str]] = [("path", "label", *columns)]
    for own, (n, _, train, labellings, _) in zip(titles, plans, strict=True):
        values = dict(zip(own, (each.values for each in labellings), strict=True))
        labels = [readouts[n].classes[position] for position in train.labels]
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


def _job(model: TorchModel, plans: list[_Plan], recipe: TrainingRecipe | None) -> str:
    parts = [model.info.model_dump_json(), model.spec.seed, recipe]
    images = b""
    for _, _, train, _, members in plans:
        parts += [repr(train.digests), repr(train.reading)]
        images += train.labels.tobytes() + np.packbits(members).tobytes()
    return digest_bytes(repr(parts).encode() + images)


def _compare(
    problem: Problem, plan: _Plan, written: AuditedModel, cache: Cache
) -> tuple[list[Line], Improvement]:
    label, trained = problem.name, {each.name for each in plan.labellings}
    labellings = [
        each
        for each in plan.labeller.label(problem.cases, [], training=False)
        if each.name in trained
    ]
    images, before = problem.cases, problem.answers.predictions
    after = classify(written, problem.readout, images, cache, "Trying the new model").predictions
    lines = compare(
        images=images, classes=problem.classes, before=before, after=after, labellings=labellings
    )
    is_shown, reason = judge_improvement(
        lines,
        [(each.name, each.source) for each in labellings],
        loss_of_balanced_accuracy(images=images, before=before, after=after),
    )
    return [
        line._replace(measure=f"{line.measure} of {label}")
        if label and not line.class_name
        else line
        for line in lines
    ], Improvement(is_shown, f"for {label}, {reason}" if label else reason)
