"""The image-text scorer: SigLIP or CLIP, which put pictures and words in one space."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image

from auditor.arrays import Floats
from auditor.data.images import open_image
from auditor.probes.images import ImageFile
from auditor.probes.source import Source
from auditor.runtime.cache import Cache

_BATCH_SIZE = 16


class Scorer:
    """Every method returns unit vectors."""

    def __init__(self, source: Source, cache: Cache) -> None:
        self.source = source
        self._cache = cache

    def embed_images(self, files: Sequence[ImageFile]) -> Floats:
        vectors = self._cache.map(
            self._encode_images,
            files,
            keys=[file.digest for file in files],
            scope=(*self.source.scope, "image"),
            batch_size=_BATCH_SIZE,
            description="Scoring images",
        )
        return np.stack(vectors)

    def count_unscored(self, files: Sequence[ImageFile]) -> int:
        keys = [file.digest for file in files]
        return self._cache.count_missing(keys=keys, scope=(*self.source.scope, "image"))

    def embed_patches(self, files: Sequence[ImageFile]) -> list[Floats]:
        """Return rows by columns by features for each image. The grid covers the whole picture."""
        return self._cache.map(
            self._encode_patches,
            files,
            keys=[file.digest for file in files],
            scope=(*self.source.scope, "patches"),
            batch_size=_BATCH_SIZE,
            description="Mapping images",
        )

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        vectors = self._cache.map(
            self.encode_texts,
            texts,
            keys=texts,
            scope=(*self.source.scope, "text"),
            batch_size=64,
            description="Encoding concepts",
        )
        return np.stack(vectors)

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModel, AutoProcessor

        with self.source.loading():
            processor = AutoProcessor.from_pretrained(self.source.folder)
            model = AutoModel.from_pretrained(self.source.folder, dtype=self.source.dtype)
            if not (hasattr(model, "get_text_features") and hasattr(model, "vision_model")):
                raise ValueError("it does not embed both images and text")
        return processor, model.eval()

    @torch.inference_mode()
    def encode_texts(self, texts: list[str]) -> Floats:
        """`embed_texts` without the cache."""
        processor, model = self._loaded
        # SigLIP reads its last position, so it needs the padding that it was trained with.
        inputs = processor.tokenizer(
            texts,
            padding="max_length" if "siglip" in model.config.model_type else True,
            max_length=model.config.text_config.max_position_embeddings,
            truncation=True,
            return_tensors="pt",
        )
        return _unit(model.get_text_features(**inputs).pooler_output)

    def _pixels(self, files: list[ImageFile]) -> torch.Tensor:
        processor, model = self._loaded
        side = model.config.vision_config.image_size
        # Squeezed, not cropped: a watermark in a corner must stay in view.
        images = [open_image(f.path).resize((side, side), Image.Resampling.BICUBIC) for f in files]
        pixels: torch.Tensor = processor.image_processor(images, return_tensors="pt").pixel_values
        return pixels.to(self.source.dtype)

    @torch.inference_mode()
    def _encode_images(self, files: list[ImageFile]) -> Floats:
        _, model = self._loaded
        return _unit(model.get_image_features(pixel_values=self._pixels(files)).pooler_output)

    @torch.inference_mode()
    def _encode_patches(self, files: list[ImageFile]) -> Floats:
        _, model = self._loaded
        vision = model.vision_model
        tokens = vision(pixel_values=self._pixels(files)).last_hidden_state
        if hasattr(vision, "head"):  # SigLIP: pool each patch as though it were the whole image.
            patches = vision.head(tokens.flatten(0, 1)[:, None]).unflatten(0, tokens.shape[:2])
        else:
            patches = model.visual_projection(vision.post_layernorm(tokens[:, 1:]))
        side = round(patches.shape[1] ** 0.5)
        return _unit(patches.unflatten(1, (side, side))).astype(np.float16)


def _unit(vectors: torch.Tensor) -> Floats:
    return torch.nn.functional.normalize(vectors.float(), dim=-1).numpy()
