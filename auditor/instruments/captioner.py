"""Captions from a vision-language model, such as SmolVLM or LLaVA."""

from collections.abc import Sequence

from auditor.instruments.caption_network import CaptionNetwork
from auditor.instruments.images import ImageFile, image_pass, run_on_files
from auditor.instruments.source import Loader, Source
from auditor.runtime.cache import Cache


class Captioner:
    def __init__(
        self, source: Source, cache: Cache, *, prompt: str, tokens: int, device: str = "cpu"
    ) -> None:
        self.source = source
        self._cache = cache
        network = CaptionNetwork(source, prompt=prompt, tokens=tokens, device=device)
        self.image_pass = image_pass(
            description="Captioning",
            scope=(*source.scope, prompt, tokens),
            batch_size=network.batch_size,
            model=network,
            load=Loader(CaptionNetwork, source, {"prompt": prompt, "tokens": tokens}),
            prepare=CaptionNetwork.prepare,
            run=CaptionNetwork.run,
        )

    def caption(self, files: Sequence[ImageFile]) -> list[str]:
        return [str(caption) for caption in run_on_files(self.image_pass, files, self._cache)]
