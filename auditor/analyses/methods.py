"""Digests of the settings that say how things are measured, for a later audit to compare."""

import json
from pathlib import Path

from auditor.analyses.inputs import Inputs
from auditor.record.digests import digest_bytes, digest_file
from auditor.spec.schema import Spec


def method_digests(spec: Spec, inputs: Inputs) -> dict[str, str]:
    """By the spec's key. Files count by their content, so a moved folder changes nothing."""
    settings: dict[str, object] = {
        "seed": spec.seed,
        "data.subject": spec.data.subject,
        # `mitigate` drops the retrained nulls, which depend on how the old weights were trained.
        "naming": spec.naming.model_dump(exclude_defaults=True, exclude={"retrained_nulls"}),
        "search.alpha": spec.search.alpha,
        "groups.min_size": spec.groups.min_size,
    }
    for role, name in spec.instruments:
        settings[f"instruments.{role}"] = _model_files(Path(name)) if Path(name).is_dir() else name
    # So that a probe which replaces a labelled attribute counts as a change.
    settings |= dict.fromkeys(f"probes.{name}" for name in spec.data.attributes)
    for name, files in inputs.concept_examples.items():
        settings[f"search.examples.{name}"] = sorted(file.digest for file in files)
    for probe, groups in spec.probes.items():
        settings[f"probes.{probe}"] = {
            group: given
            if isinstance(given, str)
            else sorted(file.digest for file in inputs.probe_examples[probe, group])
            for group, given in groups.items()
        }
    settings |= {f"robustness.own.{name}": way.code for name, way in inputs.own_changes.items()}
    return {
        key: digest_bytes(json.dumps(value, sort_keys=True).encode())
        for key, value in settings.items()
    }


def _model_files(folder: Path) -> list[str]:
    """Hidden files are a download's own notes, which differ each time."""
    files = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    shown = (file for file in files if not any(part.startswith(".") for part in file.parts))
    return sorted(digest_file(folder / file) for file in shown)
