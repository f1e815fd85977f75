"""What the audit and training data hold, apart from any answer of the audited model."""

from typing import Literal

from pydantic import Field

from auditor.record.base import Estimate, Part

Split = Literal["audit", "train"]
TraitSource = Literal["class", "metadata", "patterns", "pixels"]


class Count(Part):
    images: int
    units: int


class Spread(Part):
    """The values of a declared attribute or a fact of the files."""

    values: dict[str, int]
    """Images with each of the commonest values. One that few units hold is never quoted."""
    others: int
    """Images with any other value."""
    missing: int


class SetDescription(Count):
    classes: dict[str, Count]
    columns: dict[str, Spread]
    megapixels: tuple[float, float] | None
    """The middle half of the images lies between these sizes."""
    thin: dict[str, list[str]]
    """By class that has enough units itself: each `ATTRIBUTE = GROUP` that has too few in it."""
    rare_groups: int
    """Groups with too few units in the whole set. They are not named, here or in `thin`."""
    repeats: int
    """Files that are identical to an earlier one."""
    conflicts: int
    """Files whose identical copy has another label."""


class Link(Part):
    """Something that is commoner, or rarer, in one class of the training data than in the rest."""

    concept: str
    """`COLUMN = VALUE`, a measure of the pixels, or text that starts with `unnamed pattern`."""
    source: TraitSource
    class_: str = Field(alias="class")
    train: tuple[float, float]
    """Its share of the class, and of the other classes."""
    audit: tuple[float, float] | None
    """The same. Null where too few audit images tell."""
    difference: Estimate
    by_halves: bool = False
    """Whether it is a matter of degree, cut so that half of each class has it in the audit."""


class Difference(Part):
    """Something that is commoner, or rarer, in the training data than in the audit data."""

    concept: str
    source: TraitSource
    train: float
    audit: float
    difference: Estimate


class Suggestions(Part):
    """Model-labelled, by the scorer. They change no figure."""

    judged: dict[Split, int]
    """How many images were looked at."""
    suggested: dict[Split, dict[str, int]]
    """By the class that they are labelled as."""
    not_judged: list[str]
    """Classes with too few images."""
    unclear: list[str] = []
    """Classes in which the scorer disagrees with over a third of the labels."""


class DataQuality(Part):
    min_size: int
    """Fewer units than this are too few."""
    audit: SetDescription
    train: SetDescription | None = None
    has_labels: bool = True
    """False where images have objects. An image then counts for each of their classes, and no
    `links` are looked for."""
    links: list[Link] = []
    differences: list[Difference] = []
    columns_compared: list[str] = []
    train_compared: int = 0
    """Training images whose metadata was read for `links` and `differences`."""
    train_scored: dict[str, int] = {}
    """By class: the seeded sample of training images whose pictures were looked at."""
    odd_images: Suggestions | None = None
    wrong_labels: Suggestions | None = None
    not_assessed: list[str] = []
    """Each part that was not examined, and why."""
