"""Which of a model's numbers are the class scores, and which class each is."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

from auditor.errors import AuditorError, InputError
from auditor.models.checkpoints.recorded import NOTHING, Recorded
from auditor.models.checkpoints.unsupported import DETECTOR, has_boxes
from auditor.models.interface import MultiLabelError
from auditor.models.outputs.ordinal import ordinal_advice
from auditor.models.outputs.reading import MULTI_LABEL, OutputReading
from auditor.record.digests import digest_bytes
from auditor.record.subject import ModelInfo
from auditor.runtime.batches import is_out_of_memory
from auditor.spec.schema import Spec
from auditor.spec.text import did_you_mean, loose, quoted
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


def pick_output(spec: Spec, result: Any) -> Any:
    """Return the class scores from whatever a model returns."""
    name = spec.model.output_name
    if hasattr(result, "_asdict"):
        result = result._asdict()
    if isinstance(result, list | tuple):
        if result and all(isinstance(item, Mapping) and has_boxes(item) for item in result):
            raise InputError(f"{spec.where('model')}: the model is {DETECTOR}")
        result = {str(position): item for position, item in enumerate(result)}
    if not isinstance(result, Mapping):
        return result
    # A classifier may give a box too, but not a score for each box.
    if has_boxes(result) and any("score" in str(key).lower() for key in result) and len(result) > 2:
        raise InputError(f"{spec.where('model')}: the model is {DETECTOR}")
    if name is None and len(result) == 1:
        return next(iter(result.values()))
    if (name or "logits") not in result:
        raise InputError(
            f"{spec.where('model', 'output_name')}: the model's outputs are {listed(list(result))}."
            " Set `output_name` to the one that holds the class scores."
            + (f" If none does, the model is {DETECTOR}" if has_boxes(result) else "")
        )
    return result[name or "logits"]


def refuse_grid(spec: Spec, shape: Sequence[object]) -> None:
    """`shape` is that of the scores. A side that is not a number is free."""
    if sum(isinstance(side, int) and side > 1 for side in shape[1:]) > 1:
        raise InputError(
            f"{spec.where('model')}: the model's output has the shape {list(shape)}, not a row of "
            "class scores for each image. Only image classifiers can be audited. This may be a "
            f"backbone with no classifier, or {DETECTOR}"
        )


def as_rows(spec: Spec, scores: Any, count: int) -> Any:
    """Return an array or a tensor as images by outputs."""
    refuse_grid(spec, shape := tuple(getattr(scores, "shape", ())))
    squeezed = count == 1 and hasattr(scores, "shape") and len(shape) <= 1
    if not squeezed and shape[:1] != (count,):
        raise InputError(
            f"{spec.where('model')}: for {count} images the model returned "
            f"{f'the shape {shape}' if shape else type(scores).__name__}, not a row of class "
            "scores for each. Only image classifiers can be audited."
        )
    if "float" not in str(scores.dtype):
        raise InputError(
            f"{spec.where('model')}: the model returned {scores.dtype} values. "
            + (
                "It must return a score for each class as a float, not the chosen class."
                if math.prod(shape) == count
                else "Quantized scores need their scale, so have it return them as floats."
            )
        )
    return scores.reshape(count, -1)


def class_names(spec: Spec, own: Sequence[str] | None, width: int) -> list[str]:
    """Return distinct names in output order, and check the decision rule against them."""
    return distinct_names(spec, _output_names(spec, own, width))


def without_unnamed(spec: Spec, origin: Origin, reading: OutputReading) -> OutputReading:
    """Return the reading that passes over each output whose name is empty."""
    if origin.recorded.multi_label and not spec.model.is_multi_label and reading.width > 1:
        raise MultiLabelError(f"{spec.where('model')}: its file records that {MULTI_LABEL}")
    own = origin.recorded.classes or origin.classes
    names = _output_names(spec, own, reading.width, probabilities=reading.probabilities)
    unnamed = tuple(output for output, name in enumerate(names) if not name.strip())
    if len(names) - len(unnamed) < (1 if reading.multi_label else 2):
        raise InputError(f"{spec.where('model', 'classes')}: give each class a name of its own.")
    return replace(reading, unnamed=unnamed)


def _output_names(
    spec: Spec, own: Sequence[str] | None, width: int, *, probabilities: bool = False
) -> list[str]:
    where = spec.where("model", "classes")
    count = width if spec.model.is_multi_label else max(width, 2)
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
    if own and _is_reordered(names, own):
        raise InputError(
            f"{where}: the model's own order is {listed(own)}, and this list has another. "
            "Remove `classes`, or correct whichever is wrong."
        )
    return names


def _is_reordered(names: Sequence[str], own: Sequence[str]) -> bool:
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
            f"one of the model's classes. Use one of {listed(same or classes)}."
        )
    return classes


def decision_rule(spec: Spec, classes: list[str], usual: float = 0.5) -> dict[str, Any]:
    """Return the fields of `ModelInfo` that say how scores become answers.

    `usual` is the threshold of each label for which the spec states none.
    """
    model, where = spec.model, spec.where("model", "thresholds")
    if not model.is_multi_label:
        if model.thresholds:
            raise InputError(
                f"{where}: these are for a model that scores each class on its own. Set "
                "`model.task: multi-label`, or state one threshold under `model.decision`."
            )
        return {"decision": model.decision}
    if model.decision:
        raise InputError(
            f"{spec.where('model', 'decision')}: a multi-label model has a threshold for each "
            "label. State them as `thresholds: {LABEL: 0.4}`, and remove this key."
        )
    for name in (name for name in model.thresholds if name not in classes):
        raise InputError(
            f"{where}: the model has no label {quoted(name)}.{did_you_mean(name, classes)} Its "
            f"labels are {listed(classes)}."
        )
    thresholds = {name: model.thresholds.get(name, usual) for name in classes}
    return {"decision": None, "task": model.task, "thresholds": thresholds}


def identify(
    spec: Spec, origin: Origin, reading: OutputReading, preprocessing: Mapping[str, str]
) -> tuple[ModelInfo, str | None]:
    """Return the record's description of the model, and the key under which to cache outputs."""
    model, recorded = spec.model, origin.recorded
    steps = {**preprocessing, "outputs": reading.describe()}
    names = _output_names(spec, recorded.classes or origin.classes, reading.width)
    classes = distinct_names(spec, [name for name in names if name.strip()])
    rule = decision_rule(spec, classes, recorded.label_threshold)
    _require_stated_thresholds(spec, recorded, reading, names, classes)
    info = ModelInfo(
        kind=model.kind,
        name=model.name,
        revision=origin.revision,
        weights_digest=origin.digest,
        classes=classes,
        preprocessing=steps,
        **rule,
    )
    if not origin.libraries:
        return info, None
    aside = {"weights", "file", "classes", "task", "decision", "thresholds"}
    settings = model.model_dump(mode="json", exclude=aside)
    versions = [__version__, *(_version(name) for name in ("pillow", *origin.libraries))]
    key = json.dumps([origin.digest, origin.config, settings, steps, versions], sort_keys=True)
    return info, digest_bytes(key.encode())


def _require_stated_thresholds(
    spec: Spec, recorded: Recorded, reading: OutputReading, names: list[str], classes: list[str]
) -> None:
    """An unknown trainer's threshold may not be the one that ships, so the spec must say."""
    model, found = spec.model, recorded.thresholds_for(names[-reading.width :])
    if not found:
        return
    if model.is_multi_label:
        theirs = dict(zip(classes, (found[output] for output in reading.named), strict=True))
        if all(at == recorded.label_threshold or k in model.thresholds for k, at in theirs.items()):
            return
        line = json.dumps(theirs | model.thresholds, ensure_ascii=False)
        raise InputError(
            f"{spec.where('model', 'thresholds')}: the model's file records a threshold of "
            f"{listed([f'{at:g}' for at in dict.fromkeys(theirs.values())])}. State those that "
            f"ship, for each label, as in `thresholds: {line}`."
        )
    if reading.width > 1 and not isinstance(recorded.threshold, float) and not model.task:
        raise InputError(
            f"{spec.where('model', 'task')}: the model's file records a threshold for each "
            "output. Set `task: multi-label` if it scores each class on its own, or else "
            "`task: single-label`."
        )
    if reading.width <= 2 and not model.decision:
        raise InputError(
            f"{spec.where('model', 'decision')}: the model's file records a threshold of "
            f"{found[-1]:g}. State the rule that ships, as `decision: {{positive: CLASS, "
            f"threshold: {found[-1]:g}}}`, or with 0.5 if the larger score wins."
        )


def _version(library: str) -> str:
    return library if "==" in library else version(library)


@contextmanager
def blamed_on_input(where: str, what: str, fix: str) -> Iterator[None]:
    """Report a failure in the user's model, or in the library that reads it, as bad input."""
    try:
        yield
    except (AuditorError, MemoryError):
        raise
    except Exception as error:
        if is_out_of_memory(error):  # A smaller batch may yet fit.
            raise
        cause = " ".join(str(error).split())[:400]
        raise InputError(f"{where}: {what} ({type(error).__name__}: {cause}). {fix}") from error


def listed(items: Sequence[object], most: int = 12) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more
