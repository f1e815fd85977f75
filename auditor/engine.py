"""The audit's steps, in order."""

import os
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path

import torch

from auditor.analysis.losses import count_losses
from auditor.analysis.performance import measure_performance
from auditor.policy.evaluate import judge
from auditor.record import bundle as layout
from auditor.record.bundle import Bundle, open_bundle
from auditor.record.digests import digest_file
from auditor.record.evidence import Evidence
from auditor.record.schema import Measurements
from auditor.record.subject import Run
from auditor.record.writing import check_destination, staged_bundle, write_record, write_spec
from auditor.report.render import write_reports
from auditor.runtime.cache import Cache
from auditor.runtime.cluster import connect
from auditor.runtime.device import check_device_name, choose_device
from auditor.runtime.journal import held_lines, journal, library_versions, log, stage
from auditor.spec.loading import load_spec
from auditor.spec.schema import Spec
from auditor.spec.writing import policy_yaml
from auditor.steps.audit import Audit
from auditor.steps.coverage import analysis_statuses, input_warnings
from auditor.steps.exemplars import choose_exemplars, show_exemplars
from auditor.steps.explanations import explain
from auditor.steps.gallery import Gallery
from auditor.steps.groups import groupings_of, lost_images, measure_groups
from auditor.steps.inputs import fetch_instruments, needs_exemplars, needs_groups, read_inputs
from auditor.steps.naming import name_classes
from auditor.steps.recounts import recount, show_near_copies
from auditor.steps.shortcuts import search_shortcuts
from auditor.steps.withholding import withhold


def run_audit(
    spec: Spec | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    model: torch.nn.Module | None = None,
    device: str = "auto",
    scheduler: str | None = None,
) -> Bundle:
    """Audit what a spec names, write the bundle to `out` and return it.

    With `model`, that network is audited in place of the spec's weights. `device` and
    `scheduler` are as on the command line. Bad input raises InputError. A failed policy raises
    nothing: read the bundle's `verdict`.
    """
    started = datetime.now(UTC).replace(microsecond=0)
    spec = spec if isinstance(spec, Spec) else load_spec(Path(spec))
    check_destination(Path(out))
    here = choose_device(device)
    with nullcontext() if scheduler is None else connect(scheduler, device) as cluster:
        with held_lines() as earlier, stage("inputs"):
            cache = Cache(cluster=cluster)
            inputs = read_inputs(spec, model, cache=cache, device=here)
        # A module that its owner has put on a GPU stays there, unless another device is named.
        if inputs.model.device == "cpu" or check_device_name(device) != "auto":
            inputs.model.move_to(here)
        with staged_bundle(Path(out)) as folder, journal(folder / layout.LOG, earlier):
            gallery = Gallery(folder / layout.EVIDENCE, inputs.model.info.classes)
            _write_bundle(Audit(spec, inputs, gallery, cache=cache, device=here), folder, started)
    return open_bundle(out)


def _write_bundle(audit: Audit, folder: Path, started: datetime) -> None:
    spec = audit.spec
    # Written before anything is measured, so that no result can have shaped the thresholds.
    write_spec(folder, spec)
    (folder / layout.POLICY).write_bytes(policy_yaml(spec.policy).encode())
    log.info("Policy fixed: sha256 %s", digest_file(folder / layout.POLICY))
    log.info("Weights: sha256 %s", audit.model.info.weights_digest)

    fetch_instruments(spec, audit.kit)
    measurements, evidence = measure(audit, folder, started)
    record = judge(withhold(measurements))
    for rule in record.rules:
        log.info("Rule %r: %s", rule.id, rule.status)
    log.info("Verdict: %s", record.verdict)

    with stage("reports"):
        write_record(folder, record, evidence)
        for warning in [*record.warnings, *write_reports(Bundle(folder, record), folder)]:
            log.warning("%s", warning)


def measure(audit: Audit, folder: Path, started: datetime) -> tuple[Measurements, Evidence]:
    """`folder` holds the spec and the policy, as they were fixed."""
    spec = audit.spec
    with stage("classifying"):
        audit.read_images()
        performance = measure_performance(
            labels=audit.images.labels,
            predictions=audit.images.predictions,
            units=audit.data.audit.units,
            classes=audit.classes,
        )
    apart = audit.without_near_copies()
    with stage("exemplars"):
        exemplars = choose_exemplars(apart) if needs_exemplars(spec, audit.model) else {}
    with stage("naming"):
        named = name_classes(apart, exemplars) if spec.wants("keywords") else None
    with stage("heatmaps"):
        pictures = show_exemplars(apart, exemplars, named.captions if named else {})
    with stage("shortcuts"):
        searched = search_shortcuts(apart, named) if spec.wants("shortcuts") else None
    with stage("groups"):
        grouped = measure_groups(audit) if needs_groups(spec) else None
        recounts = recount(audit, apart)
    evidence = Evidence(
        classes=pictures,
        findings=searched.evidence if searched else {},
        probes=grouped.evidence if grouped else {},
        left_out=audit.data.left_out,
        conflicts=audit.data.conflicts,
        near_copies=show_near_copies(audit),
    )
    groupings = groupings_of(apart) if grouped else []
    explained = explain(apart, evidence, exemplars, searched, groupings)
    losses = count_losses((image, None) for image in lost_images(audit))

    measurements = Measurements(
        system=spec.system,
        model=audit.model.info,
        data=audit.data.summary.model_copy(update={"losses": losses}),
        policy=spec.policy,
        expected=spec.expected,
        previous=audit.inputs.previous,
        performance=performance,
        naming=named.summary if named else None,
        classes=named.classes if named else [],
        search=searched.summary if searched else None,
        findings=searched.findings if searched else [],
        declared_attributes=[*spec.data.attributes, *spec.probes],
        attributes=grouped.attributes if grouped and spec.wants("groups") else [],
        recounts=recounts,
        explanations=explained.attributes,
        gradcam=explained.gradcam,
        interventions=explained.interventions,
        analyses=analysis_statuses(audit, exemplars, explained.obstacles),
        warnings=[*input_warnings(apart), *audit.warnings],
        run=Run(
            started=started,
            finished=datetime.now(UTC).replace(microsecond=0),
            seed=spec.seed,
            spec_digest=digest_file(folder / layout.SPEC),
            policy_digest=digest_file(folder / layout.POLICY),
            versions=library_versions(),
            instruments=audit.kit.used(),
            devices=audit.devices(),
        ),
    )
    return measurements, explained.evidence
