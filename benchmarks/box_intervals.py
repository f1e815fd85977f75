"""How often a detector's intervals cover the truth, when the objects of one image fail together.

python -m benchmarks.box_intervals [--draws 400]
"""

import argparse

import numpy as np
from scipy.special import expit

from auditor.data.boxes.types import Detections, Objects
from auditor.record.base import Estimate
from auditor.stats.intervals import rate_interval
from auditor.tasks.detection.figures import Shipped
from auditor.tasks.detection.matching import match
from benchmarks.tables import print_table

SETTINGS = {
    "30 images, 70% found": (30, 1.4),
    "100 images, 70% found": (100, 1.4),
    "60 images, 93% found": (60, 4.0),
}


def audit(images: int, ease: float, rng: np.random.Generator) -> dict[str, Estimate]:
    """An image has one to a dozen objects. Its hardness moves its misses and its false boxes."""
    truth, answers = [], []
    for count, hardness in zip(
        rng.geometric(0.3, images).clip(1, 12), rng.normal(0, 2, images), strict=True
    ):
        bounds = np.c_[np.arange(count) * 50, np.zeros(count), np.full((count, 2), 30)]
        plain = np.zeros(count, dtype=bool)
        truth.append(Objects((1000, 200), bounds, plain.astype(int), plain, plain))
        seen = bounds[rng.random(count) < expit(ease - hardness)]
        false = np.tile([0, 100, 30, 30], (rng.poisson(0.3 * np.exp(hardness / 2)), 1))
        boxes = np.vstack([seen + rng.normal(0, 1, seen.shape) * expit(hardness) * 2, false])
        scores = np.append(rng.uniform(0.55, 1, len(seen)), rng.uniform(0.3, 0.8, len(false)))
        answers.append(Detections(boxes, np.zeros(len(boxes), dtype=int), scores))
    (matches,) = match(truth, answers, 1, 0.5)
    shipped = Shipped(matches, 0.5, 0.5, truth, np.arange(images))
    found = shipped.figures()
    return {
        "Recall": rate_interval(hits=shipped.found, units=matches.objects.images),
        "Precision": found["precision"],
        "F1": found["f1"],
        "AP": found["average_precision"],
        "False boxes an image": found["boxes"].false_boxes.per_image,
        "Misses an image": found["boxes"].errors["missed"].per_image,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=400)
    rng, draws, rows = np.random.default_rng(0), parser.parse_args().draws, []
    for name, (images, ease) in SETTINGS.items():
        true = {measure: own.value for measure, own in audit(30_000, ease, rng).items()}
        audits = [audit(images, ease, rng) for _ in range(draws)]
        covered = [[a[m].low <= value <= a[m].high for m, value in true.items()] for a in audits]
        rows.append([name, *(f"{share:.1%}" for share in np.mean(covered, axis=0))])
    print_table(["", *true], rows)
