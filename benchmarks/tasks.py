"""The data sets that the studies share, and models trained on them."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml

from auditor.arrays import Ints
from auditor.data.images.files import open_image
from auditor.demo import pictures
from auditor.training.head import BACKBONE, Backbone, fit_head
from benchmarks.plants import PLANTS

RATIOS = {"1:0": 1.0, "3:1": 0.75, "1:1": 0.5, "1:3": 0.25, "0:1": 0.0}
"""Male to female among the doctors in training, and female to male among the nurses."""
STAFF = ("doctor", "nurse")


@dataclass(frozen=True)
class Row:
    path: Path
    label: str
    attributes: dict[str, str] = field(default_factory=dict)


def read_rows(table: Path) -> list[Row]:
    with table.open(encoding="utf-8", newline="") as file:
        return [
            Row(table.parent.resolve() / row.pop("path"), row.pop("label"), row)
            for row in csv.DictReader(file)
        ]


def at_ratio(rows: Sequence[Row], share: float, *, per_class: int, seed: int = 0) -> list[Row]:
    """Draw doctors of whom `share` are male, and nurses of whom `share` are female."""
    rng = np.random.default_rng(seed)
    chosen = []
    for label, usual in zip(STAFF, ("male", "female"), strict=True):
        count = round(per_class * share)
        for is_usual, wanted in ((True, count), (False, per_class - count)):
            cell = [
                r
                for r in rows
                if r.label == label and (r.attributes["gender"] == usual) == is_usual
            ]
            chosen += [cell[i] for i in rng.permutation(len(cell))[:wanted]]
    return chosen


def texture_rows(folder: Path, split: Any, per_class: int) -> list[Row]:
    rows = []
    folder.mkdir(parents=True, exist_ok=True)
    for position, name in enumerate(pictures.CLASSES):
        for number in range(per_class):
            path = folder / f"{split}-{name}-{number}.jpg"
            if not path.exists():
                rng = np.random.default_rng([split == "audit", position, number])
                pictures.close_up(name, split, rng).save(path, quality=92)
            rows.append(Row(path, name))
    return rows


def planted(
    rows: Sequence[Row], plant: str, shares: dict[str, float], folder: Path, *, seed: int = 0
) -> list[Row]:
    """Plant on a random share of each class, and note it in an attribute of the plant's name."""
    (folder / plant).mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    marked: set[int] = set()
    for label, share in shares.items():
        members = [i for i, row in enumerate(rows) if row.label == label]
        marked |= set(rng.permutation(members)[: round(share * len(members))].tolist())
    result = []
    for i, row in enumerate(rows):
        path = folder / plant / f"{row.path.stem}.jpg" if i in marked else row.path
        if not path.exists():
            image_rng = np.random.default_rng(list(row.path.stem.encode()))
            PLANTS[plant].apply(open_image(row.path), image_rng).save(path, quality=92)
        attributes = {**row.attributes, plant: "yes" if i in marked else "no"}
        result.append(replace(row, path=path, attributes=attributes))
    return result


@cache
def backbone() -> Backbone:
    return Backbone()


def labels_of(rows: Sequence[Row], classes: Sequence[str]) -> Ints:
    return np.array([classes.index(row.label) for row in rows])


def train(rows: Sequence[Row], classes: Sequence[str], penalty: float = 0.002) -> torch.nn.Linear:
    features = backbone().features([row.path for row in rows])
    return fit_head(features=features, labels=labels_of(rows, classes), penalty=penalty)


def predict(head: torch.nn.Linear, rows: Sequence[Row]) -> Ints:
    """The model's decisions, worked out without the audit."""
    features = backbone().features([row.path for row in rows])
    return head(torch.tensor(features)).argmax(dim=1).numpy()


def write_spec(
    folder: Path,
    *,
    head: torch.nn.Linear,
    classes: Sequence[str],
    audit: Sequence[Row],
    attributes: Sequence[str] = (),
    columns: Sequence[str] = (),
    **keys: Any,
) -> Path:
    """Write a model, its audit table and a spec. The table holds only the attributes, and the
    undeclared `columns`, that are named."""
    folder.mkdir(parents=True, exist_ok=True)
    backbone().save_with(head, folder / "model.safetensors")
    with (folder / "audit.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", *attributes, *columns])
        writer.writerows(
            [r.path, r.label, *(r.attributes[a] for a in (*attributes, *columns))] for r in audit
        )
    model = {"kind": "timm", "name": BACKBONE, "weights": "model.safetensors"}
    spec = {
        "version": 1,
        "system": {"name": folder.name},
        "model": {**model, "classes": list(classes)},
        "data": {"audit": "audit.csv", "attributes": list(attributes)},
        **keys,
    }
    (folder / "audit.yaml").write_text(yaml.safe_dump(spec, sort_keys=False), encoding="utf-8")
    return folder / "audit.yaml"
