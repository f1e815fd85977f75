"""What every step of one audit works from."""

from functools import cached_property

from auditor.analysis.effects import Outcomes
from auditor.arrays import Floats
from auditor.probes.kit import Kit
from auditor.probes.reader import Reader
from auditor.runtime.cache import Cache
from auditor.spec.schema import Spec
from auditor.steps.classified import Classified
from auditor.steps.gallery import Gallery
from auditor.steps.inputs import Inputs
from auditor.steps.outputs import classify


class Audit:
    """Costly things are worked out on first use, so a step that is off costs nothing."""

    def __init__(self, spec: Spec, inputs: Inputs, gallery: Gallery) -> None:
        self.spec = spec
        self.inputs = inputs
        self.model = inputs.model
        self.data = inputs.data
        self.gallery = gallery
        self.cache = Cache()
        self.kit = Kit(spec, self.cache)
        self.warnings: list[str] = []

    @property
    def classes(self) -> list[str]:
        return self.model.info.classes

    @cached_property
    def images(self) -> Classified:
        """The audit images, in the rows of `data.audit`."""
        rows = list(range(len(self.data.audit)))
        return classify(
            self.model, self.data.audit, rows, self.cache, description="Classifying audit images"
        )

    @cached_property
    def all_images(self) -> Classified:
        """The audit images in their own rows, then the training images."""
        train = self.data.train
        if train is None:
            return self.images
        rows = [row for row, path in enumerate(train.paths) if self.model.covers(path)]
        if len(rows) < len(train):
            self.warnings.append(
                f"The predictions table leaves out {len(train) - len(rows)} of the {len(train)} "
                "training images, so those cannot be exemplars."
            )
        if not rows:
            return self.images
        return self.images.followed_by(
            classify(self.model, train, rows, self.cache, description="Classifying training images")
        )

    @cached_property
    def embeddings(self) -> Floats:
        """The image-text scorer's vector for each audit image."""
        return self.kit.scorer.embed_images(self.images.files)

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.kit.scorer, self.embeddings)

    @cached_property
    def outcomes(self) -> Outcomes:
        return Outcomes(self.images.labels, self.images.predictions, self.data.audit.units)
