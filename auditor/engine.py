"""Runs the analyses in order, judges what they measured, and writes the bundle."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import torch

from auditor.analyses.audit import Audit
from auditor.analyses.image_rows import write_image_rows
from auditor.analyses.inputs import read_inputs
from auditor.analyses.interface import Analysed, chosen_analyses
from auditor.analyses.methods import method_digests
from auditor.analyses.running import analyse
from auditor.analyses.shared.gallery import Gallery
from auditor.analyses.withholding import withhold
from auditor.pairing.cases import write_cases
from auditor.policy.evaluate import judge
from auditor.record import bundle as layout
from auditor.record.bundle import Bundle, open_bundle
from auditor.record.digests import digest_bytes, digest_file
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
from auditor.spec.writing import to_yaml


def run_audit(
    spec: Spec | Mapping[str, Any] | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    model: torch.nn.Module | None = None,
    device: str = "auto",
    scheduler: str | None = None,
    verdict_only: bool = False,
) -> Bundle:
    """Audit what a spec names, write the bundle to `out` and return it.

    With `model`, that network is audited in place of the spec's weights. `device`, `scheduler`
    and `verdict_only` are as on the command line. Bad input raises InputError. A failed policy
    raises nothing: read the bundle's `verdict`.
    """
    started = datetime.now(UTC).replace(microsecond=0)
    spec = spec if isinstance(spec, Spec) else load_spec(spec)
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
            gallery = Gallery(None if verdict_only else folder / layout.EVIDENCE)
            audit = Audit(
                spec, inputs, gallery, cache=cache, device=here, verdict_only=verdict_only
            )
            _write_bundle(audit, folder, started)
    return open_bundle(out)


def _write_bundle(audit: Audit, folder: Path, started: datetime) -> None:
    spec = audit.spec
    # Written before anything is measured, so that no result can have shaped the thresholds.
    write_spec(folder, spec)
    (folder / layout.POLICY).write_bytes(to_yaml(spec.policy).encode())
    log.info("Policy fixed: sha256 %s", digest_file(folder / layout.POLICY))
    log.info("Weights: sha256 %s", audit.model.info.weights_digest)

    for _, analysis in chosen_analyses(spec):
        for role in analysis.instruments(spec) if audit.needs(analysis) else ():
            getattr(audit.instruments, role)  # A missing one stops the run before any long work.
    measurements, (_, evidence, sides, _, cases) = measure(audit, folder, started)
    record = judge(withhold(measurements, spec.groups.min_size))
    for rule in record.rules:
        log.info("Rule %r: %s", rule.id, rule.status)
    log.info("Verdict: %s", record.verdict)

    with stage("reports"):
        write_record(folder, record, evidence)
        write_cases(folder, cases)
        images, file = audit.data.audit, folder / layout.IMAGE_ROWS
        write_image_rows(file, images, audit.outputs, audit.task, sides)
        rendering = [] if audit.verdict_only else write_reports(Bundle(folder, record), folder)
        for warning in [*record.warnings, *rendering]:
            log.warning("%s", warning)


def measure(audit: Audit, folder: Path, started: datetime) -> tuple[Measurements, Analysed]:
    """`folder` holds the spec and the policy, as they were fixed."""
    spec = audit.spec
    with stage("classifying"):
        _ = audit.problems
    analysed = analyse(audit)
    concepts = {term.word for term in audit.inputs.terms}
    concepts |= {f"search.examples.{name}" for name in spec.search.examples}
    measurements = Measurements(
        system=spec.system,
        model=audit.model.info,
        policy=spec.policy,
        expected=spec.expected,
        previous=audit.inputs.previous,
        declared_attributes=[*spec.data.attributes, *spec.probes],
        methods=method_digests(spec, audit.inputs),
        own_concepts=sorted(digest_bytes(concept.encode())[:12] for concept in concepts),
        **analysed.parts,
        warnings=analysed.warnings,
        tables=audit.data.tables,
        run=Run(
            started=started,
            finished=datetime.now(UTC).replace(microsecond=0),
            seed=spec.seed,
            spec_digest=digest_file(folder / layout.SPEC),
            policy_digest=digest_file(folder / layout.POLICY),
            versions=library_versions(),
            instruments=audit.instruments.used(),
            devices=audit.devices(),
            verdict_only=audit.verdict_only,
        ),
    )
    return measurements, analysed
