"""What an image file says of how it was made. Never who made it, when or where."""

import re

from PIL import ExifTags, Image

IMAGE_SIZE = "image size"
FILE_FACTS = (IMAGE_SIZE, "file format", "camera")
NO_CAMERA = "not stated"
"""A value, not a blank: one class's files may name their camera while another's do not."""
LONGEST_FACT = 60

_SERIAL = re.compile(r"[\s,;(]+(?:s/?n|ser(?:ial|\.))(?![a-z]).*", re.IGNORECASE)


def file_facts(file: Image.Image, stored_size: tuple[int, int]) -> tuple[str, ...]:
    """In the order of `FILE_FACTS`. Decoding can change a file's size, so give that."""
    if file.format == "TIFF":  # Pillow turns these as it opens them.
        tags = file.tag_v2  # type: ignore[attr-defined]
        stored_size = tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength]
    return (
        "{} x {}".format(*stored_size),
        "JPEG" if file.format == "MPO" else str(file.format),
        _camera(file) or NO_CAMERA,
    )


def dicom_facts(size: tuple[int, int]) -> tuple[str, ...]:
    """Its scanner is among its tags, which become columns."""
    return "{} x {}".format(*size), "DICOM", NO_CAMERA


def _camera(file: Image.Image) -> str:
    """A TIFF file names its scanner in the same two tags."""
    try:
        tags = file.getexif()
        make, model = (_text(tags.get(tag)) for tag in (ExifTags.Base.Make, ExifTags.Base.Model))
    except Exception:  # A photo whose metadata is damaged is still a photo.
        return ""
    repeats_make = model.casefold().startswith(make.casefold().partition(" ")[0])
    return (model if repeats_make else f"{make} {model}")[:LONGEST_FACT].strip()


def _text(tag: object) -> str:
    text = tag.decode("latin-1") if isinstance(tag, bytes) else tag if isinstance(tag, str) else ""
    printable = "".join(letter for letter in text.partition("\0")[0][:200] if letter.isprintable())
    return " ".join(_SERIAL.sub("", printable).split())
