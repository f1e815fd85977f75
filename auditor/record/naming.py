"""The words for what the model has learned of each class."""

from typing import Literal

from auditor.record.base import Part

WITHHELD = "[withheld]"
"""Stands for a word that names a protected trait or an emotion."""
ThresholdSource = Literal["null", "retrained", "t_sim"]


class Keyword(Part):
    word: str
    score: float
    """Cosine similarity with the learned class embedding."""
    flagged: bool
    """At or above the class's threshold."""
    role: Literal["suspect", "class", "expected"]
    """`class` only restates the class; `expected` is listed in the spec."""
    withheld: bool = False


class ClassNaming(Part):
    name: str
    threshold: float | None
    """Null for a class that was not named; `notes` says why."""
    threshold_source: ThresholdSource | None
    null_maxima: list[float]
    """The best keyword's score in each draw with randomized labels."""
    keywords: list[Keyword]
    correct_exemplars: int
    misclassified_exemplars: int
    notes: list[str]
    passed_over: bool = False
    """It could have been named, but `focus` or the limit on classes left it out."""


class KeywordScreen(Part):
    """What the captions say of a concept that a `keywords` rule lists."""

    concept: str
    mentions: int
    """Exemplar captions that use it."""
    score: float | None
    """Its best score over the classes; null when no caption uses it."""
    flagged_for: list[str]


class Naming(Part):
    k: int
    f_min: float
    t_sim: float
    prompt: str
    null_draws: int
    retrained_nulls: int = 0
    """How often the whole network was retrained on randomized labels."""
    captions: int
    pool_size: int
    """Words in the keyword pool."""
    latent_space: Literal["model", "scorer"]
    withheld: int
    """Words in the pool that are shown as withheld."""
    screens: list[KeywordScreen]
