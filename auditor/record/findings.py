"""What goes with the model's predictions, and what the search could have seen."""

from typing import Literal

from pydantic import Field

from auditor.record.base import Estimate, Part

Source = Literal["captions", "vocabulary", "pixels", "examples"]
UNNAMED = "unnamed pattern"
"""The concept of a finding that no word fits."""


class Comparison(Part):
    """How often the class is predicted with and without a concept, within true classes."""

    among: Literal["own", "others"]
    n_with: int
    n_without: int
    rate_with: float | None
    rate_without: float | None
    difference: Estimate


class Finding(Part):
    id: str
    """Follows from the class and the concept, so it is the same across runs."""
    class_: str = Field(alias="class")
    concept: str
    lacking: bool = False
    """The finding is about an absence, and `concept` is "no " and then the word."""
    words: list[str]
    """The concept, then other words for the same cause."""
    contrast: str | None = None
    """What best describes the images without it."""
    sources: list[Source]
    whole_image: str | None = None
    """The pixel property, such as `blur`, when the concept has no place in the picture."""
    withheld: bool = False
    status: Literal["confirmed", "cleared", "inconclusive"]
    expected: bool
    effect: Estimate
    """The larger of the comparisons. Null when the concept hardly varies within classes."""
    comparisons: list[Comparison]
    p: float | None
    """Adjusted for every concept and class tried."""
    sentence: str
    collect: str | None = None
    """For an inconclusive finding: the images that would settle it."""


class ConceptTest(Part):
    """A concept that a `forbidden` rule lists."""

    concept: str
    not_assessed: str | None
    """Why, when it is not shown to be present and detectable."""
    class_: str | None = Field(alias="class")
    """The class of the largest effect."""
    effect: Estimate
    """The size of the largest effect, in either direction, over all classes."""
    sentence: str
    collect: str | None = None
    """Set when some class lacks images with or without it. `effect.high` is then 1."""


class Detectable(Part):
    class_: str = Field(alias="class")
    effect: float | None
    """The smallest effect found 80% of the time. Null: too few images for any."""


class Search(Part):
    alpha: float
    permutations: int
    """0 when the audit is so large that Bonferroni's bound is used in their place."""
    tolerance: float
    """The effect under which a finding is cleared."""
    concepts_tried: dict[Source, int]
    concepts_present: int
    """Those that some of these images show."""
    small_effects: int
    """Significant concepts that are left out: their effect is small, or no image shows them."""
    unmeasured_keywords: list[str] = []
    """Flagged keywords that the scorer cannot see in these images. They are not cleared."""
    detectable: list[Detectable]
    smallest_detectable_effect: float | None
    """That of the worst class."""
    images_for_power: int | None
    """About how many more images would bring it under the tolerance; null when it is."""
    incomplete: str | None = None
    """Why the search did not cover everything. The `shortcuts` rule then cannot pass."""
    unjudged_classes: list[str] = []
    """Classes that were searched, but whose tied concepts were not judged. It is `incomplete`."""
    forbidden: list[ConceptTest]
