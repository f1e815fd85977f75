"""The time and memory of a detector's measures and rules, against pycocotools' own evaluation.

python -m benchmarks.detection_scale [--images 5000 50000]
"""

import argparse
import contextlib
import io
import json
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from auditor.analyses.audit import Audit
from auditor.analyses.inputs import read_inputs
from auditor.analyses.shared.gallery import Gallery
from auditor.data.boxes.types import Detections, Objects
from auditor.data.dataset import Dataset
from auditor.engine import measure
from auditor.models.interface import Outputs
from auditor.policy.evaluate import judge
from auditor.record.bundle import POLICY, SPEC
from auditor.record.digests import digest_bytes
from auditor.spec.loading import load_spec
from benchmarks.tables import print_table

CLASSES, BOXES, SIDE = 80, 100, 640


def made_up(images: int) -> tuple[list[Objects], list[Detections]]:
    """About seven objects an image, as in COCO. A third of the boxes lie near one."""
    rng, shares = np.random.default_rng(0), 1 / np.arange(1, CLASSES + 1)
    truth, answers = [], []
    for count in rng.integers(1, 14, images):
        bounds = rng.uniform([0, 0, 10, 10], [400, 400, 240, 240], (count + BOXES, 4))
        classes, plain = (
            rng.choice(CLASSES, len(bounds), p=shares / shares.sum()),
            np.zeros(count, bool),
        )
        truth.append(Objects((SIDE, SIDE), bounds[:count].copy(), classes[:count], plain, plain))
        rows = np.append(np.arange(BOXES // 3) % count, np.arange(count, len(bounds)))[:BOXES]
        scores = np.where(np.arange(BOXES) < count, rng.beta(4, 2, BOXES), rng.beta(1, 6, BOXES))
        moved = np.abs(bounds[rows] + rng.normal(0, 5, (BOXES, 4)))
        answers.append(Detections(moved, classes[rows], scores))
    return truth, answers


def baseline(images: int) -> float:
    def dataset(each: list) -> COCO:
        rows = [
            {"image_id": image, "category_id": int(own.classes[n]), "bbox": box, "iscrowd": 0}
            | {"area": box[2] * box[3], "score": float(getattr(own, "scores", own.classes)[n])}
            for image, own in enumerate(each)
            for n, box in enumerate(own.bounds.tolist())
        ]
        made = COCO()
        made.dataset = {
            "images": [{"id": image} for image in range(images)],
            "categories": [{"id": index} for index in range(CLASSES)],
            "annotations": [row | {"id": n} for n, row in enumerate(rows, 1)],
        }
        made.createIndex()
        return made

    with contextlib.redirect_stdout(io.StringIO()):
        evaluation, start = COCOeval(*map(dataset, made_up(images)), "bbox"), time.process_time()
        evaluation.evaluate()
        evaluation.accumulate()
    return time.process_time() - start


def audited(images: int) -> float:
    """From the boxes to the verdict, under the policy `strict` and with one attribute."""
    truth, answers = made_up(images)
    with tempfile.TemporaryDirectory() as name:
        spec = load_spec(_small_project(folder := Path(name)))
        inputs, names = read_inputs(spec), [f"{n}.jpg" for n in range(images)]
        dataset = Dataset(
            paths=[*map(Path, names)],
            names=names,
            digests=[digest_bytes(name.encode()) for name in names],
            labels=np.array([np.bincount(own.classes, minlength=CLASSES) for own in truth]),
            units=np.arange(images),
            attributes={"site": [f"site {n % 3}" for n in range(images)]},
            objects=truth,
        )
        summary = inputs.data.summary.model_copy(update={"n": images, "listed": images})
        data = replace(inputs.data, audit=dataset, summary=summary)
        audit = Audit(spec, replace(inputs, data=data), Gallery(None), verdict_only=True)
        audit.outputs = Outputs(np.zeros((images, CLASSES)), None, answers)
        for file in (SPEC, POLICY):
            (folder / file).touch()
        start = time.process_time()
        judge(measure(audit, folder, datetime.now(UTC))[0])
        return time.process_time() - start


def _small_project(folder: Path) -> dict:
    """It gives the model and the spec. Its one image is then replaced."""
    Image.new("RGB", (SIDE, SIDE)).save(folder / "0.png")
    box = {"id": 1, "image_id": 0, "category_id": 0, "bbox": [0, 0, 50, 50]}
    truth = {
        "images": [{"id": 0, "file_name": "0.png", "width": SIDE, "height": SIDE}],
        "categories": [{"id": index, "name": f"class {index}"} for index in range(CLASSES)],
        "annotations": [box],
    }
    (folder / "truth.json").write_text(json.dumps(truth), encoding="utf-8")
    (folder / "boxes.json").write_text(json.dumps([box | {"score": 0.1}]), encoding="utf-8")
    model = {"kind": "predictions", "file": str(folder / "boxes.json"), "task": "detection"}
    return {
        "version": 1,
        "system": {"name": "Scale"},
        "model": model | {"thresholds": 0.5},
        "data": {"audit": str(folder / "truth.json"), "images": str(folder)},
        "analyses": ["groups"],
        "policy": "strict",
    }


def with_memory(work, images: int) -> tuple[float, float]:
    return work(images), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[5000, 50_000])
    sizes, rows = parser.parse_args().images, []
    for work, images in [(baseline, sizes[0]), *((audited, size) for size in sizes)]:
        with ProcessPoolExecutor(1) as alone:
            rows.append((work.__name__, images, *alone.submit(with_memory, work, images).result()))
    print_table(
        ["Work", "Images", "CPU time", "Against pycocotools", "Peak memory"],
        (
            [w, f"{n:,}", f"{t:.0f} s", f"{t / rows[0][2]:.2f}", f"{m:.2f} GB"]
            for w, n, t, m in rows
        ),
    )
