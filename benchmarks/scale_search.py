"""The search by itself, on 10,000 and 100,000 made-up images of 1,000 classes.

    python -m benchmarks.scale_search [--images N ...] [--keep FILE.npz]

The model and the scorer are those of `benchmarks.scale`, but no picture is written or read. Each
size is searched in a fresh process, and timed in CPU seconds.
"""

import argparse
import resource
import sys
import tempfile
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np

from auditor.analyses.shortcuts import analysis
from auditor.analyses.shortcuts.advice import with_advice
from auditor.analyses.shortcuts.forbidden import forbidden_columns, measure_forbidden
from auditor.analyses.shortcuts.questions import with_parts
from auditor.instruments.reader import Reader
from auditor.instruments.subject import Subject
from auditor.tasks.outcomes import Outcomes

CLASSES, MEASURED = 1000, 200


def write_arrays(file: Path, images: int) -> None:
    """Pixel measures are slow, so each image takes those of one of the first with a like frame."""
    import torch
    import transformers as hf
    from PIL import Image

    from auditor.instruments.pixels import measure_image
    from auditor.instruments.vocabulary import built_in_terms
    from benchmarks import scale_project as project

    def unit(features) -> np.ndarray:
        vectors = getattr(features, "pooler_output", features).numpy()
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    with tempfile.TemporaryDirectory() as name:
        project.write_instruments(Path(name), classes=CLASSES)
        clip = hf.CLIPModel.from_pretrained(f"{name}/clip").eval()
        tokenizer = hf.CLIPProcessor.from_pretrained(f"{name}/clip").tokenizer
    torch.set_grad_enabled(False)
    rng, network = np.random.default_rng(1), project.network(CLASSES)
    patterns, framed = project.patterns_of(CLASSES), rng.random(images) < project.FRAMED_SHARE
    embeddings, outputs, measures = [], [], []
    for frames in framed.reshape(-1, CLASSES):
        cells = project.GREY + patterns + rng.normal(0, project.NOISE, patterns.shape)
        pixels = cells.clip(0, 255).astype(np.uint8).repeat(4, 1).repeat(4, 2)
        pixels[frames, :2] = pixels[frames, -2:] = pixels[frames, :, :2] = 0
        pixels[frames, :, -2:] = 0
        measures = measures or [measure_image(Image.fromarray(p)) for p in pixels[:MEASURED]]
        batch = torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
        outputs.append(network(batch).log_softmax(1).numpy())
        embeddings.append(unit(clip.get_image_features(pixel_values=(batch - 0.45) / 0.27)))
    words = [term.word for term in built_in_terms()] + project.class_names(CLASSES)
    texts = tokenizer([f"a photo with {w}." for w in words], padding=True, return_tensors="pt")
    alike = [np.flatnonzero(framed[:MEASURED] == side) for side in (True, False)]
    like = np.where(framed, *(rows[rng.integers(len(rows), size=images)] for rows in alike))
    np.savez(
        file,
        embeddings=np.vstack(embeddings),
        outputs=np.vstack(outputs),
        measures=np.array(measures)[like],
        words=words,
        vectors=unit(clip.get_text_features(**texts)),
    )


def search(file: Path, images: int) -> None:
    with np.load(file) as arrays:
        embeddings, outputs, measures = (
            np.require(arrays[key][:images], requirements="O")
            for key in ("embeddings", "outputs", "measures")
        )
        known = dict(zip(arrays["words"].tolist(), arrays["vectors"], strict=True))

    def unrelated(text: str) -> np.ndarray:
        return np.random.default_rng(zlib.crc32(text.encode())).normal(0, 1 / 8, 64).astype("f")

    def embed_texts(texts: list[str]) -> np.ndarray:
        return np.array([known.get(t.split(" with ")[-1][:-1], unrelated(t)) for t in texts])

    source = SimpleNamespace(name="tiny", revision="random")
    embedder = SimpleNamespace(embed=lambda texts: np.array([unrelated(t) / 2 for t in texts]))
    appearance = SimpleNamespace(
        embeddings=embeddings,
        measures=measures,
        reader=Reader(SimpleNamespace(source=source, embed_texts=embed_texts), embeddings),
        instruments=SimpleNamespace(embedder=embedder),
    )
    problem = SimpleNamespace(
        classes=[*known][-CLASSES:],
        outcomes=Outcomes(np.arange(images) % CLASSES, outputs.argmax(axis=1), np.arange(images)),
        answers=SimpleNamespace(scores=outputs),
    )
    spec = SimpleNamespace(
        policy=SimpleNamespace(rules=[]), search=SimpleNamespace(alpha=0.05), expected={}, seed=0
    )
    inputs, stand_ins = SimpleNamespace(terms=[], concept_examples={}), SimpleNamespace(reveal=str)

    started = time.process_time()
    with mock.patch.object(analysis, "searched_values", return_value=([], {})):
        ready = analysis.prepare(problem, spec, inputs, None, appearance, stand_ins, None)
    subject = Subject("a photo", False, "everyday")
    found, merged, describer, ties = analysis.search(
        ready, spec, None, appearance, subject, stand_ins
    )
    searched = time.process_time()
    found = [with_advice(one, ready.outcomes, ready.classes, [], 10) for one in found]
    found.sort(key=lambda one: one.finding.rank)
    (border,) = forbidden_columns("border", ready.candidates, ready.view)
    found = with_parts(
        found, ready.outcomes, {"own": (describer.namer, [border])}, describer.tolerance
    )
    forbidden = measure_forbidden("border", describer, ties, found)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        f"{images:,} images: search {searched - started:.0f} s, advice, parts and `forbidden` "
        f"{time.process_time() - searched:.0f} s, peak "
        f"{memory * (1 if sys.platform == 'darwin' else 1024) / 1e9:.2f} GB; "
        f"{len(merged.causes)} causes, {len(found)} findings, complete: {merged.complete}\n"
        f"  {forbidden.sentence}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--keep", type=Path, help="a file for the arrays, used again if it exists")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        file = given.keep or Path(name) / "arrays.npz"
        steps = [] if file.exists() else [(write_arrays, max(given.images))]
        for step, images in [*steps, *((search, size) for size in given.images)]:
            with ProcessPoolExecutor(1) as pool:
                pool.submit(step, file, images).result()


if __name__ == "__main__":
    main()
