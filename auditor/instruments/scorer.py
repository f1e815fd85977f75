"""The image-text scorer: SigLIP or CLIP, which put pictures and words in one space."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from auditor.arrays import Floats
from auditor.instruments.embedder import run_on_texts
from auditor.instruments.images import ImageFile, image_pass, run_on_files
from auditor.instruments.scorer_network import ScorerNetwork
from auditor.instruments.shipped_vectors import shipped_vectors
from auditor.instruments.source import Loader, Source
from auditor.runtime.cache import Cache
from auditor.runtime.passes import Pass


class Scorer:
    """Every method returns unit vectors."""

    def __init__(self, source: Source, cache: Cache, *, device: str = "cpu") -> None:
        self.source = source
        self._cache = cache
        network, load = ScorerNetwork(source, device=device), Loader(ScorerNetwork, source)
        self.image_pass = image_pass(
            description="Scoring images",
            scope=(*source.scope, "image"),
            batch_size=network.batch_size,
            model=network,
            load=load,
            prepare=ScorerNetwork.prepare,
            run=ScorerNetwork.images,
        )
        self._patch_pass = replace(
            self.image_pass,
            description="Mapping images",
            scope=(*source.scope, "patches"),
            run=ScorerNetwork.patches,
        )
        self._text_pass = Pass(
            description="Encoding concepts",
            scope=(*source.scope, "text"),
            batch_size=network.text_batch_size,
            model=network,
            load=load,
            run=ScorerNetwork.texts,
        )

    def embed_images(self, files: Sequence[ImageFile]) -> Floats:
        return run_on_files(self.image_pass, files, self._cache)

    def embed_patches(self, files: Sequence[ImageFile]) -> list[Floats]:
        """Return rows by columns by features for each image. The grid covers the whole picture."""
        return list(run_on_files(self._patch_pass, files, self._cache))

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        shipped = shipped_vectors(self.source.revision)
        others = [text for text in texts if text not in shipped]
        computed = run_on_texts(self._text_pass, others, self._cache) if others else ()
        vectors = ChainMap(shipped, dict(zip(others, computed, strict=True)))
        return np.array([vectors[text] for text in texts])
