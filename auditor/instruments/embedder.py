"""Sentence embeddings of captions and keywords."""

from collections.abc import Sequence

import numpy as np

from auditor.arrays import Floats
from auditor.instruments.source import Loader, Source
from auditor.instruments.text_network import TextNetwork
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
