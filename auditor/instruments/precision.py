"""The precision in which the auditor's own image models run fastest on a device."""

import functools
import platform
from contextlib import suppress
from pathlib import Path


@functools.cache
def fastest_precision(device: str = "cpu") -> str:
    """bfloat16 where the hardware has it. Elsewhere it is emulated, and slower than float32.

    Never float16: its range is narrower than the one these models were trained in.
    """
    kind = device.partition(":")[0]
    native = _processor_has_bfloat16() if kind == "cpu" else kind == "cuda" and _is_ampere(device)
    return "bfloat16" if native else "float32"


def _processor_has_bfloat16() -> bool:
    """Ask the system where it tells, so that an audit from the cache need not import torch."""
    if platform.system() == "Darwin" or platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    with suppress(OSError), Path("/proc/cpuinfo").open(encoding="ascii", errors="ignore") as lines:
        for line in lines:
            if line.startswith("flags"):
                return "avx512_bf16" in line.split()
    import torch

    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)())


def _is_ampere(device: str) -> bool:
    """Whether an NVIDIA card is of 2020 or later."""
    import torch

    return torch.cuda.get_device_capability(device)[0] >= 8
