"""SaMyNa's naming with our models, called as the libraries' own examples call them."""

import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Recipe:
    loading: float
    each: float
    """Seconds to caption one exemplar and embed its caption."""
    timed: int
    exemplars: int
    precision: str

    @property
    def seconds(self) -> float:
        return self.loading + self.each * self.exemplars


def time_recipe(spec_file: Path, exemplars: int, timed: int) -> Recipe:
    """Only the prompt and the caption's length are set. The recipe captions nothing for a null."""
    from PIL import Image
    from sentence_transformers import SentenceTransformer
    from transformers import AutoModelForImageTextToText, AutoProcessor

    from auditor.runtime.hub import model_folder
    from auditor.spec.loading import load_spec
    from benchmarks.speed_floor import sample_paths

    spec = load_spec(spec_file)
    captioner = model_folder(spec.instruments.captioner, where="The captioner")
    started = time.perf_counter()
    processor = AutoProcessor.from_pretrained(captioner)
    model = AutoModelForImageTextToText.from_pretrained(captioner)
    embedder = SentenceTransformer(str(model_folder(spec.instruments.embedder, where="Embedder")))
    loading = time.perf_counter() - started

    content = [{"type": "image"}, {"type": "text", "text": spec.naming.prompt}]
    prompt = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    paths = sample_paths(spec, timed)
    started = time.perf_counter()
    for path in paths:
        inputs = processor(text=prompt, images=[Image.open(path)], return_tensors="pt")
        tokens = model.generate(**inputs, max_new_tokens=spec.naming.caption_tokens)
        new = tokens[:, inputs["input_ids"].shape[1] :]
        embedder.encode(processor.batch_decode(new, skip_special_tokens=True))
    each = (time.perf_counter() - started) / timed
    return Recipe(loading, each, timed, exemplars, str(model.dtype).removeprefix("torch."))
