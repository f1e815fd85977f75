"""Image files, the digests that stand for them in the cache, and passes over them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray
from PIL.Image import Image

from auditor.data.dataset import Crop, Dataset
from auditor.data.images.files import AS_VIEWED, Reading, holding_image, list_images, open_image
from auditor.errors import InputError
from auditor.record.digests import digest_file
from auditor.runtime.cache import Cache
from auditor.runtime.passes import Pass

_FEWEST_EXAMPLES = 3
_FIX_HERE = "Run the command again, and leave the images as they are until it ends."
_FIX_ON_WORKERS = "Every worker must see this run's images at the same paths."


class ImageFile(NamedTuple):
    path: Path
    digest: str
    reading: Reading = AS_VIEWED
    hidden: bool = False
    """It may identify a patient. It is measured, but the bundle must not hold it."""
    box: Crop | None = None
    """The part that is meant, where that is not the whole picture."""

    @property
    def key(self) -> str:
        """Stands for its pixels in the cache."""
        return f"{self.digest} {tuple(self.reading)}{self.box or ''}"

    def part_of(self, picture: Image) -> Image:
        return picture.crop(self.box) if self.box else picture


def files_of(dataset: Dataset, rows: Iterable[int] | None = None) -> list[ImageFile]:
    def file(row: int) -> ImageFile:
        digest, box = dataset.digests[row], dataset.boxes[row] if dataset.boxes else None
        return ImageFile(dataset.paths[row], digest, dataset.reading, digest in dataset.hidden, box)

    return [*map(file, range(len(dataset)) if rows is None else rows)]


def example_files(folder: Path, reading: Reading, *, where: str) -> list[ImageFile]:
    paths = list_images(folder)
    if len(paths) < _FEWEST_EXAMPLES:
        raise InputError(
            f"{where}: {folder} holds {len(paths)} images. Put at least {_FEWEST_EXAMPLES} "
            "examples there; 20 or more work best."
        )
    return [ImageFile(path, digest_file(path), reading) for path in paths]


class Decoded(NamedTuple):
    path: Path
    image: Image


def open_checked(file: ImageFile) -> Image:
    """For a picture whose result is cached."""
    _require_same(file, _FIX_HERE)
    return file.part_of(open_image(file.path, file.reading))


def _require_same(file: ImageFile, fix: str) -> None:
    """A result is stored under the digest, so other bytes would mislead every later run."""
    try:
        same = digest_file(file.path) == file.digest
    except OSError as error:
        raise InputError(f"{file.path} cannot be read ({error.strerror}). {fix}") from error
    if not same:
        raise InputError(f"{file.path} is not the file that this run checked. {fix}")


@contextmanager
def _open(file: ImageFile, fix: str = _FIX_HERE) -> Iterator[Decoded]:
    _require_same(file, fix)
    with holding_image(file.path, file.reading) as opened:
        yield Decoded(file.path, file.part_of(opened.image))


def file_pass(**fields: Any) -> Pass:
    """A pass over `ImageFile`s, whose `prepare` takes a `Decoded`."""
    return Pass(read=_open, read_elsewhere=partial(_open, fix=_FIX_ON_WORKERS), **fields)


def image_pass(*, prepare: Callable[[Any, Image], Any], **fields: Any) -> Pass:
    """The same, where `prepare` takes the picture alone."""
    return file_pass(prepare=partial(_with_image, prepare), **fields)


def run_on_files(work: Pass, files: Sequence[ImageFile], cache: Cache) -> NDArray[Any]:
    (results,) = cache.run(work, files, keys=[file.key for file in files])
    return results


def _with_image(prepare: Callable[[Any, Image], Any], model: Any, opened: Decoded) -> Any:
    return prepare(model, opened.image)
