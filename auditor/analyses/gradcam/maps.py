"""Grad-CAM maps of the model's own answers."""

from collections.abc import Iterable

import numpy as np
from PIL.Image import Image

from auditor.analyses.gradcam.algorithm import gradcam, over_whole_picture, sanity_check
from auditor.analyses.shared.gallery import Gallery
from auditor.analyses.shared.mining import Mining
from auditor.analyses.shared.network import network_and_layer, scope
from auditor.analyses.shared.regions import SIDE
from auditor.arrays import Floats
from auditor.instruments.images import open_checked
from auditor.models.torch_model import GRADIENT_BATCH_SIZE
from auditor.record.evidence import Picture
from auditor.record.explanations import GradCamSummary

# Shuffling the weights takes about a second, and is done once for each batch.
_CHECKS_A_BATCH = 256


class GradCam:
    """Maps by row of `Mining.images`. Any call may raise NotAvailableError."""

    def __init__(self, mining: Mining, gallery: Gallery) -> None:
        spec, self._cache, self._gallery = mining.spec, mining.appearance.cache, gallery
        self._model, self._layer = network_and_layer(
            mining.model, spec, self._cache, "gradcam_layer"
        )
        self._images, self._readout, self._seed = mining.images, mining.problem.readout, spec.seed
        assert self._layer.grid is not None
        self._grid = self._layer.grid
        self._stored: dict[int, Floats] = {}
        """The picture's width and height, then its flattened map."""
        self._passed: dict[int, bool] = {}

    def compute(self, rows: Iterable[int]) -> None:
        if rows := sorted(set(rows) - set(self._stored)):
            found = self._cache.map(
                self._run,
                rows,
                keys=self._keys(rows),
                scope=scope(self._model, "gradcam", self._layer.name),
                batch_size=GRADIENT_BATCH_SIZE,
                description="Drawing Grad-CAM maps",
            )
            self._stored.update(zip(rows, found, strict=True))

    def check(self, rows: Iterable[int]) -> None:
        """Compute these maps, and put each to the weight-randomization check."""
        rows = sorted(set(rows))
        self.compute(rows)
        passed = self._cache.map(
            self._run_check,
            rows,
            keys=self._keys(rows),
            scope=scope(self._model, "sanity check", self._layer.name, self._seed),
            batch_size=_CHECKS_A_BATCH,
            description="Checking Grad-CAM maps",
        )
        self._passed.update(zip(rows, map(bool, passed), strict=True))

    def heat(self, row: int) -> Floats:
        """Return a computed map over the whole picture, from 0 to 1."""
        width, height = map(int, self._stored[row][:2])
        box = self._model.crop_box((width, height))
        return over_whole_picture(self._map(row), box, (width, height), SIDE)

    def added_to(self, picture: Picture, row: int) -> Picture:
        drawn = self._gallery.picture(self._images, row, maps={"gradcam": self.heat(row)})
        passed = self._passed.get(row)
        return picture.model_copy(
            update={"maps": picture.maps | drawn.maps, "gradcam_passed": passed}
        )

    def summary(self) -> GradCamSummary:
        failed = sum(not passed for passed in self._passed.values())
        return GradCamSummary(
            layer=self._layer.name, grid=self._grid, maps=len(self._passed), failed=failed
        )

    def _keys(self, rows: list[int]) -> list[str]:
        pairs = zip(rows, self._answers(rows), strict=True)
        return [f"{self._images.files[row].key} {answer}" for row, answer in pairs]

    def _answers(self, rows: list[int]) -> list[int]:
        """As columns of the network's outputs."""
        return [*map(self._readout.column, self._images.predictions[rows].tolist())]

    def _map(self, row: int) -> Floats:
        return self._stored[row][2:].reshape(self._grid)

    def _run(self, rows: list[int]) -> Floats:
        sizes = []

        def opened(row: int) -> Image:
            sizes.append((picture := open_checked(self._images.files[row])).size)
            return picture

        maps = gradcam(self._model, self._layer, map(opened, rows), self._answers(rows))
        return np.hstack([sizes, maps.reshape(len(rows), -1)]).astype(np.float32)

    def _run_check(self, rows: list[int]) -> Floats:
        images = (open_checked(self._images.files[row]) for row in rows)
        maps, answers = np.stack([self._map(row) for row in rows]), self._answers(rows)
        check = sanity_check(self._model, self._layer, images, answers, maps, seed=self._seed)
        return check.passed.astype(np.float32)
