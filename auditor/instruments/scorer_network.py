"""The scorer's network: SigLIP or CLIP, which put pictures and words in one space."""

import json
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from auditor.arrays import Floats
from auditor.instruments.source import Source, once
from auditor.record.digests import digest_bytes

T = TypeVar("T")

_USUAL_SIDE = 224  # SigLIP's and CLIP's configurations leave it out.
# About a thousand tokens. More fall out of the processor's cache.
_IMAGES_AT_ONCE = 4
_TEXTS_AT_ONCE = 16
_MOST_KEPT_BYTES = 300 * 2**20
"""The tokens of about a thousand pictures."""


class ScorerNetwork:
    """Every method but `prepare` returns unit vectors."""

    batch_size = 16
    text_batch_size = 64

    def __init__(self, source: Source, *, device: str = "cpu") -> None:
        self.source = source
        self.device = device
        self._kept: dict[str, torch.Tensor] = {}

    def prepare(self, image: Image.Image) -> NDArray[np.uint8]:
        """Shrink a picture for the network. This needs no weights, and any thread may call it."""
        # Squeezed, not cropped: a watermark in a corner must stay in view.
        return np.array(image.resize((self._side, self._side), Image.Resampling.BICUBIC))

    def images(self, prepared: list[NDArray[np.uint8]]) -> Floats:
        return self._in_slices(self._images, prepared, self._images_at_once)

    def patches(self, prepared: list[NDArray[np.uint8]]) -> Floats:
        """Return rows by columns by features for each image. The grid covers the whole picture."""
        return self._in_slices(self._patches, prepared, self._images_at_once).astype(np.float16)

    def texts(self, texts: list[str]) -> Floats:
        return self._in_slices(self._texts, texts, _TEXTS_AT_ONCE)

    def _in_slices(
        self, encode: Callable[[list[T]], torch.Tensor], items: list[T], on_cpu: int
    ) -> Floats:
        size = on_cpu if self._loaded[1].device.type == "cpu" else len(items)
        with torch.inference_mode():
            vectors = torch.cat([encode(items[i : i + size]) for i in range(0, len(items), size)])
            return torch.nn.functional.normalize(vectors.float(), dim=-1).cpu().numpy()

    def _images(self, prepared: list[NDArray[np.uint8]]) -> Any:
        _, model = self._loaded
        if hasattr(model.vision_model, "head"):
            return _pool(model.vision_model.head, self._tokens(prepared)[:, None])[:, 0]
        return model.get_image_features(**self._inputs(prepared)).pooler_output

    def _patches(self, prepared: list[NDArray[np.uint8]]) -> Any:
        _, model = self._loaded
        vision, tokens = model.vision_model, self._tokens(prepared)
        if hasattr(vision, "head"):  # SigLIP: pool each patch as though it were the whole image.
            patches = _pool(vision.head, tokens[:, :, None])
        else:
            patches = model.visual_projection(vision.post_layernorm(tokens[:, 1:]))
        side = round(patches.shape[1] ** 0.5)
        return patches.unflatten(1, (side, side))

    def _tokens(self, prepared: list[NDArray[np.uint8]]) -> torch.Tensor:
        """The latest are kept, since most maps are of pictures that have just been scored."""
        _, model = self._loaded
        keys = [digest_bytes(pixels.tobytes()) for pixels in prepared]
        known = self._kept.copy()  # A worker's threads share this network.
        if new := {k: pixels for k, pixels in zip(keys, prepared, strict=True) if k not in known}:
            tokens = model.vision_model(**self._inputs([*new.values()])).last_hidden_state.cpu()
            known.update(zip(new, tokens, strict=True))
            self._kept = dict([*known.items()][-(_MOST_KEPT_BYTES // tokens[0].nbytes) :])
        return torch.stack([known[key] for key in keys]).to(model.device)

    def _texts(self, texts: list[str]) -> Any:
        processor, model = self._loaded
        is_siglip = "siglip" in model.config.model_type
        inputs = processor.tokenizer(
            # SigLIP 2 was trained on lower case, and its tokenizer keeps case.
            [text.lower() for text in texts] if is_siglip else texts,
            # SigLIP reads its last position, so it needs the padding that it was trained with.
            padding="max_length" if is_siglip else True,
            max_length=model.config.text_config.max_position_embeddings,
            truncation=True,
            return_tensors="pt",
        )
        return model.get_text_features(**inputs.to(model.device)).pooler_output

    @property
    def _images_at_once(self) -> int:
        return _IMAGES_AT_ONCE * max(1, (_USUAL_SIDE // self._side) ** 2)

    @cached_property
    def _side(self) -> int:
        with self.source.reading():
            config = json.loads((self.source.folder / "config.json").read_bytes())
            vision = config.get("vision_config_dict") or config.get("vision_config") or {}
            if config.get("model_type") == "siglip2":  # NaFlex: any shape, up to so many patches
                patches, size = vision.get("num_patches", 256), vision.get("patch_size", 16)
                return math.isqrt(patches) * int(size)
            return int(vision.get("image_size", _USUAL_SIDE))

    @once
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModel, AutoProcessor

        from auditor.instruments.cpu_kernels import speed_up

        with self.source.loading():
            processor = AutoProcessor.from_pretrained(self.source.folder)
            model = self.source.network(AutoModel)
            if not (hasattr(model, "get_text_features") and hasattr(model, "vision_model")):
                raise ValueError("it does not embed both images and text")
        model.vision_model.use_head = False  # `_pool` calls it.
        speed_up(model.to(self.device).eval())
        return processor, model

    def _inputs(self, prepared: list[NDArray[np.uint8]]) -> Any:
        processor, model = self._loaded
        images, options = [Image.fromarray(pixels) for pixels in prepared], {}
        if model.config.model_type == "siglip2":
            # Exactly the square's patches, so that none is padding. It adds their mask and shape.
            options["max_num_patches"] = (self._side // model.config.vision_config.patch_size) ** 2
        inputs = processor.image_processor(images, return_tensors="pt", **options)
        return inputs.to(model.device, dtype=model.dtype)


def _pool(head: Any, tokens: torch.Tensor) -> torch.Tensor:
    """SigLIP's head, one picture at a time, since its rounding depends on the size of a batch."""
    return torch.stack([head(one) for one in tokens])
