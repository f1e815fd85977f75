"""Digests of the settings that say how things are measured, for a later audit to compare."""

import json
from pathlib import Path

from auditor.analyses.inputs import Inputs
from auditor.record.digests import digest_bytes
from auditor.spec.schema import Spec


def method_digests(spec: Spec, inputs: Inputs) -> dict[str, str]:
    """By the spec's key. Files count by their content, so a moved folder changes nothing."""
    settings: dict[str, object] = {
        "seed": spec.seed,
        "data.subject": spec.data.subject,
        "naming": spec.naming.model_dump(exclude_defaults=True),
        "search.alpha": spec.search.alpha,
        "groups.min_size": spec.groups.min_size,
    }
    # By name alone: a download's own notes would give a folder a new digest each time.
    settings |= {f"instruments.{role}": Path(name).name for role, name in spec.instruments}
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
