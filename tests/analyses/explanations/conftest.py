"""A small world: red and green pictures, some with a blue square, and a scorer that sees it."""

import csv
import zlib

import numpy as np
import pytest
import torch
import yaml
from PIL import Image
from torch import nn

from auditor.analyses.audit import Audit
from auditor.analyses.inputs import read_inputs
from auditor.analyses.services import Services
from auditor.analyses.shared.gallery import Gallery
from auditor.data.images.files import open_image
from auditor.engine import run_audit
from auditor.instruments.embedder import Embedder
from auditor.instruments.scorer import Scorer
from auditor.instruments.source import Source
from auditor.spec.loading import load_spec
from tests import repeated_work

CLASSES = {"apple": (200, 20, 20), "pear": (20, 200, 20)}
SIDE, WIDTH = 48, 16
_GRIDS = {}


class World:
    """Half of each class has the square. Each unit has two pictures, one of each kind."""

    def __init__(self, folder):
        self.folder, self.rows = folder, []
        self._random = np.random.default_rng(0)
        for label in CLASSES:
            for number in range(60):
                name = self.picture(f"images/{label}-{number}.png", label, marked=number % 2)
                mark = "marked" if number % 2 else "plain"
                unit = f"{label}-{number // 2}"
                self.rows.append({"path": name, "label": label, "mark": mark, "tree": unit})

    def picture(self, name, label, *, marked):
        pixels = self._random.integers(-20, 21, (SIDE, SIDE, 3)) + CLASSES[label]
        if marked:
            top, left = 6 * self._random.integers(0, 7, 2)
            pixels[top : top + 12, left : left + 12] = (0, 0, 255)
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(self.folder / name)
        return name

    def table(self, name, rows):
        with (self.folder / name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return name

    def spec(self, *, data=None, **keys):
        sizes = {"resize": [SIDE, SIDE], "size": SIDE, "mean": 0, "std": 1}
        model = {"kind": "python", "name": "unused:build", "preprocessing": sizes}
        spec = {
            "version": 1,
            "system": {"name": "Fruit"},
            "model": model | {"classes": list(CLASSES)},
            "data": {"audit": self.table("audit.csv", self.rows), "attributes": ["mark"]}
            | (data or {}),
            "search": {"vocabulary": ["blue square"]},
            "analyses": ["groups", "shortcuts", "gradcam", "tcav", "interventions"],
        }
        (self.folder / "audit.yaml").write_text(yaml.safe_dump(spec | keys), encoding="utf-8")
        return load_spec(self.folder / "audit.yaml")

    def network(self, *, blue=30.0):
        """It says apple for red and pear for green, and blue pulls toward apple by this much."""
        network = nn.Sequential(
            nn.Conv2d(3, 3, 3, 3),
            nn.ReLU(),
            nn.Conv2d(3, 3, 1),
            nn.LeakyReLU(0.02),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(3, 2, bias=False),
        )
        network[0].weight.data = torch.eye(3)[..., None, None].repeat(1, 1, 3, 3) / 9
        network[2].weight.data = torch.eye(3)[..., None, None]
        network[0].bias.data.zero_()
        network[2].bias.data.fill_(-0.3)
        network[-1].weight.data = torch.tensor([[1.0, 0, blue], [0, 1, -blue]])
        return network.eval()

    def open(self, network, **keys):
        spec = self.spec(**keys)
        audit = Audit(spec, read_inputs(spec, network), Gallery(self.folder))
        return Services(audit, *audit.problems)

    def run(self, network=None, **keys):
        network = None if "model" in keys else network or self.network()
        return run_audit(self.spec(**keys), self.folder / "bundle", model=network)


@pytest.fixture
def world(tmp_path, monkeypatch):
    def find(*, role, name, dtype, where):
        return Source(role, "stand-in", tmp_path, "0", dtype, where)

    def patches(_, files):
        return [_grid(file).copy() for file in files]

    def images(_, files):
        # Like a real scorer's, the vector makes much of a small thing that stands out.
        return _unit(np.stack([grid.max(axis=(0, 1)) for grid in patches(_, files)]))

    def texts(_, texts):
        seeds = (np.random.default_rng(zlib.crc32(text.encode())) for text in texts)
        vectors = np.stack([random.normal(size=WIDTH) for random in seeds])
        vectors[:, 2] = 0
        vectors[["blue square" in text for text in texts]] = np.eye(WIDTH)[2]
        vectors[["unicorn" in text for text in texts]] = np.eye(WIDTH)[3]
        return _unit(vectors)

    monkeypatch.setenv("AUDITOR_CACHE", str(tmp_path / "cache"))
    repeated_work.share_between_audits(monkeypatch)
    repeated_work.shorten_the_vocabulary(monkeypatch)
    monkeypatch.setattr(Source, "find", find)
    monkeypatch.setattr(Embedder, "embed", texts)
    for name, method in (("texts", texts), ("images", images), ("patches", patches)):
        monkeypatch.setattr(Scorer, f"embed_{name}", method)
    return World(tmp_path)


def _grid(file):
    if file.digest not in _GRIDS:
        grid = np.asarray(open_image(file.path).reduce(6), dtype=float)
        _GRIDS[file.digest] = _unit(np.pad(grid, ((0, 0), (0, 0), (0, WIDTH - 3))))
    return _GRIDS[file.digest]


def _unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)
