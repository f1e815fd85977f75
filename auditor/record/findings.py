"""What goes with the model's predictions, and what the search could have seen."""

from typing import Literal

from pydantic import Field

from auditor.record.base import Estimate, Part
from auditor.record.pairing import Growth
from auditor.record.phrases import quoted

Source = Literal["patterns", "metadata", "pixels", "vocabulary", "captions", "examples"]
"""The kinds of candidate."""
ViewName = Literal["own", "scene"]
"""Which picture of a case: its own or, for an object or a box, the whole image around it."""
NamedBy = Literal["metadata", "word", "measure"]
Status = Literal["confirmed", "cleared", "inconclusive"]
Advice = Literal["shortcut", "unclear", "follows the labels"]
_NEVER_NOISE = 0.25
"""The answers are what ships, so a growth in them of this size counts whatever the scores say."""


class Comparison(Part):
    """How often the class is predicted with and without a concept, within true classes."""

    among: Literal["own", "others"]
    n_with: int
    n_without: int
    rate_with: float | None
    rate_without: float | None
    difference: Estimate


class Pattern(Part):
    """What sorts a finding's images, so that a later audit can sort its own in the same way."""

    source: Source
    key: str
    """`COLUMN = VALUE`, a pixel property, or the scorer that `direction` belongs to."""
    direction: str | None = None
    """Among the scorer's image vectors, as signed bytes in base 64. It describes no one image."""
    sign: Literal[1, -1] = 1
    """Whether the images with it score high or low."""
    view: ViewName = Field("own", repr=False)  # Ids rest on how older patterns were written.


class Share(Part):
    """How many of a class's images have what a finding is about."""

    class_: str = Field(alias="class")
    audit: float | None
    train: float | None


class Skew(Part):
    """Whether the training images of the finding's class have it more often than the others."""

    answer: Literal["yes", "no", "unknown"]
    difference: Estimate
    model_labelled: bool
    """Otherwise a column of the training table says which images have it."""


class Amplification(Part):
    """Over all images with it and without it: how many are of the class, and are said to be.

    A matter of degree is cut once for all classes here, at its median.
    """

    n_with: int
    n_without: int
    true_with: float
    true_without: float
    said_with: float
    said_without: float


class ClassRates(Part):
    """How often the model says the finding's class, among the images of one true class."""

    true_class: str
    n_with: int
    n_without: int
    rate_with: float
    rate_without: float


class GroupLink(Part):
    """A declared group whose images have it more often than those of the other groups."""

    attribute: str
    group: str
    share: float
    others: float
    model_labelled: bool


class Finding(Part):
    id: str
    """It stays the same while the images, the class and the direction do: see `previous`."""
    class_: str = Field(alias="class")
    concept: str
    """A name that passed its check, `COLUMN = VALUE`, or text that starts "unnamed pattern"."""
    named_by: NamedBy | None = None
    unnamed: bool = False
    """No name passed its check, so `concept` only tells it from other findings."""
    guesses: list[str] = []
    """Near words that failed the check. They are no names."""
    tie: str | None = None
    """Where it sets the whole class apart: the step from another class's images to its own, as in
    `Pattern.direction`."""
    pattern: Pattern | None = None
    shares: list[Share] = []
    """Only with `data.train`."""
    other_classes: list[str] = []
    """More classes that it is shown to raise."""
    lacking: bool = False
    """The finding is about an absence, and `concept` is "no " and then the word."""
    absence_of: str | None = None
    """That word."""
    halves: bool = False
    """It is a matter of degree, so each class was cut in half. `shares` then has no `audit`."""
    words: list[str]
    """The concept, then other checked names for the same images."""
    contrast: str | None = None
    """What best describes the images without it."""
    sources: list[Source]
    whole_image: str | None = None
    """The pixel property, such as `blur`, when the concept has no place in the picture."""
    withheld: bool = False
    status: Status
    expected: bool
    effect: Estimate
    """The larger of the comparisons. Null when the concept hardly varies within classes."""
    comparisons: list[Comparison]
    at_same_size: Estimate | None = None
    """For objects and boxes: the effect among those of about one size. It ranks the findings, and
    no rule reads it. Null for size itself."""
    p: float | None
    """Adjusted for every concept and class tried."""
    sentence: str
    collect: str | None = None
    """For an inconclusive finding: the images that would settle it."""
    distance: float | None = None
    """Between the two sides' scores, so that a later audit can tell whether its images have it."""
    excess: Estimate | None = None
    """How much more the model's answers go with it than the true labels do."""
    amplification: Amplification | None = None
    """The rates behind `excess`."""
    skew: Skew | None = None
    """Only with `data.train`."""
    advice: Advice | None = None
    """What the evidence points to. Only a person decides. `follows the labels` is a fair sign of
    the class, or a flaw that the audit images share with the training images."""
    part_of: str | None = None
    """The id of the finding whose question covers this one."""
    rates: list[ClassRates] = []
    goes_with: list[GroupLink] = []
    growth: Growth | None = None
    """Since the model of `previous`, where the two could be compared image by image."""
    lost: bool = False
    """It comes from the `previous` audit, and this one could not measure it again."""

    @property
    def rank(self) -> tuple[bool, int, float]:
        """Shortcuts by their excess, then the rest by status and effect. Cleared ones go last.

        A matter of degree is often a blend that holds another shortcut, so it follows those.
        """
        if self.advice == "shortcut" and self.excess:
            return self.status == "cleared", int(self.halves), -(self.excess.low or 0)
        lows = [(effect.low or 0) for effect in (self.effect, self.at_same_size) if effect]
        return self.status == "cleared", 2 + (self.status != "confirmed"), -lows[-1]

    @property
    def view(self) -> ViewName:
        return self.pattern.view if self.pattern else "own"

    @property
    def recognisable(self) -> bool:
        """With neither a name nor a pattern, its id can stand for other images in a later audit."""
        return self.pattern is not None or not (self.withheld or self.unnamed)

    @property
    def may_be_source(self) -> bool:
        """It sets a whole class apart, and no word for a thing in the pictures explains that."""
        return self.tie is not None and self.named_by != "word" and not self.lost

    @property
    def thing(self) -> str:
        """What one side's images have: the concept or, for an absence, what is absent."""
        return self.absence_of if self.lacking and self.absence_of else self.concept

    @property
    def called(self) -> str:
        """Only a name stands in quotation marks."""
        if self.unnamed:
            return "the absence of " * self.lacking + self.concept
        return quoted(self.concept)

    @property
    def title(self) -> str:
        return f"{self.called} for {quoted(self.class_)}"

    @property
    def is_open(self) -> bool:
        return self.status != "cleared" and not self.expected

    def is_within_noise(self, limit: float) -> bool:
        """Whether the answers show neither it nor a growth, and the scores put its growth nearer to
        none than to `limit`. On a few images, two answers can move an effect past any limit."""
        growth = self.growth
        if self.status == "confirmed" or self.advice == "shortcut" or self.tie or growth is None:
            return False
        is_plain = growth.significant or (growth.change.value or 0) >= _NEVER_NOISE
        return not is_plain and growth.smoothed is not None and growth.smoothed <= limit / 2

    def is_about(self, column: str) -> bool:
        return self.thing.startswith(f"{column} = ")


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
    growth: Estimate | None = None
    """Of that effect, since the model of `previous`."""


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
    concepts_present: int | None = None
    """Only in records of 0.1.0."""
    small_effects: int
    """Significant candidates that are left out, since they hardly change the answers."""
    unmeasured_keywords: list[str] = []
    """Flagged keywords that the scorer cannot see in these images. They are not cleared."""
    detectable: list[Detectable]
    smallest_detectable_effect: float | None
    """That of the worst class."""
    detectable_by_kind: dict[Source, float | None] = {}
    """The same for each kind of candidate. `smallest_detectable_effect` is the largest."""
    smallest_detectable_growth: float | None = None
    """The same for the search of what has changed since the model of `previous`."""
    columns_tried: list[str] = []
    columns_left_out: dict[str, str] = {}
    """Metadata that was not tried, and why."""
    thin_classes: list[str] = []
    """Those with too few images to search. It is `incomplete`."""
    images_for_power: int | None
    """About how many more images would bring it under the tolerance; null when it is."""
    incomplete: str | None = None
    """Why the search did not cover everything. The `shortcuts` rule then cannot pass."""
    gaps: list[str] = []
    """The same, one reason at a time."""
    unjudged_classes: list[str] = []
    """Classes that were searched, but whose tied concepts were not judged. It is `incomplete`."""
    cleared_again: list[str] = []
    """Ids of the `previous` audit's findings that were measured again, and are now cleared."""
    forbidden: list[ConceptTest]
