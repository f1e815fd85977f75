"""Whether a model's numbers are logits or probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_softmax

from auditor.arrays import Floats
from auditor.errors import InputError
from auditor.models.interface import BadOutputError, MultiLabelError
from auditor.models.outputs.last_operation import Ending
from auditor.spec.schema import Spec

SMALLEST_PROBABILITY = 1e-45  # float32 holds nothing between this and zero
_ROUNDING = 0.01  # half precision, eight bits and two decimal places all round more finely
_TIE = 1e-9
_WHOLES = (1, 100, 255)
MULTI_LABEL = (
    "the model is multi-label: it scores each class on its own. Set `model.task: multi-label`."
)


@dataclass(frozen=True)
class OutputReading:
    """Turns a model's raw outputs into log-probabilities."""

    probabilities: bool
    width: int
    where: str
    ending: Ending = "unknown"
    whole: int = 1
    """What the probabilities add up to."""
    is_assumed: bool = False
    """Nothing shows that these are logits, and another reading would give other answers."""
    multi_label: bool = False
    unnamed: tuple[int, ...] = ()
    """Outputs that stand for no class, and are passed over."""

    @property
    def named(self) -> list[int]:
        return [output for output in range(self.width) if output not in self.unnamed]

    @property
    def is_paired(self) -> bool:
        """Whether each output stands for two classes."""
        return self.multi_label or self.width == 1

    def __call__(self, raw: Floats) -> Floats:
        raw = np.asarray(raw, dtype=np.float64)
        scores = self._read(raw[:, self.named] if self.multi_label else raw)
        if self.multi_label or not self.unnamed:
            return scores
        # To take the runner-up would credit the model with an answer that it does not give.
        if (unnamed := np.isin(answers := scores.argmax(axis=1), self.unnamed)).any():
            raise BadOutputError(
                f"{self.where}: output {answers[unnamed][0]} (counted from 0) has no name, and "
                "yet it is the model's answer. Give it a name in `classes`.",
                int(unnamed.argmax()),
            )
        return scores[:, self.named]

    def _read(self, raw: Floats) -> Floats:
        self.require_finite(raw)
        if not self.probabilities:
            return log_of_logits(raw, paired=self.is_paired)
        values = raw / self.whole
        inside = _inside(values, _ROUNDING)
        # Quantizing can take any share of a softmax's sum, and the rest are still probabilities.
        valid = inside if self.ending == "softmax" or self.is_paired else inside & add_up(values)
        if valid.all():
            return log_of_probabilities(values, paired=self.is_paired)
        cause = (
            f"the outputs lie between 0 and 1 but do not add up to 1, so {MULTI_LABEL}"
            if inside.all()
            else "the outputs should be probabilities, but are outside 0 to 1."
        )
        raise BadOutputError(
            f"{self.where}: {cause} If they are logits, set `outputs: logits`.", int(valid.argmin())
        )

    def require_finite(self, values: Floats) -> None:
        if not (finite := np.isfinite(values).all(axis=1)).all():
            raise BadOutputError(
                f"{self.where}: the model gave NaN or infinity, so nothing can be measured. Check "
                "that its training did not diverge, and that the preprocessing is right.",
                int(finite.argmin()),
            )

    def could_be_probabilities(self, raw: Floats) -> bool:
        raw = raw[:, self.named]
        if self.is_paired and self.ending != "linear":
            return bool((raw >= -_ROUNDING).all())  # They may be percentages.
        return bool(_inside(raw, _ROUNDING).all())

    def question(self) -> str:
        """What to ask where an assumed reading is in doubt."""
        if self.multi_label:
            return (
                "the model's outputs are never below 0 on your images, so they could be logits or "
                "probabilities. Add `outputs: probabilities` if they run from 0 to 1, or else "
                "`outputs: logits`."
            )
        if self.width == 1:
            return (
                "the model's one output is never below 0 on your images, so it could be a logit "
                "or a probability, and the two give different answers. Add `outputs: "
                "probabilities` if it is one from 0 to 1, or else `outputs: logits`."
            )
        return (
            "on your images the model's outputs all lie between 0 and 1 and do not add up to 1. "
            f"If they are logits, add `outputs: logits`. If not, {MULTI_LABEL}"
        )

    def describe(self) -> str:
        if not self.unnamed:
            return self._kind()
        places = ", ".join(map(str, self.unnamed))
        return f"{self._kind()}; outputs with no name are passed over ({places}, counted from 0)"

    def _kind(self) -> str:
        if self.multi_label:
            return f"a {'probability' if self.probabilities else 'logit'} for each label"
        if self.width == 1:
            return f"one {'probability' if self.probabilities else 'logit'}, for the second class"
        if self.whole != 1:
            return f"probabilities, from 0 to {self.whole}"
        return "probabilities" if self.probabilities else "logits, read through a softmax"


def choose_reading(spec: Spec, trial: Floats, ending: Ending) -> OutputReading:
    """Decide how to read a model from its ending and its outputs for the trial pictures."""
    width, stated, where = trial.shape[1], spec.model.outputs, spec.where("model")
    multi = spec.model.is_multi_label
    if ending == "sigmoid" and width > 1 and not multi:
        raise MultiLabelError(f"{where}: {MULTI_LABEL}")
    if ending == "softmax" and multi:
        raise InputError(
            f"{spec.where('model', 'task')}: the model ends in a softmax, so it gives one class "
            "for each image. Remove this key."
        )
    whole = 1 if ending in ("sigmoid", "softmax") else None if multi else _sum_of(trial, ending)
    if whole and stated == "logits" and ending != "linear":
        raise InputError(
            f"{spec.where('model', 'outputs')}: the model's outputs are already probabilities. "
            "Remove this key, or set it to `probabilities`."
        )
    probabilities = stated == "probabilities" if stated else whole is not None
    # The largest of several outputs is the same under either reading, but a threshold is not.
    harmless = ending == "linear" and width > 1 and spec.model.decision is None and not multi
    is_assumed = not (stated or probabilities or harmless)
    reading = OutputReading(probabilities, width, where, ending, whole or 1, is_assumed, multi)
    reading(trial)
    return reading


def log_of_logits(values: Floats, *, paired: bool) -> Floats:
    """With `paired`, each output gives two columns: against, then for.

    A lone score of one half then counts for its class, wherever the spec lists that class.
    """
    logits = np.dstack([-values / 2 - _TIE * (values == 0), values / 2]) if paired else values
    return np.asarray(log_softmax(logits, axis=-1)).reshape(len(values), -1)


def log_of_probabilities(values: Floats, *, paired: bool = False) -> Floats:
    if paired:
        values = np.dstack([1 - values - _TIE * (values == 0.5), values]).reshape(len(values), -1)
    # Dividing by a sum that is off only by rounding would push 0.4 below a threshold of 0.4.
    return np.log(np.clip(values, SMALLEST_PROBABILITY, 1))


def add_up(values: Floats) -> Any:
    """Whether each row's sum is 1, but for rounding. One value stands for two, so it always is."""
    if values.shape[1] == 1:
        return np.ones(len(values), dtype=bool)
    above_zero, total = values > 0, values.sum(axis=1)
    # Rounded values are multiples of a step, so the step is at most the smallest of them.
    half_step = values.min(axis=1, where=above_zero, initial=_ROUNDING) / 2
    excess = np.maximum(half_step * above_zero.sum(axis=1), _ROUNDING) + 1e-9
    shortfall = np.maximum(half_step * values.shape[1], _ROUNDING) + 1e-9
    return (total > 0) & (total <= 1 + excess) & (total >= 1 - shortfall)


def _inside(values: Floats, slack: float) -> Any:
    return ((values >= -slack) & (values <= 1 + slack)).all(axis=1)


def _sum_of(trial: Floats, ending: Ending) -> int | None:
    """Return what several outputs add up to, if they are probabilities or percentages."""
    if trial.shape[1] > 1:
        for whole in _WHOLES[:1] if ending == "linear" else _WHOLES:
            if (_inside(trial / whole, 1e-6) & add_up(trial / whole)).all():
                return whole
    return None
