"""Sentence embeddings of captions and keywords."""

from collections.abc import Callable, Sequence

import numpy as np

from auditor.arrays import Floats
from auditor.instruments.scorer_network import ScorerNetwork
from auditor.instruments.source import Loader, Source, once
from auditor.runtime.cache import Cache
from auditor.runtime.passes import Pass


class Embedder:
    def __init__(self, source: Source, cache: Cache, *, device: str = "cpu") -> None:
        self.source = source
        self._cache = cache
        network = TextNetwork(source, device=device)
        self._text_pass = Pass(
            description="Embedding text",
            scope=source.scope,
            batch_size=network.batch_size,
            model=network,
            load=Loader(TextNetwork, source),
            run=TextNetwork.texts,
        )

    def embed(self, texts: Sequence[str]) -> Floats:
        """Return one unit vector for each text."""
        return run_on_texts(self._text_pass, texts, self._cache)


def run_on_texts(work: Pass, texts: Sequence[str], cache: Cache) -> Floats:
    """Texts of like length share a batch, so that little of it is padding."""
    order = np.argsort([len(text) for text in texts], kind="stable")
    by_length = [texts[position] for position in order]
    (vectors,) = cache.run(work, by_length, keys=by_length)
    return vectors[np.argsort(order)]


class TextNetwork:
    """A sentence-transformers model, or the text half of SigLIP or CLIP."""

    batch_size = 128

    def __init__(self, source: Source, *, device: str = "cpu") -> None:
        self.source = source
        self.device = device

    def texts(self, texts: list[str]) -> Floats:
        """Return one unit vector for each text."""
        return self._encode(texts)

    @once
    def _encode(self) -> Callable[[list[str]], Floats]:
        from sentence_transformers import SentenceTransformer
        from transformers import AutoConfig

        from auditor.instruments.cpu_kernels import speed_up

        with self.source.loading():
            is_packaged = (self.source.folder / "modules.json").exists()
            if not is_packaged and hasattr(
                AutoConfig.from_pretrained(self.source.folder), "vision_config"
            ):
                return ScorerNetwork(self.source, device=self.device).texts
            model = SentenceTransformer(str(self.source.folder), device=self.device)
        if transformer := getattr(model[0], "auto_model", None):
            speed_up(transformer)
        return lambda texts: model.encode(texts, normalize_embeddings=True, show_progress_bar=False)
