"""Reads and checks all that a spec names, so that bad input stops a run before any long work."""

from dataclasses import dataclass, replace

import torch

from auditor.analyses.robustness.changes import Way
from auditor.analyses.robustness.own import load_changes
from auditor.analyses.shared.explain_inputs import ExplainInputs, check_layers, read_explain_inputs
from auditor.data.dataset import AuditData
from auditor.data.images.files import Reading
from auditor.data.loading import load_data
from auditor.data.tables.side_tables import read_answers
from auditor.instruments.images import ImageFile, example_files
from auditor.instruments.vocabulary import Term, user_terms
from auditor.models.checkpoints.folder import is_untracked_folder
from auditor.models.detectors.detector import Detector
from auditor.models.interface import AuditedModel, Outputs
from auditor.models.kinds.predictions import PredictionsModel
from auditor.models.loading import load_for_trial, load_model
from auditor.models.trial import try_on
from auditor.pairing.cases import EarlierAnswers
from auditor.record.bundle import open_bundle
from auditor.record.previous import PreviousAudit
from auditor.runtime.cache import Cache
from auditor.runtime.progress import track
from auditor.signoff.previous import load_previous, named_previous
from auditor.spec.crosscheck import check_against_classes
from auditor.spec.schema import Examples, Spec
from auditor.tasks.detection.settling import settle
from auditor.tasks.interface import task_of
from auditor.tasks.truth.reader import truth_reader
from auditor.tracking.checkpoint_choice import checkpoint_warnings, model_at_t_star
from auditor.training.start import starting_weights


@dataclass(frozen=True)
class Inputs:
    model: AuditedModel
    data: AuditData
    previous: PreviousAudit | None
    terms: list[Term]
    concept_examples: dict[str, list[ImageFile]]
    probe_examples: dict[tuple[str, str], list[ImageFile]]
    """By probe and group."""
    checked_labels: dict[str, dict[int, str]]
    """By probe, then by row of the audit data."""
    explain: ExplainInputs
    own_changes: dict[str, Way]
    earlier_answers: EarlierAnswers | None = None
    outputs: Outputs | None = None
    """For each audit image, where the model had to be run already."""


def read_inputs(
    spec: Spec,
    module: torch.nn.Module | None = None,
    *,
    trial: bool = False,
    cache: Cache | None = None,
    device: str = "cpu",
) -> Inputs:
    """With `trial`, t* is not sought in a folder of checkpoints, and the last one stands in."""
    cache = cache or Cache()
    previous, named = load_previous(spec), named_previous(spec)
    # Its annex has just been checked against its signatures.
    earlier = EarlierAnswers.of(open_bundle(named.bundle)) if named else None
    terms, reading = user_terms(spec), Reading.of(spec.data)
    concept_examples = {
        name: example_files(folder, reading, where=spec.where("search", "examples", name))
        for name, folder in spec.search.examples.items()
    }
    probe_examples = {
        (probe, group): example_files(
            given.examples, reading, where=spec.where("probes", probe, group)
        )
        for probe, groups in spec.probes.items()
        for group, given in groups.items()
        if isinstance(given, Examples)
    }
    model = load_for_trial(spec) if module is None else load_model(spec, module)
    spec, info = spec.with_task(model.info.task), model.info
    task = task_of(info)
    check_against_classes(spec, [name for readout in task.readouts for name in readout.classes])
    check_layers(spec, model)
    if spec.naming.retrained_nulls and spec.wants("keywords"):
        starting_weights(spec, model)  # Only to refuse a bad recipe now.
    data = load_data(truth_reader(spec, info.classes), track=track, cache=cache)
    task.check_truth(spec, data)
    if uncovered := [path for path in data.audit.paths if not model.covers(path)]:
        model.run(uncovered)  # The model's own error names the images and the fix.
    if isinstance(model, PredictionsModel):
        data = model.checked_against(spec, data)
    try_on(model, data.audit.paths)
    checked = read_answers(
        spec.groups.checked_labels,
        data.audit,
        {probe: {group: group for group in groups} for probe, groups in spec.probes.items()},
        about="a probe",
        where=spec.where("groups", "checked_labels"),
    )
    explain = read_explain_inputs(spec, data.audit)
    own = load_changes(spec, data.audit)
    # Last, because it is the one long piece of work here.
    if module is None and is_untracked_folder(spec) and not trial:
        model = model_at_t_star(spec, data, model.info.classes, cache, device)
    outputs, doubts = None, list[str]()
    if isinstance(model, Detector):
        if model.device == "cpu":
            model.move_to(device)
        model, data, outputs, _, doubts = settle(spec, model, data, cache, trial=trial)
    warnings = [*model.warnings, *doubts, *checkpoint_warnings(spec, model.info), *data.warnings]
    data = replace(data, warnings=warnings)
    return Inputs(
        model,
        data,
        previous,
        terms,
        concept_examples,
        probe_examples,
        checked,
        explain,
        own,
        earlier,
        None if trial else outputs,
    )
