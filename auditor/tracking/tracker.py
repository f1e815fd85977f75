"""Finds, while a model trains, the step at which it leans most on a bias (SaMyNa, section 3.1)."""

import operator
import os
import warnings
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, get_args

import torch
from torch import Tensor, nn

from auditor.errors import InputError
from auditor.record import tracker_folder as layout
from auditor.record.checkpoints import MarginHistory, MarginStep
from auditor.spec.model import TStarRule
from auditor.tracking import files, ranks
from auditor.tracking.t_star import choose_t_star
from auditor.tracking.window import Ids, Totals, Window


class BiasTracker:
    """Keeps in `folder` the weights and outputs at t*, where the model is most confidently wrong.

    Call `update` with each training batch and `step` after each epoch. In a distributed run,
    call both on every rank. A spec then names the folder as `model.checkpoints`.

    `rule="guarded"` discounts steps with only a few misclassified images, and `rule="paper"`
    is equation 2 as published. `resume=True` continues the run that the folder holds.
    """

    def __init__(
        self,
        model: nn.Module,
        folder: str | os.PathLike[str],
        *,
        rule: TStarRule = "guarded",
        resume: bool = False,
    ) -> None:
        if not isinstance(model, nn.Module):
            raise InputError(f"BiasTracker takes a torch.nn.Module, not {type(model).__name__}.")
        if rule not in get_args(TStarRule):
            raise InputError(f"BiasTracker: the rule is 'guarded' or 'paper', not {rule!r}.")
        self._model, self._folder = model, Path(folder).absolute()
        self._history = _opened(self._folder, rule, resume)
        self._resumed_at = max((step.step for step in self._history.steps), default=-1)
        self._window = Window(self._folder)

    @property
    def t_star(self) -> int | None:
        """The chosen step's number. None until a step has a misclassified image."""
        return self._history.t_star

    @property
    def history(self) -> list[MarginStep]:
        """Each step, with `step`, `n`, `misclassified`, `margin` and `fixed_weights`."""
        return list(self._history.steps)

    @property
    def weights(self) -> Path | None:
        """The safetensors file of the weights at t*. It moves when t* does."""
        if self.t_star is None:
            return None
        return layout.step_folder(self._folder, self.t_star) / layout.WEIGHTS

    def update(self, logits: Tensor, labels: Tensor, ids: Ids | None = None) -> None:
        """Take one batch's outputs. `ids` are the images' paths or indices, kept beside them."""
        self._window.add(logits, labels, ids)

    def step(
        self, number: int | None = None, *, batches: Iterable[Any] | None = None
    ) -> MarginStep:
        """Close a step, keep its weights and outputs if it is the new t*, and return its figures.

        `number` names the step, such as the epoch; without it, steps count from 1. With
        `batches`, the outputs come from one pass over them in evaluation mode, in place of those
        given to `update`. A batch is `(inputs, labels)` or `(inputs, labels, ids)`, or a mapping
        of the model's arguments with `labels`.
        """
        # Only the first rank is sure to see the folder.
        self._history, self._resumed_at = ranks.from_first((self._history, self._resumed_at))
        number = self._next_number(number)
        window, self._window = self._window, Window(self._folder)
        if number <= self._resumed_at:
            # Training went back to an older checkpoint. What was recorded the first time stands.
            window.close()
            return next(step for step in self._history.steps if step.step >= number)
        if batches is not None:
            window.close()
            window = Window(self._folder)
        with closing(window):
            if batches is not None:
                _run_fixed(files.network_of(self._model), batches, window)
            window.flush()
            return self._record(number, window, fixed_weights=batches is not None)

    def _next_number(self, given: int | None) -> int:
        numbers = [step.step for step in self._history.steps]
        if given is None:
            return numbers[-1] + 1 if numbers else 1
        try:
            number = operator.index(given)
        except TypeError:
            number = -1
        if number < 0:
            raise InputError(
                f"BiasTracker: a step's number is a whole number from 0 up, not {given!r:.60}. "
                "Give batches by name: `step(batches=loader)`."
            )
        if numbers and self._resumed_at < number <= numbers[-1]:
            raise InputError(
                f"BiasTracker: step {number} cannot follow step {numbers[-1]}. Numbers must rise."
            )
        return number

    def _record(self, number: int, window: Window, *, fixed_weights: bool) -> MarginStep:
        totals = ranks.from_all(window.totals)
        step = _figures(number, totals, fixed_weights)
        history = self._followed_by(step)
        if history.t_star == number:
            state = files.state_of(self._model)
            if ranks.from_first(files.holds_nan(state)):
                step = step.model_copy(update={"margin": None})
                history = self._followed_by(step)
        try:
            if history.t_star == number:
                chunks = ranks.streamed_to_first(window.chunks(), [part.chunks for part in totals])
                if ranks.is_first():
                    files.write_step(
                        layout.step_folder(self._folder, number), state, chunks, step.n
                    )
                for _ in chunks:
                    pass
            if ranks.is_first():
                layout.write_history(self._folder, history)
                files.remove_other_steps(self._folder, keep=history.t_star)
        except files.WRITE_ERRORS as error:
            raise InputError(
                f"BiasTracker: step {number} was not written to {self._folder} ({error}). "
                "Free some space on its disk. Earlier steps are kept."
            ) from error
        ranks.from_all(None)  # No rank goes on before the files are there.
        self._history = history
        return step

    def _followed_by(self, step: MarginStep) -> MarginHistory:
        return choose_t_star([*self._history.steps, step], self._history.rule)


def _opened(folder: Path, rule: TStarRule, resume: bool) -> MarginHistory:
    """Return the folder's history. A new folder gets an empty one, which marks it as ours."""
    if layout.is_tracker_folder(folder) and (history := layout.read_history(folder)).steps:
        if not resume:
            raise InputError(
                f"{folder} holds a tracked run. Pass `resume=True` to continue it, or name a new "
                "folder."
            )
        if history.rule != rule:
            raise InputError(
                f"{folder} was tracked with `rule={history.rule!r}`. Keep that rule, or name a new "
                "folder."
            )
        return history
    history = choose_t_star([], rule)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.glob("step-*")) and not layout.is_tracker_folder(folder):
            raise InputError(
                f"{folder} holds files named step-*, which a tracker would replace. "
                "Name a new folder."
            )
        if ranks.is_first():
            layout.write_history(folder, history)
    except OSError as error:
        raise InputError(
            f"BiasTracker cannot write to {folder} ({error.strerror}). Name another folder."
        ) from error
    return history


def _figures(number: int, totals: list[Totals], fixed_weights: bool) -> MarginStep:
    n, wrong = sum(part.n for part in totals), sum(part.misclassified for part in totals)
    not_finite = sum(part.not_finite for part in totals)
    if not n + not_finite:
        raise InputError(
            f"BiasTracker: step {number} has no labelled image. Call `update(logits, labels)` "
            "with each batch, or `step(batches=loader)`."
        )
    if n > 1 and n == sum(part.like_probabilities for part in totals):
        warnings.warn(
            "BiasTracker was given what look like probabilities, and reads them as logits, which "
            "makes the margins wrong. Give it the outputs before the softmax.",
            stacklevel=4,
        )
    return MarginStep(
        step=number,
        n=n,
        misclassified=wrong,
        margin=min(sum(part.margin_sum for part in totals) / wrong, 1) if wrong else None,
        fixed_weights=fixed_weights,
        not_finite=not_finite,
    )


def _run_fixed(model: nn.Module, batches: Iterable[Any], window: Window) -> None:
    """Leave each layer's mode and torch's random numbers as they were."""
    device = next((weight.device for weight in model.parameters()), torch.device("cpu"))

    def moved(value: Any) -> Any:
        return value.to(device, non_blocking=True) if torch.is_tensor(value) else value

    modes = [(layer, layer.training) for layer in model.modules()]
    try:
        model.eval()
        with torch.no_grad(), torch.random.fork_rng([device] if device.type == "cuda" else []):
            for batch in batches:
                if isinstance(batch, Mapping) and "labels" in batch:
                    given = {k: moved(v) for k, v in batch.items() if k not in ("labels", "ids")}
                    result, labels, ids = model(**given), batch["labels"], batch.get("ids")
                elif isinstance(batch, list | tuple) and len(batch) in (2, 3):
                    inputs, labels, ids = (*batch, None)[:3]
                    result = model(moved(inputs))
                else:
                    raise InputError(
                        "BiasTracker: a batch must be (inputs, labels), (inputs, labels, ids), or "
                        "a mapping of the model's arguments with `labels`."
                    )
                window.add(getattr(result, "logits", result), labels, ids)
    finally:
        for layer, training in modes:
            layer.training = training
