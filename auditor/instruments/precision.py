"""The precision in which the auditor's own image models run fastest on a device."""

import platform

import torch


def fastest_precision(device: str = "cpu") -> str:
    """bfloat16 where the hardware has it. Elsewhere it is emulated, and slower than float32.

    Never float16: its range is narrower than the one these models were trained in.
    """
    if device.startswith("cuda"):
        native = torch.cuda.get_device_capability(device)[0] >= 8  # Cards of 2020 or later.
    else:
        has_it = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
        native = device == "cpu" and platform.system() != "Darwin" and has_it()
    return "bfloat16" if native else "float32"
