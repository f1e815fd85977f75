"""Writes the first spec, then loads it as `auditor run` will."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from auditor.data.dataset import AuditData
from auditor.data.loading import load_data
from auditor.errors import InputError
from auditor.first_spec.data_guess import DataFacts, audit_and_train, data_facts
from auditor.first_spec.model_guess import architecture, model_keys
from auditor.models.detectors.detector import Detector
from auditor.models.interface import AuditedModel, Outputs
from auditor.models.loading import load_model
from auditor.models.trial import try_on
from auditor.record.phrases import listing
from auditor.runtime.cache import Cache
from auditor.spec.loading import built_in_policies, load_policy, load_spec
from auditor.spec.schema import Spec
from auditor.spec.text import from_file_name
from auditor.spec.writing import to_yaml
from auditor.tasks.detection.figures import Shipped
from auditor.tasks.detection.matching import match
from auditor.tasks.detection.settling import settle
from auditor.tasks.interface import task_of
from auditor.tasks.scores import decide
from auditor.tasks.truth.reader import truth_reader

_TRIAL_IMAGES = 48
_NAMELESS = {"model", "pytorch_model", "weights", "checkpoint", "best", "last"}
"""File names that would make a poor title for the report."""
_MAX_ATTRIBUTES = 4
_GUESSES = {
    "name": "model.name is a guess from the checkpoint. It also sets the preprocessing.",
    "classes": "model.classes is a guess: the data's labels, sorted. It must be the output order.",
    "task": "model.task is a guess: some images have several labels. State model.thresholds too.",
}


def write_first_spec(
    out: Path,
    *,
    model: str,
    data: Path,
    train: Path | None,
    name: str | None,
    kind: str | None,
    classes: list[str] | None,
    threshold: float | None = None,
) -> list[str]:
    """Write the spec and return what to tell the user.

    A spec that does not run yet is kept as a draft, and InputError says what it lacks.
    """
    data, train = audit_and_train(data.absolute(), train and train.absolute())
    facts = data_facts(_bare_spec({"kind": None}, data))  # First, because it needs no torch.
    keys: dict[str, Any] = model_keys(model, name, kind) | {"classes": classes}
    guessed = []
    if facts.task:
        keys["task"] = facts.task
        guessed += ["task"] if facts.task == "multi-label" else []
    if threshold is not None and facts.task != "detection":
        raise InputError(f"--threshold is for a detector, and {data} gives no true boxes.")
    published = not keys.keys() & {"weights", "file"} and keys["kind"] != "python"
    checkpoint = "weights" in keys and not (keys["weights"] / "config.json").is_file()
    if checkpoint and not keys["name"]:
        keys["kind"], keys["name"] = architecture(_bare_spec(keys, data), keys["kind"])
        guessed.append("name")

    def write() -> Spec:
        folder = out.absolute().parent.resolve()
        text = _text(folder, keys, guessed, data, train, facts, threshold)
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(text, encoding="utf-8")
        return load_spec(out)

    try:
        try:
            loaded = load_model(spec := write())
        except InputError:
            # The data's order of a detector's classes says too little about the model's.
            if classes or keys["kind"] == "predictions" or published or facts.task == "detection":
                raise
            keys["classes"] = facts.labels
            guessed.append("classes")
            loaded = load_model(spec := write())
        if loaded.info.task == "multi-label":  # The model may show it where the data does not.
            keys["task"] = loaded.info.task
            facts.attributes = [
                name for name in facts.attributes if name not in loaded.info.classes
            ]
            spec = write()
        remarks = [_trial(spec, loaded)]
    except InputError as error:
        raise InputError(
            f"{out} is written, but does not run yet. Fix it, then use `auditor check`.\n{error}"
        ) from None
    remarks += [f"Check: {_GUESSES[key]}" for key in guessed]
    remarks += [
        f"Check: the column {c!r} seems to hold splits. Set data.split." for c in facts.splits
    ]
    return remarks


def _bare_spec(keys: dict[str, Any], data: Path) -> Spec:
    sections = {"model": keys | {"kind": keys["kind"] or "timm"}, "data": {"audit": data}}
    rest = {"version": 1, "system": {"name": "draft"}, "policy": load_policy("default")}
    return Spec.model_validate(sections | rest)


def _trial(spec: Spec, model: AuditedModel) -> str:
    """Run a few images, because a wrong class order or preprocessing shows as low accuracy."""
    data = load_data(truth_reader(spec, model.info.classes))
    audit = data.audit
    try_on(model, audit.paths)
    if isinstance(model, Detector):
        return _detector_trial(spec, model, data)
    rows = np.random.default_rng(0).permutation(len(audit))[:_TRIAL_IMAGES]
    batches = np.array_split(rows, -(-len(rows) // 16))
    outputs = Outputs.joined(model.run([audit.paths[r] for r in batch]) for batch in batches)
    if audit.labels.ndim > 1:
        truths, given = audit.labels[rows], task_of(model.info).answers(outputs)
        return (
            f"The model is multi-label. On {len(rows)} images, drawn from {len(audit):,}, it gives "
            f"{given[truths == 1].sum()} of the {(truths == 1).sum()} labels that they have, and "
            f"{given[truths == 0].sum()} that they lack."
        )
    right = int((decide(outputs.log_probabilities) == audit.labels[rows]).sum())
    verdict = f"The model is right on {right} of {len(rows)} images, drawn from {len(audit):,}."
    if right / len(rows) < 1 / len(set(audit.labels.tolist())) + 0.1 and right < len(rows):
        verdict += " That is no better than chance: check the class order and the preprocessing."
    return verdict


def _detector_trial(spec: Spec, model: Detector, data: AuditData) -> str:
    settled = settle(spec, model, data, Cache(), trial=True)
    truth = [settled.data.audit.objects[row] for row in settled.rows]
    thresholds, answers = settled.model.info.thresholds.values(), settled.outputs.detections or []
    iou, units = spec.data.iou, settled.data.audit.units[settled.rows]
    matches = zip(match(truth, answers, len(thresholds), iou), thresholds, strict=True)
    each = [Shipped(own, threshold, iou, truth, units) for own, threshold in matches]
    found = np.concatenate([own.found for own in each])
    false = sum((~own.right).sum() for own in each)
    verdict = (
        f"The model is a detector. On {len(truth):,} of the {len(data.audit):,} images, it finds "
        f"{found.sum():,} of {len(found):,} objects. False boxes: {false:,}."
    )
    return "\n".join([verdict, *(f"Check: {w}" for w in (*model.warnings, *settled.warnings))])


def _text(
    folder: Path,
    keys: dict[str, Any],
    guessed: list[str],
    data: Path,
    train: Path | None,
    facts: DataFacts,
    threshold: float | None,
) -> str:
    def show(value: Any) -> str:
        if isinstance(value, Path):
            real = value.parent.resolve() / value.name
            relative = os.path.relpath(real, folder)
            value = from_file_name(real if relative.startswith("../../") else relative)
        # As the item of a list, text is quoted in the way that is safe inside brackets too.
        return to_yaml([value], one_line=True).strip()[1:-1]

    is_detector = facts.task == "detection"
    source = keys.get("weights") or keys.get("file")
    title = from_file_name(source.stem) if source else keys["name"]
    if title.lower() in _NAMELESS and (classes := keys.get("classes") or facts.labels):
        title = f"{'Detector' if is_detector else 'Classifier'} of {listing(classes, 4)}"
    model = []
    for key, value in keys.items():
        if key in guessed:
            model.append(f"  # CHECK: {_GUESSES[key]}")
        if value:
            model.append(f"  {key}: {show(value)}")
    label = show(facts.labels[-1] if facts.labels else "cat")
    rule = [
        "  # The rule that ships. Without it, the largest output wins.",
        f"  # decision: {{positive: {label}, threshold: 0.5}}",
    ]
    if keys.get("task"):
        rule = ["  # Those that ship. Absent: 0.5.", f"  # thresholds: {{{label}: 0.5}}"]
    rule += [
        "  # As in training. ONNX files, exported programs and your own code need it.",
        "  # preprocessing:",
        "  #   {size: 224, resize: 256, interpolation: bilinear,",
        "  #    mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}",
    ]
    if is_detector:
        rule = [
            f"  # The score from which a box ships. By class: {{{label}: 0.4, '*': 0.6}}",
            "  # thresholds: 0.5" if threshold is None else f"  thresholds: {show(threshold)}",
        ]
    attributes = facts.attributes[:_MAX_ATTRIBUTES]
    lines = [
        "# Paths are relative to this file. `auditor check` validates it.",
        "version: 1",
        "",
        "system:  # The report's first page shows these.",
        f"  name: {show(title)}",
        '  # version: "1.0"',
        "  # provider: Example Ltd",
        "  # purpose: What the model is used for",
        "",
        "model:",
        *model,
        *rule,
        "",
        "data:",
        f"  audit: {show(data)}  # Images that the model did not train on.",
        f"  {f'train: {show(train)}' if train else '# train: train'}"
        "  # Gives more examples, and shows any overlap.",
        f"  {f'attributes: {show(attributes)}' if attributes else '# attributes: [site]'}"
        "  # Columns or DICOM tags of groups to compare.",
        f"  {f'unit: {show(facts.unit)}' if facts.unit else '# unit: person_id'}"
        "  # Images that share this value are not independent.",
        *(
            f"  # split: {{column: {show(name)}, audit: test, train: train}}"
            for name in facts.splits
        ),
        "  # provenance: {source: Where the images came from, used_for_tuning: false}",
        "",
        "# Groups that nobody has labelled, described in words.",
        "# probes:",
        "#   lighting: {day: a photo taken by day, night: a photo taken at night}",
        "",
        "# What a class may rightly rely on.",
        "# expected:",
        f"#   {label}: [a thing that belongs in its pictures]",
        "",
        "# Where errors can do harm, `high-risk` adds medical measures and tests of robustness.",
        f"policy: default  # One of {', '.join(built_in_policies())}, or a file of your own.",
    ]
    return "\n".join(lines) + "\n"
