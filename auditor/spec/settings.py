"""The spec's keys that tune the analyses."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from auditor.spec.base import Fraction, Section

PAPER_PROMPT = (
    "Describe this image in detail. Pay particular attention to the subject and where they are. "
    "Describe as many details as possible"
)


class Instruments(Section):
    """The auditor's own models: names on the Hugging Face hub, or folders."""

    captioner: str = "HuggingFaceTB/SmolVLM-256M-Instruct"
    embedder: str = "sentence-transformers/all-MiniLM-L6-v2"
    scorer: str = "google/siglip-base-patch16-224"


class NamingSettings(Section):
    k: int = Field(default=10, ge=1)
    f_min: Fraction = 0.15
    t_sim: Fraction = 0.2
    """The threshold of every class when `null_draws` is 0."""
    prompt: str = PAPER_PROMPT
    caption_tokens: int = Field(default=80, ge=1)
    null_draws: int = Field(default=100, ge=0)
    retrained_nulls: int = Field(default=0, ge=0)
    """How often to retrain the network on randomized labels, in place of `null_draws`."""


class TrainingRecipe(Section):
    """How the model was trained, so that the null can be trained the same way."""

    epochs: int = Field(ge=1)
    batch_size: int = Field(ge=2)
    learning_rate: float = Field(gt=0, allow_inf_nan=False)
    optimizer: Literal["adam", "sgd"] = "adam"
    """`sgd` has Nesterov momentum of 0.9."""
    weight_decay: float = Field(default=0.0, ge=0, allow_inf_nan=False)
    augment: list[Literal["crop", "flip", "colour"]] = []
    start: Path | None = None
    """The weights that training began from. Absent: the published weights of `model.name`."""


class SearchSettings(Section):
    vocabulary: list[str] = []
    """More concepts to try, beside the built-in ones."""
    vocabulary_file: Path | None = None
    """The same, one a line."""
    examples: dict[str, Path] = {}
    """Concepts that words cannot describe: a name and a folder of pictures that show it."""
    alpha: float = Field(default=0.05, ge=0.005, le=0.5)
    """The chance of any false alarm in the whole search."""

    def alpha_among(self, problems: int) -> float:
        """Each problem that is searched has an equal share of the bound on false alarms."""
        return self.alpha / max(problems, 1)


class GroupSettings(Section):
    min_size: int = Field(default=10, ge=2)
    """A group with fewer units than this in a class is too small to judge there."""
    four_fifths: bool = False
    intersections: list[list[str]] | None = None
    """Attributes to cross. Absent: every pair."""
    checked_labels: Path | None = None
    """A table of `path` and a column for each probe, checked by a person on a random sample."""


class ExplainSettings(Section):
    gradcam_layer: str | None = None
    tcav_layer: str | None = None
    overlap: Fraction = 0.25
    """The share of a Grad-CAM highlight that must lie on the features, in every group."""
    concepts: dict[str, dict[str, Path]] = {}
    """For TCAV: by attribute, a folder of pictures for each concept, in place of its groups."""
    judgements: Path | None = None
    """A table of a person's Grad-CAM judgements, which override the model-labelled ones."""


ANALYSES = {
    "data_quality": "data quality",
    "keywords": "the description of classes in words",
    "shortcuts": "the search for shortcuts",
    "groups": "the comparison of groups",
    "robustness": "robustness",
    "heatmaps": "bias maps",
    "gradcam": "the maps of where the model looks (Grad-CAM)",
    "tcav": "a research measure of bias (TCAV)",
    "interventions": "the tests with edited images (interventions)",
}
"""Every analysis that a spec can choose, in the order in which they run, as a report names it."""

if TYPE_CHECKING:
    AnalysisName = str
else:
    AnalysisName = Literal[*ANALYSES]
