"""Sentence embeddings of captions and keywords."""

from collections.abc import Sequence

from auditor.arrays import Floats
from auditor.instruments.source import Source
from auditor.instruments.text_network import TextNetwork
from auditor.instruments.texts import run_on_texts
from auditor.instruments.worker_loader import Loader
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
