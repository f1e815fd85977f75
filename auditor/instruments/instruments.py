"""The instruments that a spec names, each found when it is first needed."""

import platform
from functools import cached_property

import torch

from auditor.instruments.captioner import Captioner
from auditor.instruments.embedder import Embedder
from auditor.instruments.scorer import Scorer
from auditor.instruments.source import Source
from auditor.record.subject import Instrument
from auditor.runtime.cache import Cache
from auditor.spec.schema import Spec


class Instruments:
    def __init__(self, spec: Spec, cache: Cache, device: str = "cpu") -> None:
        self._spec = spec
        self._cache = cache
        self.device = device
        self._found: dict[str, Source] = {}

    @cached_property
    def captioner(self) -> Captioner:
        naming = self._spec.naming
        return Captioner(
            self._find("captioner", fastest_precision(self.device)),
            self._cache,
            prompt=naming.prompt,
            tokens=naming.caption_tokens,
            device=self.device,
        )

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(self._find("embedder", "float32"), self._cache, device=self.device)

    @cached_property
    def scorer(self) -> Scorer:
        source = self._find("scorer", fastest_precision(self.device))
        return Scorer(source, self._cache, device=self.device)

    def used(self) -> list[Instrument]:
        return [self._found[role].describe() for role in sorted(self._found)]

    def _find(self, role: str, dtype: str) -> Source:
        name = getattr(self._spec.instruments, role)
        where = self._spec.where("instruments", role)
        self._found[role] = Source.find(role=role, name=name, dtype=dtype, where=where)
        return self._found[role]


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
