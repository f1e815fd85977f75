"""A mitigation's steps, in order."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from auditor.analyses.audit import Audit
from auditor.analyses.gallery import Gallery
from auditor.analyses.inputs import read_inputs
from auditor.arrays import Bools
from auditor.data.dataset import Dataset
from auditor.data.table_writing import write_table
from auditor.errors import InputError
from auditor.models.loading import load_model
from auditor.models.torch_model import TorchModel
from auditor.record.bundle import Bundle
from auditor.record.digests import digest_bytes
from auditor.spec.loading import load_spec
from auditor.spec.schema import Spec
from auditor.spec.settings import TrainingRecipe
from auditor.tasks.classifying import classify
from auditor.training.mitigation import destination
from auditor.training.mitigation.comparison import COLUMNS, Line, compare, warnings_of
from auditor.training.mitigation.groups import Labeller, Labelling, membership
from auditor.training.mitigation.new_model import write_model
from auditor.training.mitigation.retraining import retrain_all_layers, retrain_last_layer
from auditor.training.mitigation.targets import from_findings, from_keywords


@dataclass(frozen=True)
class Mitigated:
    spec: Path
    """Audits the new weights."""
    concepts: list[str]
    comparison: list[Line]
    notes: list[str]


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
    audit, model, train = _open(spec, bundle, out, device, notes)
    labellings = _usable(label(Labeller(audit, train, notes)), train, notes)
    members = membership(labellings, train.labels)

    with destination.unfinished(out, _job(model, train, members, recipe)):
        columns = [f"{labelling.name} ({labelling.source})" for labelling in labellings]
        labels = [audit.classes[position] for position in train.labels]
        rows = zip(train.names, labels, *(each.values for each in labellings), strict=True)
        write_table(out / destination.GROUPS, [("path", "label", *columns), *rows])
        if recipe:
            new = retrain_all_layers(model, train, members, recipe, out / destination.CHECKPOINT)
        else:
            unwanted = labellings[0].keyword_scores
            new = retrain_last_layer(model, train, members, unwanted, audit.cache)
        new_spec = write_model(spec, new, out)

        lines = _compare(audit, new_spec, label(Labeller(audit, audit.data.audit, [])), device)
        rounded = [[round(c, 4) if isinstance(c, float) else c for c in line] for line in lines]
        write_table(out / destination.COMPARISON, [COLUMNS, *rounded])
    notes += warnings_of(lines)
    concepts = [each for labelling in labellings for each in labelling.against]
    return Mitigated(new_spec, concepts, lines, notes)


def _what_to_label(
    bundle: Bundle, source: str, notes: list[str]
) -> Callable[[Labeller], list[Labelling]]:
    if source == "keywords":
        return partial(Labeller.by_keywords, keywords=from_keywords(bundle, notes))
    return partial(Labeller.by_concepts, targets=from_findings(bundle, notes))


def _open(
    spec: Spec, bundle: Bundle, out: Path, device: str, notes: list[str]
) -> tuple[Audit, TorchModel, Dataset]:
    inputs = read_inputs(spec, device=device)
    model, train, audited = inputs.model, inputs.data.train, bundle.record.model
    if not isinstance(model, TorchModel):
        raise InputError(
            f"{spec.where('model', 'kind')}: this model cannot be trained. Give a spec that names "
            "the PyTorch network that it was made from; the same bundle will do."
        )
    if model.info.task == "multi-label":
        raise InputError(f"{spec.where('model')}: a multi-label model cannot be retrained here.")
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
    if unseen := [name for i, name in enumerate(model.info.classes) if i not in train.labels]:
        raise InputError(
            f"{spec.where('data', 'train')}: {len(unseen)} of the model's classes, such as "
            f"{unseen[0]!r}, have no training image, and retraining would lose them. Add some."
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
    if spec.model.decision:
        notes.append("Retraining moves the probabilities. Choose `model.decision` again.")
    model.move_to(device)
    return Audit(spec, inputs, Gallery(out, model.info.classes), device=device), model, train


def _usable(labellings: list[Labelling], train: Dataset, notes: list[str]) -> list[Labelling]:
    missing = [sentence for labelling in labellings for sentence in labelling.missing]
    usable = [labelling for labelling in labellings if labelling.parts_a_class(train.labels)]
    notes += missing
    if not usable:
        raise InputError("\n".join(["No model was trained.", *notes]))
    if dropped := [labelling.name for labelling in labellings if labelling not in usable]:
        notes.append(
            f"Left alone, since it parts no class's training images: {', '.join(dropped)}."
        )
    return usable


def _job(model: TorchModel, train: Dataset, members: Bools, recipe: TrainingRecipe | None) -> str:
    parts = [model.info.model_dump_json(), model.spec.seed, recipe, train.digests, train.reading]
    return digest_bytes(
        repr(parts).encode() + train.labels.tobytes() + np.packbits(members).tobytes()
    )


def _compare(audit: Audit, new_spec: Path, labellings: list[Labelling], device: str) -> list[Line]:
    """The new figures come from the files that were written, as the next audit's will."""
    written = load_model(load_spec(new_spec))
    written.move_to(device)
    images = audit.data.audit
    rows = list(range(len(images)))
    after = classify(written, images, rows, audit.cache, description="Trying the new model")
    return compare(
        images=images,
        classes=audit.classes,
        before=audit.images.predictions,
        after=after.predictions,
        labellings=labellings,
    )
