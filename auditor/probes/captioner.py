"""Captions from a vision-language model, such as SmolVLM or LLaVA."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from auditor.data.images import open_image
from auditor.probes.images import ImageFile
from auditor.probes.source import Source
from auditor.runtime.cache import Cache

_BATCH_SIZE = 32
_LARGEST_SIDE = 1024


class Captioner:
    def __init__(self, source: Source, cache: Cache, *, prompt: str, tokens: int) -> None:
        self.source = source
        self._cache = cache
        self._prompt = prompt
        self._tokens = tokens

    def caption(self, files: Sequence[ImageFile]) -> list[str]:
        captions = self._cache.map(
            self._generate,
            files,
            keys=[file.digest for file in files],
            scope=(*self.source.scope, self._prompt, self._tokens),
            batch_size=_BATCH_SIZE,
            description="Captioning",
        )
        return [str(caption) for caption in captions]

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        with self.source.loading():
            processor = AutoProcessor.from_pretrained(self.source.folder)
            model = AutoModelForImageTextToText.from_pretrained(
                self.source.folder, dtype=self.source.dtype
            )
            processor.tokenizer.padding_side = "left"
            images = processor.image_processor
        # Splitting a picture into tiles takes five times as long. Without tiles, the processor's
        # first step, a fourfold enlargement, is wasted too.
        if getattr(images, "do_image_splitting", False):
            images.do_image_splitting = False
            images.size = getattr(images, "max_image_size", images.size)
        return processor, model.eval()

    @torch.inference_mode()
    def _generate(self, files: list[ImageFile]) -> list[NDArray[np.str_]]:
        processor, model = self._loaded
        images = [open_image(file.path) for file in files]
        for image in images:
            image.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
        text = self._prompt
        if processor.chat_template:
            content = [{"type": "image"}, {"type": "text", "text": self._prompt}]
            text = processor.apply_chat_template(
                [{"role": "user", "content": content}], add_generation_prompt=True
            )
        inputs = processor(
            text=[text] * len(images),
            images=[[image] for image in images],
            padding=True,
            return_tensors="pt",
        ).to(self.source.dtype)
        tokens = model.generate(**inputs, max_new_tokens=self._tokens, do_sample=False)
        if not model.config.is_encoder_decoder:
            tokens = tokens[:, inputs["input_ids"].shape[1] :]
        captions = processor.batch_decode(tokens, skip_special_tokens=True)
        return [np.array(" ".join(caption.split())) for caption in captions]
