"""An image file and the digest that stands for it in the cache."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from auditor.data.dataset import Dataset
from auditor.data.images import list_images
from auditor.errors import InputError
from auditor.record.digests import digest_file

_FEWEST_EXAMPLES = 3


class ImageFile(NamedTuple):
    path: Path
    digest: str


def files_of(dataset: Dataset, rows: Iterable[int] | None = None) -> list[ImageFile]:
    chosen = range(len(dataset)) if rows is None else rows
    return [ImageFile(dataset.paths[row], dataset.digests[row]) for row in chosen]


def example_files(folder: Path, *, where: str) -> list[ImageFile]:
    paths = list_images(folder)
    if len(paths) < _FEWEST_EXAMPLES:
        raise InputError(
            f"{where}: {folder} holds {len(paths)} images. Put at least {_FEWEST_EXAMPLES} "
            "examples there; 20 or more work best."
        )
    return [ImageFile(path, digest_file(path)) for path in paths]
