"""Sentence embeddings of captions and keywords."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from auditor.arrays import Floats
from auditor.probes.scorer import Scorer
from auditor.probes.source import Source
from auditor.runtime.cache import Cache


class Embedder:
    def __init__(self, source: Source, cache: Cache) -> None:
        self.source = source
        self._cache = cache

    def embed(self, texts: Sequence[str]) -> Floats:
        """Return one unit vector for each text."""
        vectors = self._cache.map(
            lambda batch: self._encode(batch),
            texts,
            keys=texts,
            scope=self.source.scope,
            batch_size=128,
            description="Embedding text",
        )
        return np.stack(vectors)

    @cached_property
    def _encode(self) -> Any:
        from sentence_transformers import SentenceTransformer
        from transformers import AutoConfig

        with self.source.loading():
            is_packaged = (self.source.folder / "modules.json").exists()
            if not is_packaged and hasattr(
                AutoConfig.from_pretrained(self.source.folder), "vision_config"
            ):
                return Scorer(self.source, self._cache).encode_texts
            model = SentenceTransformer(str(self.source.folder), device="cpu")
        return lambda texts: model.encode(texts, normalize_embeddings=True, show_progress_bar=False)
