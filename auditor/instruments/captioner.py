"""Captions from a vision-language model, such as SmolVLM or LLaVA."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from auditor.instruments.images import ImageFile, image_pass, run_on_files
from auditor.instruments.source import Loader, Source, once
from auditor.runtime.cache import Cache

_LARGEST_SIDE = 1024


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
            load=Loader(partial(CaptionNetwork, prompt=prompt, tokens=tokens), source),
            prepare=CaptionNetwork.prepare,
            run=CaptionNetwork.run,
        )

    def caption(self, files: Sequence[ImageFile]) -> list[str]:
        return [str(caption) for caption in run_on_files(self.image_pass, files, self._cache)]


class CaptionNetwork:
    batch_size = 40  # Two classes' exemplars. Each further batch pays for every token again.

    def __init__(self, source: Source, *, prompt: str, tokens: int, device: str = "cpu") -> None:
        self.source = source
        self.device = device
        self._prompt = prompt
        self._tokens = tokens

    def prepare(self, image: Image.Image) -> NDArray[np.uint8]:
        """Shrink a picture for `run`. This needs no weights, and any thread may call it."""
        image = image.copy()
        image.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
        return np.array(image)

    def run(self, prepared: list[NDArray[np.uint8]]) -> list[str]:
        processor, model = self._loaded
        text = self._prompt
        if processor.chat_template:
            content = [{"type": "image"}, {"type": "text", "text": self._prompt}]
            text = processor.apply_chat_template(
                [{"role": "user", "content": content}], add_generation_prompt=True
            )
        inputs = processor(
            text=[text] * len(prepared),
            images=[[Image.fromarray(pixels)] for pixels in prepared],
            padding=True,
            return_tensors="pt",
        ).to(model.device, dtype=model.dtype)
        with torch.inference_mode():
            tokens = model.generate(**inputs, max_new_tokens=self._tokens, do_sample=False)
        if not model.config.is_encoder_decoder:
            tokens = tokens[:, inputs["input_ids"].shape[1] :]
        captions = processor.batch_decode(tokens, skip_special_tokens=True)
        return [" ".join(caption.split()) for caption in captions]

    @once
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        from auditor.instruments.cpu_kernels import speed_up

        with self.source.loading():
            processor = AutoProcessor.from_pretrained(self.source.folder)
            model = self.source.network(AutoModelForImageTextToText)
            processor.tokenizer.padding_side = "left"
            images = processor.image_processor
        # Splitting a picture into tiles takes five times as long. Without tiles, the processor's
        # first step, a fourfold enlargement, is wasted too.
        if getattr(images, "do_image_splitting", False):
            images.do_image_splitting = False
            images.size = getattr(images, "max_image_size", images.size)
        if speed_up(model.to(self.device).eval()):
            images.do_pad = False  # Every picture is the same square.
            see_one_at_a_time(model)
        return processor, model


@torch.no_grad()
def see_one_at_a_time(model: Any) -> bool:
    """One picture's tokens fill the processor's cache, while decoding gains from a large batch.

    This leans on transformers' insides, so it is tried on two tiny pictures, and undone if they
    come out otherwise than before.
    """

    def forward(pixel_values: torch.Tensor, patch_attention_mask: torch.Tensor, **rest: Any) -> Any:
        pairs = zip(pixel_values.split(1), patch_attention_mask.split(1), strict=True)
        seen = [see(pixels, mask, **rest) for pixels, mask in pairs]
        return type(seen[0])(last_hidden_state=torch.cat([one.last_hidden_state for one in seen]))

    with suppress(AttributeError, RuntimeError, TypeError, ValueError), ExitStack() as undo:
        tower, config = model.model.vision_model, model.config
        side = config.vision_config.patch_size * config.scale_factor
        trial = torch.linspace(-1, 1, 6 * side**2, dtype=model.dtype).view(2, 1, 3, side, side)
        wanted = torch.cat([*model.get_image_features(trial).pooler_output])
        see, tower.forward = tower.forward, forward
        undo.callback(delattr, tower, "forward")
        found = torch.cat([*model.get_image_features(trial).pooler_output])
        if (found - wanted).norm() < 0.05 * wanted.norm():
            undo.pop_all()
            return True
    return False
