"""The instruments that a spec names, each found when it is first needed."""

from functools import cached_property

import torch

from auditor.probes.captioner import Captioner
from auditor.probes.embedder import Embedder
from auditor.probes.scorer import Scorer
from auditor.probes.source import Source, fastest_dtype
from auditor.record.subject import Instrument
from auditor.runtime.cache import Cache
from auditor.spec.schema import Spec


class Kit:
    def __init__(self, spec: Spec, cache: Cache) -> None:
        self._spec = spec
        self._cache = cache
        self._found: dict[str, Source] = {}

    @cached_property
    def captioner(self) -> Captioner:
        naming = self._spec.naming
        source = self._find("captioner", fastest_dtype())
        return Captioner(source, self._cache, prompt=naming.prompt, tokens=naming.caption_tokens)

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(self._find("embedder", torch.float32), self._cache)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self._find("scorer", fastest_dtype()), self._cache)

    def used(self) -> list[Instrument]:
        return [self._found[role].describe() for role in sorted(self._found)]

    def _find(self, role: str, dtype: torch.dtype) -> Source:
        name = getattr(self._spec.instruments, role)
        where = self._spec.where("instruments", role)
        self._found[role] = Source.find(role=role, name=name, dtype=dtype, where=where)
        return self._found[role]
