"""What every analysis of one audit works from."""

from functools import cached_property

from auditor.analyses.inputs import Inputs
from auditor.analyses.shared.exemplars import Exemplars, Focus, choose_focus, select_exemplars
from auditor.analyses.shared.gallery import Gallery
from auditor.analyses.shared.stand_ins import StandIns
from auditor.arrays import Floats
from auditor.data.quotable import quotable_columns
from auditor.instruments.images import files_of
from auditor.instruments.instruments import Instruments
from auditor.instruments.pixels import PIXEL_PASS
from auditor.instruments.reader import Reader
from auditor.instruments.subject import Subject, find_subject
from auditor.models.interface import ImageModel
from auditor.record.stand_ins import PrivateValues
from auditor.runtime.cache import Cache
from auditor.runtime.device import describe_device
from auditor.runtime.passes import Pass
from auditor.signoff.previous import read_previous
from auditor.spec.schema import Spec
from auditor.tasks.classifying import classify, classify_by, model_pass
from auditor.tasks.outcomes import Classified, Outcomes
from auditor.tasks.single_label import margins

_SUBJECT_SAMPLE = 200


class Audit:
    """Costly things are worked out on first use, so an analysis that is off costs nothing."""

    def __init__(
        self,
        spec: Spec,
        inputs: Inputs,
        gallery: Gallery,
        *,
        cache: Cache | None = None,
        device: str = "cpu",
    ) -> None:
        """`device` is that of the instruments."""
        self.spec = spec
        self.inputs = inputs
        self.model = inputs.model
        self.data = inputs.data
        self.gallery = gallery
        self.cache = cache or Cache()
        self.instruments = Instruments(spec, self.cache, device)
        self.warnings: list[str] = []
        self.whole = self.with_near_copies = self

    def read_images(self) -> None:
        """Decode each audit image once, for all the passes that this audit makes over every one."""
        searches = self.spec.wants("shortcuts")
        if "images" not in vars(self) and (
            searches or (self.spec.probes and self.spec.wants("groups"))
        ):
            keys = [file.key for file in files_of(self.data.audit)]
            if isinstance(self.model, ImageModel):
                self.cache.plan(self._model_pass, keys=keys)
            if searches:
                self.cache.plan(PIXEL_PASS, keys=keys)
            _ = self.embeddings
        _ = self.images

    @cached_property
    def without_near_copies(self) -> "Audit":
        """A model can answer for a near copy from memory, which hides what it relies on."""
        if not self.data.near_copies:
            return self
        rows = self.data.rows_without_near_copies
        apart = Audit(self.spec, self.inputs.take(rows), self.gallery, cache=self.cache)
        apart.instruments, apart.warnings, apart.images = (
            self.instruments,
            self.warnings,
            self.images.take(rows),
        )
        apart.whole = apart.with_near_copies = self
        return apart

    @cached_property
    def stand_ins(self) -> StandIns:
        if self.whole is not self:
            return self.whole.stand_ins
        return self.stand_ins_after(read_previous(self.spec)[1])

    def stand_ins_after(self, earlier: PrivateValues) -> StandIns:
        sets = [images for images in (self.data.audit, self.data.train) if images]
        quotable = quotable_columns(self.spec, sets[0].metadata, self.data.summary, self.model.info)
        return StandIns(sets, quotable, earlier)

    def devices(self) -> dict[str, str]:
        """For the record: where what the cache lacked was computed."""
        devices = {}
        if isinstance(self.model, ImageModel):
            devices["model"] = describe_device(self.model.device)
        if self.instruments.used():
            devices["instruments"] = describe_device(self.instruments.device)
        if self.cache.cluster:
            devices["workers"] = self.cache.cluster.describe()
        return devices

    @cached_property
    def _model_pass(self) -> Pass:
        return model_pass(self.model, "Classifying audit images")

    @property
    def classes(self) -> list[str]:
        return self.model.info.classes

    @cached_property
    def images(self) -> Classified:
        """The audit images, in the rows of `data.audit`."""
        rows = list(range(len(self.data.audit)))
        return classify_by(self._model_pass, self.data.audit, rows, self.cache)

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
        return self.instruments.scorer.embed_images(files_of(self.data.audit))

    @cached_property
    def subject(self) -> Subject:
        if self.whole is not self:
            return self.whole.subject
        files = sorted(files_of(self.data.audit), key=lambda file: file.digest)[:_SUBJECT_SAMPLE]
        scorer = self.instruments.scorer
        return find_subject(scorer, scorer.embed_images(files), stated=self.spec.data.subject)

    def subject_for_record(self) -> dict[str, object]:
        """Fields of `DataSummary`. An audit that needs no scorer does not load one to guess."""
        if all(instrument.role != "scorer" for instrument in self.instruments.used()):
            return {}
        return {"subject": self.subject.text, "subject_guessed": self.subject.guessed}

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.instruments.scorer, self.embeddings)

    @cached_property
    def outcomes(self) -> Outcomes:
        return Outcomes(self.images.labels, self.images.predictions, self.data.audit.units)

    @cached_property
    def focus(self) -> Focus:
        images, wanted = self.all_images, [self.classes.index(name) for name in self.spec.focus]
        focus = choose_focus(labels=images.labels, predictions=images.predictions, wanted=wanted)
        self.warnings += focus.warnings(self.classes, asked=self.spec.focus)
        return focus

    @cached_property
    def exemplars(self) -> dict[int, Exemplars]:
        """By class, in the rows of `all_images`."""
        return self.exemplars_among(self.all_images, self.focus.classes)

    def exemplars_among(self, images: Classified, classes: list[int]) -> dict[int, Exemplars]:
        latents = self.latents_of(images)
        distances = margins(scores=images.scores, labels=images.labels)
        return {
            position: select_exemplars(
                class_index=position,
                latents=latents,
                labels=images.labels,
                predictions=images.predictions,
                margins=distances,
                k=self.spec.naming.k,
                seed=self.spec.seed,
            )
            for position in classes
        }

    def latents_of(self, images: Classified) -> Floats:
        if images.latents is None:
            return self.instruments.scorer.embed_images(images.files)
        return images.latents
