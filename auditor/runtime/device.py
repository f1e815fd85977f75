"""Which processor runs the models, and how it is kept at full precision."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from operator import attrgetter
from typing import Any

from auditor.errors import InputError

_NAMES = re.compile(r"auto|cpu|mps|cuda(:[0-9]{1,4})?")
# Each of these may compute float32 products in TensorFloat-32 or bfloat16.
_OPERATIONS = (
    *("cuda.matmul", "cudnn.conv", "cudnn.rnn"),
    *("mkldnn.matmul", "mkldnn.conv", "mkldnn.rnn"),
)


def check_device_name(name: str) -> str:
    """Return the name in its usual form. This imports no torch."""
    usual = str(name).strip().lower()
    if not _NAMES.fullmatch(usual):
        raise InputError(f"--device {name!r} is unknown. Use auto, cpu, cuda, cuda:N or mps.")
    return usual


def choose_device(name: str = "auto") -> str:
    """Return `cpu`, `cuda:N` or `mps`. Raise InputError for a device that this machine lacks."""
    name = check_device_name(name)
    if name == "cpu":
        return name
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    present = [f"cuda:{index}" for index in range(count)]
    present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    if name == "auto":
        return present[0]
    wanted = f"cuda:{int(name[5:] or 0)}" if name.startswith("cuda") else name
    if wanted not in present:
        lacks_cuda = name != "mps" and not torch.backends.cuda.is_built()
        raise InputError(
            f"--device {name}: PyTorch finds no such device on this machine"
            f"{', and was built without CUDA' if lacks_cuda else ''}. "
            f"Use {', '.join(present)} or auto."
        )
    return wanted


def describe_device(device: str) -> str:
    if not device.startswith("cuda"):
        return device
    import torch

    return f"{device} ({torch.cuda.get_device_name(device)})"


@contextmanager
def full_precision(device: str) -> Iterator[None]:
    """Compute float32 as float32, forward and backward, whatever the process has allowed.

    CUDA's convolutions drop to TensorFloat-32 by default, and training scripts often allow more.
    """
    import torch

    with ExitStack() as stack:

        def change(owner: Any, name: str, value: object) -> None:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)

        # Since 2.9 torch has two sets of switches. The older ones write to the newer ones, and
        # cannot be read while the two disagree.
        newer = []
        for path in _OPERATIONS:
            with suppress(AttributeError):
                operation = attrgetter(path)(torch.backends)
                stack.callback(setattr, operation, "fp32_precision", operation.fp32_precision)
                newer.append(operation)
        with suppress(RuntimeError):
            stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("highest")
        with suppress(RuntimeError):
            change(torch.backends.cudnn, "allow_tf32", False)
        for operation in newer:
            operation.fp32_precision = "ieee"
        change(torch.backends.cudnn, "deterministic", True)
        change(torch.backends.cudnn, "benchmark", False)
        if torch.amp.is_autocast_available(kind := torch.device(device).type):
            stack.enter_context(torch.autocast(kind, enabled=False))
        yield
