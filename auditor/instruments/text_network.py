"""The embedder's network: a sentence-transformers model, or the text half of SigLIP or CLIP."""

from collections.abc import Callable

from auditor.arrays import Floats
from auditor.instruments.scorer_network import ScorerNetwork
from auditor.instruments.source import Source, once


class TextNetwork:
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
