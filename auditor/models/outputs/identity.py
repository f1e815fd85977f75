"""Which model this is: its classes, its entry in the record, and its key in the cache."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version

from auditor.errors import InputError
from auditor.models.checkpoints.recorded import NOTHING, Recorded
from auditor.models.errors import ordinal_advice
from auditor.models.outputs.heads import head_of
from auditor.models.outputs.reading import OutputReading
from auditor.record.digests import digest_bytes
from auditor.record.subject import ModelInfo
from auditor.spec.schema import Spec
from auditor.spec.text import bare_list, loose
from auditor.version import __version__


@dataclass(frozen=True)
class Origin:
    """What a loader knows about the weights."""

    digest: str
    revision: str | None = None
    classes: Sequence[str] | None = None
    """The model's own names."""
    libraries: Sequence[str] = ()
    """What computes the outputs. Empty where that is the user's code, which we cannot pin down."""
    config: str = ""
    """Anything else that changes the outputs."""
    recorded: Recorded = NOTHING
    """What the file says of itself, which counts for more than what its library says."""


def output_names(
    spec: Spec, own: Sequence[str] | None, width: int, *, probabilities: bool = False
) -> list[str]:
    where = spec.where("model", "classes")
    count = max(width, head_of(spec).fewest_classes)
    own = list(own) if own is not None and len(own) == count else None
    names = spec.model.classes if spec.model.classes is not None else own
    if names is None:
        raise InputError(
            f"{where}: the model does not name its classes. List all {count} in output order, "
            "as in `classes: [cat, dog]`."
        )
    if len(names) != count:
        is_one_short = 1 < width == len(names) - 1
        raise InputError(
            f"{where}: {len(names)} classes are listed, but the model has {width} "
            f"output{'s' * (width > 1)}. List {count} names in output order"
            + ("." if spec.model.weights or spec.model.file else ", or give your own `weights`.")
            + " For one label, set `model.task: multi-label`." * (len(names) == width == 1)
            + (ordinal_advice(spec, probabilities=probabilities) if is_one_short else "")
        )
    if own and is_reordered(names, own):
        raise InputError(
            f"{where}: the model's own order is {bare_list(own)}, and this list has another. "
            "Remove `classes`, or correct whichever is wrong."
        )
    return names


def is_reordered(names: Sequence[str], own: Sequence[str]) -> bool:
    """Classes may be given other names, but the model's own names must keep their places."""
    if list(names) != list(own) and sorted(names) == sorted(own):
        return True
    given, known = list(map(loose, names)), list(map(loose, own))
    kept = {name for name, theirs in zip(given, known, strict=True) if name == theirs}
    moved = (set(given) & set(known)) - kept - {""}
    # Among a thousand names, one that is shortened can happen to spell another.
    return len(moved) > 1 or len(moved) > len(kept)


def distinct_names(spec: Spec, names: Sequence[str]) -> list[str]:
    times = Counter(names)
    classes = [name if times[name] == 1 else f"{name} (output {i})" for i, name in enumerate(names)]
    if not all(name.strip() for name in names) or len(set(classes)) < len(classes):
        raise InputError(f"{spec.where('model', 'classes')}: give each class a name of its own.")
    if (decision := spec.model.decision) and decision.positive not in classes:
        same = [c for c, name in zip(classes, names, strict=True) if name == decision.positive]
        raise InputError(
            f"{spec.where('model', 'decision', 'positive')}: {decision.positive!r} is not exactly "
            f"one of the model's classes. Use one of {bare_list(same or classes)}."
        )
    return classes


def identify(
    spec: Spec, origin: Origin, reading: OutputReading, preprocessing: Mapping[str, str]
) -> tuple[OutputReading, ModelInfo, str | None]:
    """Return the reading that passes over each output whose name is empty, the record's
    description of the model, and the key under which to cache outputs."""
    model, recorded = spec.model, origin.recorded
    if recorded.multi_label and reading.width > 1:
        reading.head.allow_independent_scores("its file records that ")
    own = recorded.classes or origin.classes
    names = output_names(spec, own, reading.width, probabilities=reading.probabilities)
    unnamed = tuple(output for output, name in enumerate(names) if not name.strip())
    if len(names) - len(unnamed) < reading.head.fewest_classes:
        raise InputError(f"{spec.where('model', 'classes')}: give each class a name of its own.")
    reading = replace(reading, unnamed=unnamed)
    steps = {**preprocessing, "outputs": reading.describe()}
    classes = distinct_names(spec, [name for name in names if name.strip()])
    rule = reading.head.decision_rule(classes, recorded.label_threshold)
    if found := recorded.thresholds_for(names[-reading.width :]):
        outputs = dict(zip(classes, reading.named, strict=False))
        reading.head.require_stated_thresholds(recorded, found, outputs)
    info = ModelInfo(
        kind=model.kind,
        name=model.name,
        revision=origin.revision,
        weights_digest=origin.digest,
        classes=classes,
        preprocessing=steps,
        **rule,
    )
    return reading, info, fingerprint_of(spec, origin, steps)


def fingerprint_of(spec: Spec, origin: Origin, steps: Mapping[str, str]) -> str | None:
    if not origin.libraries:
        return None
    aside = {"weights", "file", "classes", "task", "decision", "thresholds", "boxes"}
    settings = spec.model.model_dump(mode="json", exclude=aside)
    versions = [__version__, *(_version(name) for name in ("pillow", *origin.libraries))]
    key = json.dumps([origin.digest, origin.config, settings, steps, versions], sort_keys=True)
    return digest_bytes(key.encode())


def _version(library: str) -> str:
    return library if "==" in library else version(library)
