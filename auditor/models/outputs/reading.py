"""Whether a model's numbers are logits or probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_softmax

from auditor.arrays import Floats
from auditor.errors import InputError
from auditor.models.errors import MULTI_LABEL, BadOutputError
from auditor.models.outputs.activation import Activation
from auditor.models.outputs.heads import Head, head_of
from auditor.spec.schema import Spec

SMALLEST_PROBABILITY = 1e-45  # float32 holds nothing between this and zero
_ROUNDING = 0.01  # half precision, eight bits and two decimal places all round more finely
_TIE = 1e-9
_TOTALS = (1, 100, 255)


@dataclass(frozen=True)
class OutputReading:
    """Turns a model's raw outputs into log-probabilities."""

    head: Head
    probabilities: bool
    width: int
    activation: Activation = "unknown"
    total: int = 1
    """What the probabilities add up to."""
    is_assumed: bool = False
    """Nothing shows that these are logits, and another reading would give other answers."""
    unnamed: tuple[int, ...] = ()
    """Outputs that stand for no class, and are passed over."""

    @property
    def named(self) -> list[int]:
        return [output for output in range(self.width) if output not in self.unnamed]

    @property
    def is_paired(self) -> bool:
        """Whether each output stands for two classes."""
        return self.head.is_paired(self.width)

    @property
    def where(self) -> str:
        return self.head.spec.where("model")

    def __call__(self, raw: Floats) -> Floats:
        raw = np.asarray(raw, dtype=np.float64)
        if self.is_paired:
            return self._read(raw[:, self.named])
        scores = self._read(raw)
        if not self.unnamed:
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
        values = raw / self.total
        inside = _inside(values, _ROUNDING)
        # Quantizing can take any share of a softmax's sum, and the rest are still probabilities.
        valid = (
            inside if self.activation == "softmax" or self.is_paired else inside & add_up(values)
        )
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
        if self.is_paired and self.activation != "linear":
            return bool((raw >= -_ROUNDING).all())  # They may be percentages.
        return bool(_inside(raw, _ROUNDING).all())

    def describe(self) -> str:
        kind = self.head.describe(self.width, probabilities=self.probabilities, total=self.total)
        if not self.unnamed:
            return kind
        places = ", ".join(map(str, self.unnamed))
        return f"{kind}; outputs with no name are passed over ({places}, counted from 0)"


def choose_reading(spec: Spec, trial: Floats, activation: Activation) -> OutputReading:
    """Decide how to read a model from its last activation and its trial outputs."""
    head, width, stated = head_of(spec), trial.shape[1], spec.model.outputs
    head.check_activation(activation, width)
    total = 1 if activation in ("sigmoid", "softmax") else None
    if not total and not head.is_paired(width):
        total = _sum_of(trial, activation)
    if total and stated == "logits" and activation != "linear":
        raise InputError(
            f"{spec.where('model', 'outputs')}: the model's outputs are already probabilities. "
            "Remove this key, or set it to `probabilities`."
        )
    probabilities = stated == "probabilities" if stated else total is not None
    # The largest of several outputs is the same under either reading, but a threshold is not.
    harmless = activation == "linear" and width > 1 and head.largest_wins
    is_assumed = not (stated or probabilities or harmless)
    reading = OutputReading(head, probabilities, width, activation, total or 1, is_assumed)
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
    """Whether each row's sum is 1, but for rounding."""
    above_zero, total = values > 0, values.sum(axis=1)
    # Rounded values are multiples of a step, so the step is at most the smallest of them.
    half_step = values.min(axis=1, where=above_zero, initial=_ROUNDING) / 2
    excess = np.maximum(half_step * above_zero.sum(axis=1), _ROUNDING) + 1e-9
    shortfall = np.maximum(half_step * values.shape[1], _ROUNDING) + 1e-9
    return (total > 0) & (total <= 1 + excess) & (total >= 1 - shortfall)


def _inside(values: Floats, slack: float) -> Any:
    return ((values >= -slack) & (values <= 1 + slack)).all(axis=1)


def _sum_of(trial: Floats, activation: Activation) -> int | None:
    """Return what several outputs add up to, if they are probabilities or percentages."""
    for total in _TOTALS[:1] if activation == "linear" else _TOTALS:
        if (_inside(trial / total, 1e-6) & add_up(trial / total)).all():
            return total
    return None
