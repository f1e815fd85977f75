"""Boxes to the pixels of their pictures. Boxes that do not fit are a misread format's only sign."""

from typing import NamedTuple

import numpy as np

from auditor.arrays import Bools, Floats
from auditor.data.boxes.annotations import Annotated, Annotations
from auditor.data.images.files import Reading, Shape, shape_of
from auditor.errors import InputError
from auditor.record.phrases import counted
from auditor.spec.schema import Spec

_UNKNOWN_SIZE = (10**4, 10**4)
"""For a picture that cannot be read. It is left out, and only its objects' number matters."""
_SLACK = 2
"""Pixels by which a box may pass its image's edge unremarked."""
_SLIPS = 2


class Fitted(NamedTuple):
    sizes: list[tuple[int, int]]
    bounds: Floats
    """Of every box, image by image. So is `usable`."""
    usable: Bools


def fit(spec: Spec, found: Annotations, split: str, notes: list[str]) -> Fitted:
    reading, images = Reading.of(spec.data), found.images
    shapes = [None if own.boxes is None else shape_of(own.path, reading) for own in images]
    _check_sizes(images, shapes, reading, split, notes)
    sizes = [shape.size if shape else _UNKNOWN_SIZE for shape in shapes]
    counts = [len(image.boxes or ()) for image in images]
    bounds = np.array([box.bounds for own in images for box in own.boxes or ()]).reshape(-1, 4)
    sides = np.repeat(np.reshape(sizes, (-1, 2)), counts, axis=0)
    if found.rounding:
        scale = np.tile(sides, 2)
        bounds = _shortest(bounds * scale, found.rounding * scale)
    return Fitted(sizes, bounds + 0.0, _usable(spec, found, bounds, sides, split, notes))


def _shortest(values: Floats, error: Floats) -> Floats:
    """Undo the rounding of fractions: the number with the fewest decimals that gives the same."""
    found = values
    for decimals in (2, 1, 0):
        rounded = values.round(decimals)
        found = np.where(abs(rounded - values) <= error, rounded, found)
    return found


def _check_sizes(
    images: list[Annotated],
    shapes: list[Shape | None],
    reading: Reading,
    split: str,
    notes: list[str],
) -> None:
    pairs = [(image, shape) for image, shape in zip(images, shapes, strict=True) if shape]
    if wrong := [(own, shape) for own, shape in pairs if own.size and own.size != shape.size]:
        image, shape = wrong[0]
        assert image.size
        fix = "Use the pictures that the boxes were drawn on, or correct the sizes and the boxes."
        if shape.is_turned and image.size[::-1] == shape.size:
            when, decoding = ("after", "viewer") if reading.stored else ("before", "stored")
            fix = (
                f"The boxes were drawn {when} its EXIF turn. If the shipped model sees it so too, "
                f"set data.decoding: {decoding}. If not, turn the boxes."
            )
        raise InputError(
            f"{image.file} says that {image.name} is {image.size[0]:g} x {image.size[1]:g}, and "
            f"it is read as {shape.size[0]} x {shape.size[1]}. Such images: {len(wrong):,}. {fix}"
        )
    unsure = [own for own, shape in pairs if shape.is_turned and not (own.size and shape.swaps)]
    if count := sum(bool(image.boxes) for image in unsure):
        notes.append(
            f"A photo viewer rotates or mirrors {counted(count, f'{split} image')} (EXIF "
            "orientation). The audit assumed that the objects there were marked "
            f"{'before' if reading.stored else 'after'} that change, and could not check this. If "
            "the assumption is wrong, the marked objects are in the wrong place."
        )


def _usable(
    spec: Spec, found: Annotations, bounds: Floats, sides: Floats, split: str, notes: list[str]
) -> Bools:
    start, extent = bounds[:, :2], bounds[:, 2:]

    def refuse(wrong: Bools, problem: str) -> InputError:
        places = [f"{own.file}, {box.place}" for own in found.images for box in own.boxes or ()]
        return InputError(
            f"{places[wrong.argmax()]}: this is the first of {wrong.sum():,} boxes, of "
            f"{len(wrong):,}, that {problem}. {found.fix}"
        )

    def passes_edge(start: Floats, end: Floats) -> Bools:
        return np.asarray(((start < -_SLACK) | (end > sides + _SLACK) | (end <= start)).any(axis=1))

    # A stray click in a labelling tool gives a box of one pixel.
    empty: Bools = np.asarray((extent <= 0).any(axis=1) | (extent <= 1).all(axis=1))
    outside: Bools = ~empty & ((start >= sides) | (start + extent <= 0)).any(axis=1)
    over = ~empty & passes_edge(start, start + extent)
    most = max(_SLIPS, spec.policy.max_skipped * len(bounds))
    others = {"corners": (start, extent), "centres": (start - extent / 2, start + extent / 2)}
    for words, ends in others.items() if over.sum() > max(most, len(bounds) / 20) else ():
        if not passes_edge(*ends)[~empty].any():
            raise refuse(over, f"pass their image's edge. All would fit if they gave {words}")
    for wrong, problem in ((empty, "have no area"), (outside, "lie outside their image")):
        if wrong.sum() > min(most, len(bounds) / 2):
            raise refuse(wrong, problem)
        if wrong.any():
            notes.append(
                f"Some objects in the {split} images are marked with boxes that {problem}. The "
                f"audit left out {counted(int(wrong.sum()), 'such object')}."
            )
    if over.sum() > max(_SLIPS, len(bounds) / 2):
        raise refuse(over, "pass their image's edge")
    if count := (over & ~outside).sum():
        notes.append(
            f"In the {split} images, the data marks {counted(int(count), 'object')} with a box "
            "that reaches past the image's edge. Such boxes were kept whole."
        )
    return np.asarray(~(empty | outside))
