"""One run's inputs and tools, and the problems that its task makes of them."""

from functools import cached_property

from auditor.analyses.inputs import Inputs
from auditor.analyses.interface import Analysis, chosen_analyses
from auditor.analyses.robustness.answers import Changed
from auditor.analyses.shared.gallery import Gallery
from auditor.analyses.shared.stand_ins import StandIns
from auditor.data.quotable import quotable_columns
from auditor.instruments.images import files_of
from auditor.instruments.instruments import Instruments
from auditor.instruments.pixels import PIXEL_PASS
from auditor.instruments.subject import Subject, find_subject
from auditor.models.interface import ImageModel, Outputs
from auditor.record.stand_ins import PrivateValues
from auditor.record.subject import DataSummary
from auditor.runtime.cache import Cache
from auditor.runtime.device import describe_device
from auditor.signoff.previous import read_previous
from auditor.spec.schema import Spec
from auditor.tasks.classifying import model_pass, run_model
from auditor.tasks.interface import Problem, task_of

_SUBJECT_SAMPLE = 200


class Audit:
    """No analysis sees this. Each takes one problem, and what it uses of `Services`."""

    def __init__(
        self,
        spec: Spec,
        inputs: Inputs,
        gallery: Gallery,
        *,
        cache: Cache | None = None,
        device: str = "cpu",
        verdict_only: bool = False,
    ) -> None:
        """`device` is that of the instruments."""
        self.spec, self.inputs, self.gallery = spec, inputs, gallery
        self.model, self.data, self.task = inputs.model, inputs.data, task_of(inputs.model.info)
        self.cache, self.verdict_only = cache or Cache(), verdict_only
        self.instruments = Instruments(spec, self.cache, device)
        self.changed: Changed = {}

    def needs(self, analysis: Analysis) -> bool:
        """The signed policy's rules count too, since a run is held to them."""
        policies = [self.spec.policy, *([p.policy] if (p := self.inputs.previous) else [])]
        checks: set[str] = {rule.check for policy in policies for rule in policy.rules}
        return not self.verdict_only or analysis.is_judged(checks, self.inputs)

    @cached_property
    def outputs(self) -> Outputs:
        """Each audit image is decoded once, for all the passes that this audit makes over it."""
        work, files = model_pass(self.model, "Classifying audit images"), files_of(self.data.audit)
        searches = any(n == "shortcuts" and self.needs(a) for n, a in chosen_analyses(self.spec))
        if searches or (self.spec.probes and self.spec.wants("groups")):
            keys = [file.key for file in files]
            if isinstance(self.model, ImageModel) and not self.inputs.outputs:
                self.cache.plan(work, keys=keys)
            if searches:
                self.cache.plan(PIXEL_PASS, keys=keys)
            self.instruments.scorer.embed_images(files)
        return self.inputs.outputs or run_model(work, files, self.cache)

    @cached_property
    def problems(self) -> list[Problem]:
        return self.task.problems(self.data, self.outputs)

    @cached_property
    def stand_ins(self) -> StandIns:
        return self.stand_ins_after(read_previous(self.spec)[1])

    def stand_ins_after(self, earlier: PrivateValues) -> StandIns:
        sets = [images for images in (self.data.audit, self.data.train) if images]
        columns, labels = sets[0].metadata, self.task.problem_names
        quotable = quotable_columns(self.spec, columns, self.data.summary, labels)
        return StandIns(sets, quotable, earlier)

    @cached_property
    def subject(self) -> Subject:
        files = sorted(files_of(self.data.audit), key=lambda file: file.digest)[:_SUBJECT_SAMPLE]
        scorer = self.instruments.scorer
        return find_subject(scorer, scorer.embed_images(files), stated=self.spec.data.subject)

    def with_subject(self, summary: DataSummary) -> DataSummary:
        """An audit that needs no scorer does not load one to guess."""
        if all(instrument.role != "scorer" for instrument in self.instruments.used()):
            return summary
        found = {"subject": self.subject.text, "subject_guessed": self.subject.guessed}
        return summary.model_copy(update=found)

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
