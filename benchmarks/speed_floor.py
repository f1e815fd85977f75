"""The floor: an audit's forward passes alone, on prepared input, at their best batch size."""

import csv
import random
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

_SHUFFLED_NETWORKS = 3
# Passes for each item of a line in run.log. Backward passes count for nothing.
_MODEL_PASSES = {
    "Classifying audit images": 1,
    "Classifying training images": 1,
    "Classifying changed pictures": 1,
    "Drawing Grad-CAM maps": 1,
    "Checking Grad-CAM maps": _SHUFFLED_NETWORKS,
}


@dataclass(frozen=True)
class Pass:
    name: str
    count: int
    by_batch: dict[int, float]
    """Seconds for one item, by batch size."""

    @property
    def seconds(self) -> float:
        return self.count * min(self.by_batch.values())


def measure_floor(spec_file: Path, computed: Mapping[str, int], small: bool) -> list[Pass]:
    """`computed` is what the cold audit logged. Loading and warming up are not timed."""
    import torch

    from auditor.data.images.files import open_image
    from auditor.instruments import scorer_network
    from auditor.instruments.captioner import CaptionNetwork
    from auditor.instruments.embedder import TextNetwork
    from auditor.instruments.instruments import Instruments
    from auditor.instruments.vocabulary import built_in_terms
    from auditor.models.loading import load_model
    from auditor.runtime.batches import keep_freed_memory
    from auditor.runtime.cache import Cache
    from auditor.spec.loading import load_spec

    keep_freed_memory()  # As the command does.
    spec = load_spec(spec_file)
    model, instruments = load_model(spec), Instruments(spec, Cache())
    scorer = scorer_network.ScorerNetwork(instruments.scorer.source)
    images = [open_image(path) for path in sample_paths(spec, 2 if small else 64)]
    terms = random.Random(0).sample(built_in_terms(), 2 if small else 512)
    words = sorted((term.word for term in terms), key=len)
    passes = []

    def add(name: str, count: int, run: Callable[[Any], object], items: Any, *sizes: int) -> None:
        if count:
            passes.append(Pass(name, count, _rates(run, items, sizes)))

    def logged(description: str) -> int:
        return computed.get(description, 0)

    classified = sum(each * logged(kind) for kind, each in _MODEL_PASSES.items())
    with torch.inference_mode():
        add("Audited model", classified, model.logits, model.prepare(images), 2, 4, 8, 16, 32)

    def afresh(squares: list[Any]) -> None:
        scorer._kept.clear()
        scorer.images(squares)

    squares = [scorer.prepare(image) for image in images[:32]]
    prompts = [f"a photo with {word}." for word in words[::4]]
    # The scorer would cut each batch down to the size that it prefers.
    with patch.multiple(scorer_network, _IMAGES_AT_ONCE=1000, _TEXTS_AT_ONCE=1000):
        add("Scorer, images", logged("Scoring images"), afresh, squares, 2, 4, 16)
        scorer.images(squares[:16])  # A map needs only the head, on tokens that are kept.
        add("Scorer, patches", logged("Mapping images"), scorer.patches, squares[:16], 2, 4, 8)
        add("Scorer, texts", logged("Encoding concepts"), scorer.texts, prompts, 8, 16, 64)
    embedder = TextNetwork(instruments.embedder.source)
    add("Embedder", logged("Embedding text"), embedder.texts, words, 32, 128, 512)

    naming = spec.naming
    captioner = CaptionNetwork(
        instruments.captioner.source, prompt=naming.prompt, tokens=naming.caption_tokens
    )
    pictures = [captioner.prepare(image) for image in images[: captioner.batch_size]]
    captioner.run(pictures[:1])
    by_batch = _rates(captioner.run, pictures, [captioner.batch_size], warm_up=False)
    return [*passes, Pass("Captioner", logged("Captioning"), by_batch)]


def sample_paths(spec: Any, count: int) -> list[Path]:
    with spec.data.audit.open(encoding="utf-8", newline="") as file:
        paths = [Path(row["path"]) for row in csv.DictReader(file)]
    return random.Random(0).sample(paths, count)


def _rates(
    run: Callable[[Any], object], items: Sequence[Any], sizes: Iterable[int], warm_up: bool = True
) -> dict[int, float]:
    rates = {}
    for size in dict.fromkeys(min(size, len(items)) for size in sizes):
        if warm_up:  # A new shape compiles its kernels.
            run(items[:size])
        started = time.perf_counter()
        for start in range(0, len(items), size):
            run(items[start : start + size])
        rates[size] = (time.perf_counter() - started) / len(items)
    return rates
