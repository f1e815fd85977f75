"""Runs a detector ahead of the analyses, because its boxes decide which classes are audited."""

from typing import NamedTuple

import numpy as np

from auditor.data.boxes.catalogue import catalogue
from auditor.data.dataset import AuditData
from auditor.data.loading import load_data
from auditor.instruments.images import files_of
from auditor.models.detectors.detector import Detector
from auditor.models.interface import ImageModel, Outputs
from auditor.record.phrases import counted
from auditor.record.subject import ModelInfo
from auditor.runtime.cache import Cache
from auditor.spec.schema import Spec
from auditor.spec.text import curly, listed
from auditor.tasks.classifying import model_pass, run_pass
from auditor.tasks.detection.doubts import doubts
from auditor.tasks.interface import task_of
from auditor.tasks.truth.class_names import ClassMatcher
from auditor.tasks.truth.reader import truth_reader

_TRIAL_IMAGES = 4


class Settled(NamedTuple):
    model: Detector
    data: AuditData
    outputs: Outputs
    rows: list[int]
    """The audit images that `outputs` are for."""
    warnings: list[str]


def settle(spec: Spec, model: Detector, data: AuditData, cache: Cache, *, trial: bool) -> Settled:
    """In a `trial`, a model that must be run sees only a few images."""
    rows = list(range(len(data.audit)))
    if trial and isinstance(model, ImageModel):
        rows = np.random.default_rng(0).permutation(rows)[:_TRIAL_IMAGES].tolist()
    images = data.audit.take(rows)
    (found,) = run_pass(model_pass(model, "Finding objects"), files_of(images), cache)
    outputs = model.outputs(found)
    warnings = doubts(model, images.objects, outputs.detections or [])
    ships = dict(zip(model.info.classes, task_of(model.info).answers(outputs).sum(0), strict=True))
    unlisted = _unlisted(spec, model.info.classes, data)
    # Rules for all classes could never be settled for these, such as COCO's ten unused names.
    asked = _asked_about(spec, model.info)
    idle = [name for name in unlisted if not ships[name] and name not in asked]
    if idle:
        warnings.append(
            "Nothing in this report covers these further outputs of the model: "
            f"{listed(idle, each=curly, last='and')}. The data does not list them, and the "
            f"model reported no such object in {counted(len(rows), 'image')}, so they were not "
            "audited."
        )
        model = model.without(idle)
        data = load_data(truth_reader(spec, model.info.classes), cache=cache)
        by_path = dict(zip(images.paths, found, strict=True))
        rows = [row for row, path in enumerate(data.audit.paths) if path in by_path]
        outputs = model.outputs(by_path[data.audit.paths[row]] for row in rows)
    if busy := [name for name in unlisted if ships[name]]:
        warnings.append(
            "The model draws boxes for classes that the data does not list: "
            f"{listed(busy, each=curly, last='and')}. Each counts as a false box. If nobody "
            "marked such objects in the data, ask the engineer to leave the class out of the "
            "audit, with an empty name in `model.classes`."
        )
    return Settled(model, data, outputs, rows, warnings)


def _unlisted(spec: Spec, classes: list[str], data: AuditData) -> list[str]:
    known = {int(n) for objects in data.audit.objects for n in objects.classes}
    if len(known) < len(classes):
        matcher = ClassMatcher(classes)
        known |= {n for name in catalogue(spec).classes if (n := matcher.find(name)) is not None}
    return [name for n, name in enumerate(classes) if n not in known]


def _asked_about(spec: Spec, model: ModelInfo) -> set[str]:
    """Such a class stays, so that no rule on it is passed over."""
    named = {*spec.focus, *spec.expected, *(getattr(r, "class_", None) for r in spec.policy.rules)}
    return {own.class_ for name, own in model.problems().items() if named & {name, *own.sides}}
