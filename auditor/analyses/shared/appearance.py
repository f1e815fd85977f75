"""What the scorer and the pixel measures make of a set of pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from auditor.analyses.shared.regions import smooth_maps
from auditor.arrays import Floats
from auditor.data.dataset import Dataset
from auditor.instruments.images import files_of
from auditor.instruments.instruments import Instruments
from auditor.instruments.pixels import measure_files
from auditor.instruments.reader import Reader
from auditor.runtime.batches import batched
from auditor.runtime.cache import Cache


@dataclass(frozen=True, eq=False)
class Appearance:
    """Each network runs only if it is needed."""

    images: Dataset
    instruments: Instruments
    cache: Cache
    scaled_by: "Appearance | None" = None
    """Other pictures that set the scale of words."""

    def of(self, images: Dataset) -> "Appearance":
        """Other pictures, on the same scale."""
        return replace(self, images=images, scaled_by=self)

    @cached_property
    def embeddings(self) -> Floats:
        return self.instruments.scorer.embed_images(files_of(self.images))

    @cached_property
    def measures(self) -> Floats:
        return measure_files(files_of(self.images), self.cache)

    @cached_property
    def reader(self) -> Reader:
        if self.scaled_by:
            return self.scaled_by.reader
        return Reader(self.instruments.scorer, self.embeddings)

    def patch_maps(self, rows: Sequence[int], directions: Floats) -> Floats:
        """Return directions by pictures by a region's grid: how well each fits each place."""
        scores = [
            patches.astype(np.float32) @ directions.T
            for batch in batched(rows, 256)
            for patches in self.instruments.scorer.embed_patches(files_of(self.images, batch))
        ]
        return np.stack([smooth_maps(maps) for maps in np.moveaxis(np.stack(scores), -1, 0)])
