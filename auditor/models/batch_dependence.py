"""What a model does while it runs that ties an image's score to its batch."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from auditor.errors import InputError

SAVE_AGAIN = "Call `eval()` on the network before you save or run it."


@dataclass
class BatchDependence:
    uses_batch_statistics: bool = False
    """A normalisation sets aside the statistics that it learned, and takes the batch's own."""
    quantizes_by_batch: bool = False
    """It scales its numbers to the range of each batch, so it must see one image at a time."""

    def require_evaluation_mode(self, where: str) -> None:
        if self.uses_batch_statistics:
            raise InputError(
                f"{where}: the model was saved in training mode, so it normalises each batch by "
                f"that batch's own statistics and not by those that it learned. {SAVE_AGAIN}"
            )


class _Watcher(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.dependence = BatchDependence()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.name(), kwargs or {}
        if "batch_norm" in name:
            names = (argument.name for argument in func._schema.arguments)
            given = dict(zip(names, args, strict=False)) | kwargs
            # Instance normalisation is the same operation, with no running mean.
            if given.get("running_mean") is not None:
                self.dependence.uses_batch_statistics |= given.get(
                    "training", "with_update" in name
                )
        if "choose_qparams" in name or (name.startswith("quantized::") and "dynamic" in name):
            self.dependence.quantizes_by_batch = True
        return func(*args, **kwargs)


def find_batch_dependence(run: Callable[[], object]) -> BatchDependence:
    """See the torch operations of one call, in a module, a program or a function alike.

    With a batch of one, training mode gives steady scores, so no test of the scores shows it.
    """
    watcher = _Watcher()
    unoptimised = torch.jit.optimized_execution(False)  # type: ignore[attr-defined]
    # The model has run unwatched, so a failure here is that of code which refuses to be watched.
    # TorchScript's optimiser is such code.
    with suppress(InputError), unoptimised, watcher:
        run()
    return watcher.dependence
