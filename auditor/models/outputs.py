"""What a model's numbers mean: which class each is, and whether it is a logit."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
from scipy.special import log_softmax

from auditor.arrays import Floats
from auditor.errors import AuditorError, InputError
from auditor.models.interface import BadOutputError
from auditor.record.digests import digest_bytes
from auditor.record.subject import ModelInfo
from auditor.runtime.batches import is_out_of_memory
from auditor.spec.schema import Spec
from auditor.version import __version__

SMALLEST_PROBABILITY = 1e-45  # float32 holds nothing between this and zero
SUM_TOLERANCE = 0.01  # half precision rounds this coarsely
MULTI_LABEL = (
    "the model is multi-label: it scores each class on its own, and the audit needs one class for "
    "each image. Audit one label at a time, as a model with that one output and two classes."
)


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


@dataclass(frozen=True)
class Reading:
    """Turns a model's raw outputs into log-probabilities."""

    probabilities: bool
    width: int
    where: str

    def __call__(self, raw: Floats) -> Floats:
        raw = np.asarray(raw, dtype=np.float64)
        self.require_finite(raw)
        if not self.probabilities:
            logits = np.hstack([-raw / 2, raw / 2]) if self.width == 1 else raw
            return np.asarray(log_softmax(logits, axis=1))
        if not (valid := are_probabilities(raw)).all():
            raise BadOutputError(
                f"{self.where}: the outputs should be probabilities, but are outside 0 to 1 or do "
                "not add up to 1. If they are logits, set `outputs: logits`. A multi-label model "
                "cannot be audited: each image needs one class.",
                int(valid.argmin()),
            )
        return log_of_probabilities(raw)

    def require_finite(self, values: Floats) -> None:
        if not (finite := np.isfinite(values).all(axis=1)).all():
            raise BadOutputError(
                f"{self.where}: the model gave NaN or infinity, so nothing can be measured. Check "
                "that its training did not diverge, and that the preprocessing is right.",
                int(finite.argmin()),
            )

    def describe(self) -> str:
        if self.width == 1:
            return f"one {'probability' if self.probabilities else 'logit'}, for the second class"
        return "probabilities" if self.probabilities else "logits, read through a softmax"


def log_of_probabilities(values: Floats) -> Floats:
    full = np.hstack([1 - values, values]) if values.shape[1] == 1 else values
    # Dividing by a sum that is off only by rounding would push 0.4 below a threshold of 0.4.
    return np.log(np.clip(full, SMALLEST_PROBABILITY, 1))


def are_probabilities(raw: Floats) -> Any:
    inside = ((raw >= 0) & (raw <= 1 + 1e-6)).all(axis=1)
    return inside if raw.shape[1] == 1 else inside & (abs(raw.sum(axis=1) - 1) <= SUM_TOLERANCE)


def choose_reading(spec: Spec, trial: Floats, *, ends_in_sigmoid: bool) -> Reading:
    """Decide how to read a model from its outputs for the trial pictures."""
    width, stated, where = trial.shape[1], spec.model.outputs, spec.where("model")
    if ends_in_sigmoid and width > 1:
        raise InputError(f"{where}: {MULTI_LABEL}")
    found = ends_in_sigmoid or (width > 1 and bool(are_probabilities(trial).all()))
    if found and stated == "logits":
        raise InputError(
            f"{spec.where('model', 'outputs')}: the model's outputs are already probabilities. "
            "Remove this key, or set it to `probabilities`."
        )
    reading = Reading(found or stated == "probabilities", width, where)
    reading(trial)
    return reading


def pick_output(spec: Spec, result: Any) -> Any:
    """Return the class scores from whatever a model returns."""
    name = spec.model.output_name
    if hasattr(result, "_asdict"):
        result = result._asdict()
    if isinstance(result, list | tuple):
        result = {str(position): item for position, item in enumerate(result)}
    if not isinstance(result, Mapping):
        return result
    if name is None and len(result) == 1:
        return next(iter(result.values()))
    if (name or "logits") not in result:
        raise InputError(
            f"{spec.where('model', 'output_name')}: the model's outputs are {listed(list(result))}."
            " Set `output_name` to the one that holds the class scores."
        )
    return result[name or "logits"]


def as_rows(spec: Spec, scores: Any, count: int) -> Any:
    """Return an array or a tensor as images by outputs."""
    shape = tuple(getattr(scores, "shape", ()))
    one_number = count == 1 and hasattr(scores, "shape") and not shape
    if not one_number and (shape[:1] != (count,) or sum(side > 1 for side in shape[1:]) > 1):
        raise InputError(
            f"{spec.where('model')}: for {count} images the model returned "
            f"{f'the shape {shape}' if shape else type(scores).__name__}, not a row of class "
            "scores for each. Only image classifiers can be audited."
        )
    if "float" not in str(scores.dtype):
        raise InputError(
            f"{spec.where('model')}: the model returned {scores.dtype} values. "
            "It must return a score for each class, not the chosen class."
        )
    return scores.reshape(count, -1)


def class_names(spec: Spec, own: Sequence[str] | None, width: int) -> list[str]:
    """Return distinct names in output order, and check the decision rule against them."""
    where, count = spec.where("model", "classes"), max(width, 2)
    own = list(own) if own is not None and len(own) == count else None
    names = spec.model.classes if spec.model.classes is not None else own
    if names is None:
        raise InputError(
            f"{where}: the model does not name its classes. List all {count} in output order, "
            "as in `classes: [cat, dog]`."
        )
    if len(names) != count:
        raise InputError(
            f"{where}: {len(names)} classes are listed, but the model has {width} "
            f"output{'s' * (width > 1)}. List {count} names in output order"
            + ("." if spec.model.weights or spec.model.file else ", or give your own `weights`.")
        )
    if own and names != own and sorted(names) == sorted(own):
        raise InputError(
            f"{where}: the model's own order is {listed(own)}, and this list has another. "
            "Remove `classes`, or correct whichever is wrong."
        )
    return distinct_names(spec, names)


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


def identify(
    spec: Spec, origin: Origin, reading: Reading, preprocessing: Mapping[str, str]
) -> tuple[ModelInfo, str | None]:
    """Return the record's description of the model, and the key under which to cache outputs."""
    model = spec.model
    steps = {**preprocessing, "outputs": reading.describe()}
    info = ModelInfo(
        kind=model.kind,
        name=model.name,
        revision=origin.revision,
        weights_digest=origin.digest,
        classes=class_names(spec, origin.classes, reading.width),
        preprocessing=steps,
        decision=model.decision,
    )
    if not origin.libraries:
        return info, None
    settings = model.model_dump(mode="json", exclude={"weights", "file", "classes", "decision"})
    versions = [__version__, *(_version(name) for name in ("pillow", *origin.libraries))]
    key = json.dumps([origin.digest, origin.config, settings, steps, versions], sort_keys=True)
    return info, digest_bytes(key.encode())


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
