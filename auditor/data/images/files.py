"""Image files to 8-bit RGB pixels."""

import functools
import io
import os
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from PIL import ExifTags, Image, ImageCms, ImageFile, UnidentifiedImageError

from auditor.data.images.depth import DeepPicture, Depth
from auditor.data.images.dicom import files as dicom_files
from auditor.data.images.dicom import pixels as dicom_pixels
from auditor.data.images.file_facts import dicom_facts, file_facts
from auditor.errors import InputError
from auditor.spec.schema import DataSpec

MAX_PIXELS = 120_000_000
MAX_BYTES = 256 * 2**20
_MOST_PIXELS_HELD = 25_000_000

_PILLOW_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".avif", ".gif", ".bmp"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".heic", ".heif"),
}
SUFFIXES = _PILLOW_SUFFIXES | {".dcm", ".dicom"}
_VOLUME_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".mha", ".mhd")
# Pillow knows more, but some of the others start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000", "HEIF")
_SYSTEM_FILES = {"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir", "icon\r"}
_SYSTEM_FILES |= {"dicomdir"}
_PNG_TAGS = re.compile(rb"eXIf|Raw profile type exif|XML:com.adobe.xmp")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# MAX_PIXELS replaces this warning, which starts below the size of some phones' photos.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class UnreadableImageError(InputError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path} cannot be read as an image: {reason}.")
        self.reason = reason

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        return InputError, (str(self),)


class _WholeFilesOnly:
    """WeasyPrint and many training scripts tell Pillow, for the whole process, to fill in a file
    that is cut short. That setting is off while any thread decodes, and is then put back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readers = 0
        self._earlier = False

    def __enter__(self) -> None:
        with self._lock:
            if not self._readers:
                self._earlier = ImageFile.LOAD_TRUNCATED_IMAGES
                ImageFile.LOAD_TRUNCATED_IMAGES = False
            self._readers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._readers -= 1
            if not self._readers:
                ImageFile.LOAD_TRUNCATED_IMAGES = self._earlier


class _PixelBudget:
    """What all threads together may hold. A picture that is larger still waits to be alone."""

    def __init__(self, most: int) -> None:
        self._most, self._held = most, 0
        self._freed = threading.Condition()

    @contextmanager
    def holding(self, pixels: int) -> Iterator[None]:
        with self._freed:
            self._freed.wait_for(lambda: not self._held or self._held + pixels <= self._most)
            self._held += pixels
        try:
            yield
        finally:
            with self._freed:
                self._held -= pixels
                self._freed.notify_all()


_whole_files_only = _WholeFilesOnly()
_budget = _PixelBudget(_MOST_PIXELS_HELD)


class Reading(NamedTuple):
    """How a file's samples become pixels. The default is what a photo viewer shows."""

    stored: bool = False
    """Ignore orientation, colour profile and transparency, as torchvision and timm do, and a
    DICOM file's own window and inversion, as pydicom's `pixel_array` does."""
    bits: int | None = None
    window: tuple[float, float] | None = None
    """The values of a deep picture that are black and white."""

    @classmethod
    def of(cls, data: DataSpec) -> Self:
        return cls(data.decoding == "stored", data.bits, data.window.ends if data.window else None)


AS_VIEWED = Reading()


class Examined(NamedTuple):
    image: Image.Image
    two_readings: bool
    """Whether a viewer shows other pixels than those stored."""
    depth: Depth | None
    facts: tuple[str, ...]


def open_image(
    path: Path, reading: Reading = AS_VIEWED, *, at_least: int | None = None
) -> Image.Image:
    """With `at_least`, a JPEG may be decoded smaller and faster, down to so many pixels a side."""
    return _decode(Path(path), reading, at_least, lambda _: None).image


@contextmanager
def holding_image(
    path: Path, reading: Reading, *, at_least: int | None = None
) -> Iterator[Examined]:
    """As `open_image`, for many threads: each waits until there is room for its pixels."""
    with ExitStack() as held:
        yield _decode(path, reading, at_least, lambda n: held.enter_context(_budget.holding(n)))


def _decode(
    path: Path, reading: Reading, at_least: int | None, reserve: Callable[[int], object]
) -> Examined:
    _check_size(path)
    if is_dicom(path):
        return _decode_dicom(path, reading, reserve)
    try:
        with _whole_files_only, Image.open(path, formats=_formats()) as file:
            if file.width * file.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            size = file.size
            if at_least:
                file.draft(None, (at_least, at_least))
            reserve(file.width * file.height)
            deep = DeepPicture(file, path)
            file.load()
            image, depth = (
                deep.to_eight_bits(reading.bits, reading.window) if deep.is_deep else (file, None)
            )
            viewed = None if reading.stored else _as_viewed(image, file)
            pixels = viewed or _without_alpha(image).convert("RGB")
            facts = file_facts(file, size)
    except Exception as error:  # Decoders raise nearly every built-in type on damaged files.
        raise UnreadableImageError(path, _reason(error, path)) from None
    pixels.info = {}
    return Examined(pixels, viewed is not None, depth, facts)


def _decode_dicom(path: Path, reading: Reading, reserve: Callable[[int], object]) -> Examined:
    if (count := count_pixels(path)) > MAX_PIXELS:
        raise UnreadableImageError(path, _reason(Image.DecompressionBombError(), path))
    reserve(count)
    try:
        with _whole_files_only:
            image, two_readings, depth = dicom_pixels.decode(
                path, reading.bits, reading.window, as_stored=reading.stored
            )
    except (dicom_files.RefusedError, ImportError) as error:
        reason = dicom_files.NEEDS_EXTRA if isinstance(error, ImportError) else str(error)
        raise UnreadableImageError(path, reason) from None
    except Exception:
        raise UnreadableImageError(path, "the DICOM file is damaged or cut short") from None
    return Examined(image.convert("RGB"), two_readings, depth, dicom_facts(image.size))


def is_dicom(path: Path) -> bool:
    """Scanners give their files any name, but other pictures are not opened just to find out."""
    return path.suffix.lower() not in _PILLOW_SUFFIXES and dicom_files.starts_as_dicom(path)


def count_pixels(path: Path) -> int:
    """Return the size that the file's header states, or 0 if it has no readable header."""
    try:
        _check_size(path)
        if is_dicom(path):
            return dicom_files.count_pixels(path)
        with Image.open(path, formats=_formats()) as image:
            return image.width * image.height
    except Exception:
        return 0


class Shape(NamedTuple):
    size: tuple[int, int]
    """Width and height, as the picture is read."""
    is_turned: bool = False
    """A viewer turns or mirrors it."""
    swaps: bool = False
    """That changes its width and height."""


def shape_of(path: Path, reading: Reading) -> Shape | None:
    """Return None for a file with no readable header."""
    try:
        _check_size(path)
        if is_dicom(path):
            header = dicom_files.read(path)
            return Shape((int(header.Columns), int(header.Rows)))
        with Image.open(path, formats=_formats()) as file:
            # Pillow turns a TIFF as it opens it, and decodes a whole PNG to look for its tags.
            is_plain = file.format == "PNG" and not _PNG_TAGS.search(path.read_bytes())
            turn = None if is_plain or file.format == "TIFF" else _turn(file)
            width, height = file.size
    except Exception:
        return None
    swaps = width != height and turn in [_TURNS[number] for number in (5, 6, 7, 8)]
    size = (height, width) if swaps and not reading.stored else (width, height)
    return Shape(size, turn is not None, swaps)


def list_images(folder: Path) -> list[Path]:
    """Return the images in a folder and its subfolders, sorted. Raise InputError if it has none."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give a folder of images.")
    images = [file for file in visible_files(folder) if looks_like_image(file)]
    if not images:
        raise InputError(f"{folder} holds no image. Put some in, or name another folder.")
    return images


def visible_entries(folder: Path) -> list[Path]:
    """Return a folder's entries, sorted, without those that file managers hide."""
    entries = [
        entry
        for entry in sorted(folder.iterdir(), key=lambda entry: entry.name)
        if not entry.name.startswith(".") and entry.name.lower() not in _SYSTEM_FILES
    ]
    # A link to one image is skipped and counted. A link to a folder hides who knows how many.
    for link in entries:
        if link.suffix.lower() not in SUFFIXES and link.is_symlink() and not link.exists():
            raise InputError(
                f"{link} is a link to {link.readlink()}, which does not exist. Mount or restore "
                "what it points to, or delete the link."
            )
    return entries


def visible_files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # A link back to a parent.
        return
    for entry in visible_entries(folder):
        if entry.is_dir():
            yield from visible_files(entry, (*above, real))
        else:
            yield entry


def looks_like_image(path: Path) -> bool:
    """Tell whether a file is an image by its name or by its first bytes. It may yet be damaged."""
    return path.suffix.lower() in SUFFIXES or is_dicom(path) or count_pixels(path) > 0


@functools.cache
def _formats() -> tuple[str, ...]:
    Image.init()
    with suppress(ImportError):
        import pillow_heif

        pillow_heif.register_heif_opener()
    return tuple(name for name in _FORMATS if name in Image.OPEN)


def _check_size(path: Path) -> None:
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on an overlong name
        if os.path.isdir(path) and any(map(is_dicom, path.rglob("*"))):  # noqa: PTH112
            raise UnreadableImageError(
                path, "it is a folder with a DICOM series, and an audit takes single pictures"
            )
        there = os.path.exists(path)  # noqa: PTH110
        raise UnreadableImageError(path, "it is not a file" if there else "the file does not exist")
    size = path.stat().st_size
    if size == 0:
        raise UnreadableImageError(path, "the file is empty")
    if size > MAX_BYTES:
        raise UnreadableImageError(path, f"the file is past the limit of {MAX_BYTES // 2**20} MB")


def _reason(error: Exception, path: Path) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return f"the image is past the limit of {MAX_PIXELS // 10**6} million pixels"
    if isinstance(error, PermissionError):
        return "there is no permission to read the file"
    if isinstance(error, UnidentifiedImageError):
        with path.open("rb") as file:
            head = file.read(132)
        if head[128:] == b"DICM":
            return "it is a DICOM file with another format's suffix (rename it to end in .dcm)"
        if path.name.lower().endswith(_VOLUME_SUFFIXES):
            return "it is a volume, and an audit takes single pictures"
        if head.startswith(b"version https://git-lfs"):
            return "the file is a Git LFS pointer (run: git lfs pull)"
        if head[4:11] in (b"ftyphei", b"ftypmif") and "HEIF" not in _formats():
            return "HEIC photos need an extra (in auditor's repository: pip install '.[heic]')"
        return "the file is not an image in a known format"
    if "truncated" in str(error).lower():
        return "the file is cut short"
    return "the file is damaged"


def _turn(image: Image.Image) -> Image.Transpose | None:
    try:
        return _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # A viewer shows a photo whose metadata is damaged.
        return None


def _as_viewed(image: Image.Image, file: Image.Image) -> Image.Image | None:
    """Return it upright, in sRGB and over white, or None where that changes nothing."""
    turn, profile = _turn(file), file.info.get("icc_profile")
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    if alpha and alpha.getextrema()[0] == 255:
        alpha = None
    colours = _without_alpha(image)
    transform = _to_srgb(profile, colours.mode) if isinstance(profile, bytes) else None
    if turn is None and not alpha and not transform:
        return None
    rgb = transform.apply(colours) if transform else colours.convert("RGB")
    if alpha:
        rgb = Image.composite(rgb, Image.new("RGB", rgb.size, "white"), alpha)
    return rgb if turn is None else rgb.transpose(turn)


def _without_alpha(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        grey = image.mode in ("1", "L", "LA", "La")
        return image.convert("LA" if grey else "RGBA").convert("L" if grey else "RGB")
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


@functools.lru_cache(maxsize=32)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if mode == "RGB" and ImageCms.getProfileDescription(source).startswith("sRGB"):
            return None
        # Without its cache, a transform can be shared between threads.
        return ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except (OSError, ValueError, ImageCms.PyCMSError):  # A viewer ignores a bad profile too.
        return None
