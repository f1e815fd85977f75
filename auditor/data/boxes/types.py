"""The boxes of one image. Each is left, top, width and height, in the pixels of the picture as it
is read, counted from 0."""

from dataclasses import dataclass, field

from auditor.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Objects:
    """What is truly in an image, in an order that follows from the boxes themselves."""

    image_size: tuple[int, int]
    """Width and height."""
    bounds: Floats
    classes: Ints
    """Positions in the model's classes."""
    is_crowd: Bools
    """It covers many objects. Like a difficult one, it gives neither a miss nor a false box."""
    is_difficult: Bools
    attributes: dict[str, list[str | None]] = field(default_factory=dict)
    """Each object's group, for the spec's attributes that are the objects' own fields."""
    metadata: dict[str, list[str | None]] = field(default_factory=dict)
    """All their own fields, for the search. Every image has the same keys, here and above."""

    @property
    def counted(self) -> Bools:
        return ~(self.is_crowd | self.is_difficult)


@dataclass(frozen=True, eq=False)
class Detections:
    """Every box that a detector gives for an image, however low its score."""

    bounds: Floats
    classes: Ints
    scores: Floats
