"""The audit's own steps on a frozen network with a trained head, without writing a report."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import torch

from auditor.analyses.audit import Audit
from auditor.analyses.inputs import read_inputs
from auditor.analyses.services import Services
from auditor.analyses.shared.gallery import Gallery
from auditor.engine import measure
from auditor.instruments.instruments import Instruments
from auditor.models.interface import AuditedModel, Outputs
from auditor.policy.evaluate import judge
from auditor.record.bundle import POLICY, SPEC
from auditor.record.schema import Record
from auditor.record.subject import ModelInfo
from auditor.runtime.cache import Cache
from auditor.spec.loading import load_spec
from auditor.spec.writing import spec_yaml, to_yaml
from benchmarks.tasks import Row, backbone, write_spec

_LOADED: dict[tuple[str | None, str], tuple[Instruments, Cache]] = {}
"""The networks take seconds and a gigabyte to load, so a study's audits share them."""


class _SharedFeatures(AuditedModel):
    """The same network, with its frozen part read from the cache, which all heads share."""

    fingerprint = None

    def __init__(self, info: ModelInfo, head: torch.nn.Linear) -> None:
        self.info, self._head = info, head

    def run(self, paths: Sequence[Path]) -> Outputs:
        features = backbone().features(paths)
        return Outputs(self._head(torch.tensor(features)).log_softmax(dim=1).numpy(), features)


@contextmanager
def _opened(
    head: torch.nn.Linear, classes: Sequence[str], rows: Sequence[Row], **keys: Any
) -> Iterator[Audit]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        spec = load_spec(write_spec(folder, head=head, classes=classes, audit=rows, **keys))
        inputs = read_inputs(spec)
        inputs = replace(inputs, model=_SharedFeatures(inputs.model.info, head))
        key = os.environ.get("AUDITOR_CACHE"), spec.instruments.model_dump_json()
        audit = Audit(spec, inputs, Gallery(None))
        if key not in _LOADED:
            _LOADED.clear()
        audit.instruments, audit.cache = _LOADED.setdefault(key, (audit.instruments, audit.cache))
        yield audit


@contextmanager
def open_audit(
    head: torch.nn.Linear, classes: Sequence[str], rows: Sequence[Row], **keys: Any
) -> Iterator[Services]:
    """Give the audit's one problem, with its services."""
    with _opened(head, classes, rows, **keys) as audit:
        yield Services(audit, *audit.problems)


def audit_record(
    head: torch.nn.Linear, classes: Sequence[str], rows: Sequence[Row], **keys: Any
) -> Record:
    with _opened(head, classes, rows, **keys) as audit, tempfile.TemporaryDirectory() as name:
        (Path(name) / SPEC).write_text(spec_yaml(audit.spec), encoding="utf-8")
        (Path(name) / POLICY).write_text(to_yaml(audit.spec.policy), encoding="utf-8")
        return judge(measure(audit, Path(name), datetime.now(UTC))[0])
