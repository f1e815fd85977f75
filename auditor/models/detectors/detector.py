"""What every detector has: its classes, the scores from which boxes ship, and its outputs."""

import copy
from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from auditor.arrays import Floats
from auditor.data.boxes.types import Detections
from auditor.errors import InputError
from auditor.models.detectors.rows import OUTPUT, SCORE
from auditor.models.interface import AuditedModel, Outputs
from auditor.models.outputs.identity import Origin, distinct_names, fingerprint_of, is_reordered
from auditor.models.outputs.reading import SMALLEST_PROBABILITY
from auditor.record.subject import ModelInfo
from auditor.spec.crosscheck import NO_THRESHOLD
from auditor.spec.model import EVERY_CLASS, BoxFormat
from auditor.spec.schema import Spec
from auditor.spec.text import bare_list, did_you_mean, loose, quoted

_NO_CLASS = {"", "n/a", "background", "__background__", "no object"}


class Detector(AuditedModel):
    why_no_gradients = (
        "Grad-CAM and TCAV are methods that explain one answer for a whole image. They do not "
        "apply to a detector, which answers with boxes."
    )
    box_format: BoxFormat | None = None
    """How its boxes were read, where the user says that."""

    def __init__(
        self,
        spec: Spec,
        origin: Origin,
        names: Sequence[str],
        steps: Mapping[str, str],
        recorded_threshold: float | None = None,
    ) -> None:
        """`names` has one for each output. Those that stand for no class are passed over."""
        self.spec = spec
        named = [output for output, name in enumerate(names) if is_class(name)]
        if not named:
            raise InputError(f"{spec.where('model', 'classes')}: name at least one class.")
        classes = distinct_names(spec, [names[output] for output in named])
        self._positions = np.full(len(names), -1)
        self._positions[named] = range(len(named))
        self.info = ModelInfo(
            kind=spec.model.kind,
            name=spec.model.name,
            revision=origin.revision,
            weights_digest=origin.digest,
            classes=classes,
            preprocessing=dict(steps),
            decision=None,
            task="detection",
            thresholds=_thresholds(spec, classes, recorded_threshold),
        )
        self.fingerprint = fingerprint_of(spec, origin, steps)

    @abstractmethod
    def find(self, paths: Sequence[Path]) -> list[Floats]:
        """Return each file's `box_rows`, of every output and however low their scores."""

    def run(self, paths: Sequence[Path]) -> Outputs:
        return self.outputs(self.find(paths))

    def outputs(self, found: Iterable[Floats]) -> Outputs:
        detections = [*map(self._detections, found)]
        best = np.full((len(detections), len(self.info.classes)), SMALLEST_PROBABILITY)
        for row, own in zip(best, detections, strict=True):
            np.maximum.at(row, own.classes, own.scores)
        return Outputs(np.log(best), None, detections)

    def without(self, classes: Collection[str]) -> Self:
        """The same model, with these classes' boxes passed over."""
        twin, is_kept = copy.copy(self), np.isin(self.info.classes, [*classes], invert=True)
        thresholds = {name: at for name, at in self.info.thresholds.items() if name not in classes}
        twin.info = self.info.model_copy(
            update={"classes": [*thresholds], "thresholds": thresholds}
        )
        twin._positions = np.append(np.where(is_kept, is_kept.cumsum() - 1, -1), -1)[
            self._positions
        ]
        return twin

    def _detections(self, rows: Floats) -> Detections:
        outputs = rows[:, OUTPUT].astype(np.int64)
        if len(unknown := outputs[(outputs < 0) | (outputs >= len(self._positions))]):
            raise InputError(
                f"{self.spec.where('model', 'classes')}: the model gives a box of class "
                f"{unknown[0]}, and only the classes 0 to {len(self._positions) - 1} have names. "
                "List a name for each number from 0, with '' for a number that is no class."
            )
        classes = self._positions[outputs]
        rows = rows[classes >= 0]
        return Detections(rows[:, :SCORE], classes[classes >= 0], rows[:, SCORE])


def names_of(spec: Spec, own: Sequence[str]) -> list[str]:
    """The spec may rename the model's own classes, or pass over some with an empty name."""
    names, where = spec.model.classes or list(own), spec.where("model", "classes")
    if len(names) != len(own):
        raise InputError(
            f"{where}: {len(names)} classes are listed, but the model has {len(own)} outputs: "
            f"{bare_list(own)}. List a name for each, with '' for one that is no class."
        )
    if is_reordered(names, own):
        raise InputError(
            f"{where}: the model's own order is {bare_list(own)}, and this list has another. "
            "Remove `classes`, or correct whichever is wrong."
        )
    return names


def is_class(name: str) -> bool:
    return loose(name) not in _NO_CLASS


def _thresholds(spec: Spec, classes: list[str], recorded: float | None) -> dict[str, float]:
    stated, where = spec.model.thresholds, spec.where("model", "thresholds")
    for name in (name for name in stated if name not in (*classes, EVERY_CLASS)):
        raise InputError(
            f"{where}: the model has no class {quoted(name)}.{did_you_mean(name, classes)} "
            f"Its classes are {bare_list(classes)}."
        )
    usual = stated.get(EVERY_CLASS, recorded)
    if usual is not None:
        return {name: stated.get(name, usual) for name in classes}
    if not stated:
        raise InputError(f"{where}: {NO_THRESHOLD}")
    if missing := [name for name in classes if name not in stated]:
        raise InputError(
            f"{where}: there is none for {bare_list(missing)}. Give each class the score from "
            f"which its boxes ship, or add `'{EVERY_CLASS}': 0.5` for all the others."
        )
    return {name: stated[name] for name in classes}
