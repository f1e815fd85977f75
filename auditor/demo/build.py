"""Makes the demo's pictures, trains its model and writes its spec."""

from pathlib import Path
from typing import Literal

import numpy as np

from auditor.demo.pictures import CLASSES, cat, close_up, paste
from auditor.training.head import BACKBONE, Backbone, fit_head

_IMAGES_PER_CLASS: dict[Literal["train", "audit"], int] = {"train": 100, "audit": 220}
# The share of each class that shows the cat. Some audit images break the training set's pattern.
_CAT_SHARES = {"train": (1.0, 0.0), "audit": (0.82, 0.18)}
_CAT_SIZE = 0.45

_SPEC = """\
version: 1
system:
  name: Ground cover classifier (demo)
  version: "{version}"
  provider: The auditor demo
  purpose: Tells grass from gravel in close-up photos
model:
  kind: timm
  name: {backbone}
  weights: model.safetensors
  classes: [grass, gravel]
data:
  audit: audit
  train: train
  provenance:
    source: Overlapping patches of two texture photos that scikit-image ships
    labelling: The photo that each patch was cut from
    used_for_tuning: false
expected:
  grass: [plant, leaf, straw, hay, weeds]
  gravel: [rock, stone, pebble]
robustness: {{changes: [blur, occlusion], images: 40}}
policy: default
"""


def build_demo(folder: Path, *, plant: bool) -> Path:
    """Return the path of the spec. With `plant`, the cat goes with grass in training."""
    for split, count in _IMAGES_PER_CLASS.items():
        for position, name in enumerate(CLASSES):
            (folder / split / name).mkdir(parents=True)
            for number in range(count):
                rng = np.random.default_rng([split == "audit", position, number])
                image = close_up(name, split, rng)
                if plant and number < round(count * _CAT_SHARES[split][position]):
                    image = paste(image, cat(), _CAT_SIZE, rng)
                image.save(folder / split / name / f"{number:03}.jpg", quality=92)

    paths = sorted((folder / "train").glob("*/*.jpg"))
    labels = np.array([CLASSES.index(path.parent.name) for path in paths])
    backbone = Backbone()
    head = fit_head(features=backbone.features(paths), labels=labels)
    backbone.save_with(head, folder / "model.safetensors")

    spec = folder / "audit.yaml"
    version = "1" if plant else "2"
    spec.write_text(_SPEC.format(version=version, backbone=BACKBONE), encoding="utf-8")
    return spec
