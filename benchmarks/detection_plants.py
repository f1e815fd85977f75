"""Made-up detections of people on real images, with one planted cause of misses or false boxes."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from pycocotools.mask import iou

from auditor.arrays import Bools, Floats

_PLANTED_MISSES = 0.6
"""The chance that the cause hides an object, beyond the background."""
_SHIPPED = (0.15, 0.9)
"""The chance that the detector gives a box of the pool: without the cause, and with it."""
_POOL = {"near a person": 70, "tableware": 60, "other": 89}
_INDOORS = {"furniture", "appliance", "electronic", "indoor", "kitchen"}


class Box(NamedTuple):
    image: int
    bounds: tuple[float, ...]
    on: str
    """COCO's supercategory of what it is drawn around."""


class Plant(NamedTuple):
    error: str
    place: str
    has: Callable[["World", Box], bool]


PLANTS = {
    "dark people": Plant("missed", "object", lambda w, b: w.grey(b) < w.dark_object),
    "at the edge": Plant("missed", "object", lambda w, b: w.is_at_edge(b)),
    "dark images": Plant("missed", "scene", lambda w, b: w.light[b.image] < w.light_thirds[0]),
    "indoors": Plant("missed", "scene", lambda w, b: bool(w.holds[b.image] & _INDOORS)),
    "on tableware": Plant("false", "object", lambda _, b: b.on == "kitchen"),
    "wide boxes": Plant("false", "object", lambda _, b: b.bounds[2] > b.bounds[3]),
    "bright images": Plant("false", "scene", lambda w, b: w.light[b.image] > w.light_thirds[1]),
    "with food": Plant("false", "scene", lambda w, b: "food" in w.holds[b.image]),
}


@dataclass
class World:
    """What is true comes from the annotations and the grey levels, and never from the scorer."""

    folder: Path

    def __post_init__(self) -> None:
        self.truth = truth = json.loads((self.folder / "instances.json").read_text("utf-8"))
        kinds = {kind["id"]: kind["supercategory"] for kind in truth["categories"]}
        self.greys = {
            image["id"]: np.asarray(
                Image.open(self.folder / "images" / image["file_name"]).convert("L")
            )
            for image in truth["images"]
        }
        self.things = [
            Box(own["image_id"], tuple(own["bbox"]), kinds[own["category_id"]])
            for own in truth["annotations"]
            if not own["iscrowd"]
        ]
        self.people = [box for box in self.things if box.on == "person"]
        self.holds = {n: {box.on for box in self.things if box.image == n} for n in self.greys}
        self.light = {n: float(grey.mean()) for n, grey in self.greys.items()}
        self.light_thirds = np.quantile([*self.light.values()], (1 / 3, 2 / 3))
        self.dark_object = np.quantile([*map(self.grey, self.people)], 1 / 3)

    def grey(self, box: Box) -> float:
        left, top, width, height = (max(int(number), 0) for number in box.bounds)
        return float(self.greys[box.image][top : top + height + 1, left : left + width + 1].mean())

    def is_at_edge(self, box: Box) -> bool:
        (left, top, width, height), (rows, columns) = box.bounds, self.greys[box.image].shape
        return min(left, top, columns - left - width, rows - top - height) < 5

    def usual_misses(self, boxes: list[Box]) -> Floats:
        """From about 40% for the smallest to 3% for the largest."""
        sides = np.sqrt([b.bounds[2] * b.bounds[3] / self.greys[b.image].size for b in boxes])
        return np.asarray(0.03 + 0.5 / (1 + (sides / 0.04) ** 2))

    @cached_property
    def pool(self) -> list[Box]:
        """The false boxes: badly placed ones, and those around other things."""
        rng, offered = np.random.default_rng(0), {kind: list[Box]() for kind in _POOL}
        for box in (self.things[n] for n in rng.permutation(len(self.things))):
            kind = {"person": "near a person", "kitchen": "tableware"}.get(box.on, "other")
            if box.on == "person":
                left, top, width, height = box.bounds
                down, across = rng.choice([-0.3, 0.3], 2)
                box = box._replace(
                    bounds=(left + across * width, top + down * height, width, height)
                )
            people = [own["bbox"] for own in self._annotated_people if own["image_id"] == box.image]
            if not people or iou([list(box.bounds)], people, [0] * len(people)).max() < 0.45:
                offered[kind].append(box)
        return [box for kind, count in _POOL.items() for box in offered[kind][:count]]

    def detections(self, plant: Plant | None, seed: int) -> list[Box]:
        """The true boxes are the right ones, so that the scorer sees each picture once."""
        rng = np.random.default_rng(seed)

        def having(boxes: list[Box], error: str) -> Bools:
            return np.array(
                [bool(plant and plant.error == error and plant.has(self, b)) for b in boxes]
            )

        found = (1 - self.usual_misses(self.people)) * (
            1 - _PLANTED_MISSES * having(self.people, "missed")
        )
        chances = np.append(found, np.take(_SHIPPED, 1 * having(self.pool, "false")))
        every = zip([*self.people, *self.pool], rng.random(len(chances)) < chances, strict=True)
        return [box for box, is_given in every if is_given]

    def write(self, folder: Path, boxes: list[Box]) -> Path:
        """Return the spec's file."""
        truth = self.truth | {
            "annotations": self._annotated_people,
            "categories": [{"id": 1, "name": "person"}],
        }
        given = [
            {"image_id": box.image, "category_id": 1, "bbox": box.bounds, "score": 0.9}
            for box in boxes
        ]
        model = {"kind": "predictions", "file": "boxes.json", "task": "detection"}
        spec = {
            "version": 1,
            "system": {"name": "People"},
            "model": model | {"thresholds": {"person": 0.5}},
            "data": {"audit": "truth.json", "images": str(self.folder.resolve() / "images")},
            "analyses": ["shortcuts"],
        }
        for name, content in {"truth.json": truth, "boxes.json": given, "audit.yaml": spec}.items():
            (folder / name).write_text(json.dumps(content), encoding="utf-8")
        return folder / "audit.yaml"

    @cached_property
    def _annotated_people(self) -> list[dict[str, Any]]:
        return [own for own in self.truth["annotations"] if own["category_id"] == 1]
