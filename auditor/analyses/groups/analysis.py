"""Measures the labelled attributes, and the probes' model-labelled groups."""

from collections.abc import Mapping
from typing import Any

from auditor.analyses.groups.grouping import Grouping
from auditor.analyses.groups.groupings import Groupings
from auditor.analyses.interface import Analysis, Result
from auditor.analyses.performance.answered import Answered
from auditor.analyses.shared.gallery import Gallery
from auditor.analyses.shared.summing_up import worst
from auditor.record.evidence import ProbeEvidence
from auditor.record.schema import Results
from auditor.tasks.interface import Problem
from auditor.tasks.outcomes import Classified

_SAMPLES_PER_GROUP = 6
_SAMPLE_TO_CHECK = 100


def run(problem: Problem, groupings: Groupings, gallery: Gallery) -> Result:
    probes = [grouping for grouping in groupings.every if grouping.model_labelled]
    return Result(
        record={"attributes": groupings.measure(Answered.of(problem))},
        evidence={"probes": _show(probes, problem.answers, gallery)},
        not_assessed=None if groupings.every else "The audit's settings name no groups to compare.",
    )


def _show(probes: list[Grouping], images: Classified, gallery: Gallery) -> dict[str, ProbeEvidence]:
    if not probes:
        return {}
    # Digests give a random order that no label, model or seed can steer, and that stays the same
    # between runs, so that a person's checks can be reused.
    order = sorted(range(len(images.files)), key=lambda row: images.files[row].digest)
    to_check = [gallery.picture(images, row) for row in order[:_SAMPLE_TO_CHECK]]
    return {
        probe.name: ProbeEvidence(
            groups={
                group: [
                    gallery.picture(images, row)
                    for row in [r for r in order if probe.values[r] == group][:_SAMPLES_PER_GROUP]
                ]
                for group in probe.groups or []
            },
            to_check=to_check,
        )
        for probe in probes
    }


def _sum_up(problems: Mapping[str, Results]) -> dict[str, Any]:
    # The one rate of a model's boxes is no recall.
    judged = [own for own in problems.values() if own.performance.case != "box"]
    every = [attribute for own in judged for attribute in own.attributes]
    picks = dict.fromkeys(("gap", "worst_gap", "equalized_odds", "demographic_parity"), max)
    picks |= dict.fromkeys(("worst_group", "four_fifths"), min)
    joined = []
    for name in dict.fromkeys(attribute.name for attribute in every):
        same = [attribute for attribute in every if attribute.name == name]
        update = {k: worst((getattr(a, k) for a in same), pick) for k, pick in picks.items()} | {
            "classes": [row for attribute in same for row in attribute.classes],
            "cells": [cell for attribute in same for cell in attribute.cells],
            **{key: [] for key in ("groups", "losses", "notes")},
            **{key: {} for key in ("means", "partial")},
        }
        joined.append(max(same, key=lambda a: bool(a.not_assessed)).model_copy(update=update))
    return {"attributes": joined}


ANALYSIS = Analysis(
    run,
    instruments=lambda spec: ["scorer"] if spec.probes else [],
    counts_near_copies=True,
    needs="a case",
    is_judged=lambda *_: True,
    sum_up=_sum_up,
)
