"""The scorer's network: SigLIP or CLIP, which put pictures and words in one space."""

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from auditor.arrays import Floats
from auditor.probes.once import once
from auditor.probes.source import Source

if TYPE_CHECKING:
    import torch

_USUAL_SIDE = 224  # SigLIP's and CLIP's configurations leave it out.


class ScorerNetwork:
    """Every method but `prepare` returns unit vectors."""

    batch_size = 16
    text_batch_size = 64

    def __init__(self, source: Source, *, device: str = "cpu") -> None:
        self.source = source
        self.device = device

    def prepare(self, image: Image.Image) -> NDArray[np.uint8]:
        """Shrink a picture for the network. This needs no weights, and any thread may call it."""
        # Squeezed, not cropped: a watermark in a corner must stay in view.
        return np.array(image.resize((self._side, self._side), Image.Resampling.BICUBIC))

    def images(self, prepared: list[NDArray[np.uint8]]) -> Floats:
        import torch

        _, model = self._loaded
        with torch.inference_mode():
            features = model.get_image_features(pixel_values=self._pixels(prepared))
            return _unit(features.pooler_output)

    def patches(self, prepared: list[NDArray[np.uint8]]) -> Floats:
        """Return rows by columns by features for each image. The grid covers the whole picture."""
        import torch

        _, model = self._loaded
        vision = model.vision_model
        with torch.inference_mode():
            tokens = vision(pixel_values=self._pixels(prepared)).last_hidden_state
            if hasattr(vision, "head"):  # SigLIP: pool each patch as if it were the whole image.
                patches = vision.head(tokens.flatten(0, 1)[:, None]).unflatten(0, tokens.shape[:2])
            else:
                patches = model.visual_projection(vision.post_layernorm(tokens[:, 1:]))
            side = round(patches.shape[1] ** 0.5)
            return _unit(patches.unflatten(1, (side, side))).astype(np.float16)

    def texts(self, texts: list[str]) -> Floats:
        import torch

        processor, model = self._loaded
        # SigLIP reads its last position, so it needs the padding that it was trained with.
        inputs = processor.tokenizer(
            texts,
            padding="max_length" if "siglip" in model.config.model_type else True,
            max_length=model.config.text_config.max_position_embeddings,
            truncation=True,
            return_tensors="pt",
        ).to(model.device)
        with torch.inference_mode():
            return _unit(model.get_text_features(**inputs).pooler_output)

    @cached_property
    def _side(self) -> int:
        with self.source.reading():
            config = json.loads((self.source.folder / "config.json").read_bytes())
            vision = config.get("vision_config_dict") or config.get("vision_config") or {}
            return int(vision.get("image_size", _USUAL_SIDE))

    @once
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModel, AutoProcessor

        with self.source.loading():
            processor = AutoProcessor.from_pretrained(self.source.folder)
            model = AutoModel.from_pretrained(self.source.folder, dtype=self.source.dtype)
            if not (hasattr(model, "get_text_features") and hasattr(model, "vision_model")):
                raise ValueError("it does not embed both images and text")
        return processor, model.to(self.device).eval()

    def _pixels(self, prepared: list[NDArray[np.uint8]]) -> "torch.Tensor":
        processor, model = self._loaded
        images = [Image.fromarray(pixels) for pixels in prepared]
        pixels: torch.Tensor = processor.image_processor(images, return_tensors="pt").pixel_values
        return pixels.to(model.device, model.dtype)


def _unit(vectors: "torch.Tensor") -> Floats:
    import torch

    return torch.nn.functional.normalize(vectors.float(), dim=-1).cpu().numpy()
