"""Measures the labelled attributes, and the probes' model-labelled groups."""

import numpy as np

from auditor.analyses.audit import Audit
from auditor.analyses.groups.cover import digest_ranks
from auditor.analyses.groups.grouping import Grouping
from auditor.analyses.groups.measures import measure_attributes
from auditor.analyses.groups.probes import example_scores, why_not_told_apart
from auditor.analyses.interface import Analysis, Result
from auditor.analyses.performance.measures import LostImage
from auditor.analyses.shared.gallery import Gallery
from auditor.arrays import Floats, Ints
from auditor.data.dataset import AuditData
from auditor.record.evidence import ProbeEvidence
from auditor.record.groups import Attribute
from auditor.tasks.outcomes import Classified

_SAMPLES_PER_GROUP = 6
_SAMPLE_TO_CHECK = 100


def run(audit: Audit) -> Result:
    groupings = groupings_of(audit)
    probes = [grouping for grouping in groupings if grouping.model_labelled]
    attributes = attributes_of(audit, groupings, audit.images.predictions, audit.images.soft_scores)
    return Result(
        record={"attributes": attributes},
        evidence={"probes": _show(probes, audit.images, audit.gallery)},
        not_assessed=None if groupings else "The spec names no attribute and no probe.",
    )


def groupings_of(audit: Audit) -> list[Grouping]:
    labelled = [
        Grouping(name, values, lost=[image.groups[name] for image in audit.data.lost])
        for name, values in audit.data.audit.attributes.items()
    ]
    return [*labelled, *(_sort(audit, name) for name in audit.spec.probes)]


def attributes_of(
    audit: Audit, groupings: list[Grouping], predictions: Ints, log_probabilities: Floats | None
) -> list[Attribute]:
    data, settings = audit.data.audit, audit.spec.groups
    if any(rule.check == "four_fifths" for rule in audit.spec.policy.rules):
        settings = settings.model_copy(update={"four_fifths": True})
    covered = []
    # What the first count withholds, a recount must not give back.
    if (first := audit.with_near_copies) is not audit:
        counted = attributes_of(first, groupings_of(first), first.images.predictions, None)
        covered = [(a.name, c.class_, c.group) for a in counted for c in a.cells if c.covers]
    return measure_attributes(
        groupings=groupings,
        labels=data.labels,
        predictions=predictions,
        units=data.units,
        classes=audit.classes,
        settings=settings,
        seed=audit.spec.seed,
        lost=lost_images(audit.data, audit.classes),
        log_probabilities=log_probabilities,
        order=digest_ranks(data.digests),
        covered=set(covered),
    )


def lost_images(data: AuditData, classes: list[str]) -> list[LostImage]:
    return [
        LostImage(None if image.label is None else classes[image.label], image.overlapping)
        for image in data.lost
    ]


def _sort(audit: Audit, probe: str) -> Grouping:
    groups = list(audit.spec.probes[probe])
    scores = _scores(audit, probe)
    values: list[str | None] = [None] * len(audit.data.audit)
    reason: str | None = "The examples of its groups look too much alike to tell apart."
    if scores is not None:
        values = [groups[position] for position in scores.argmax(axis=1)]
        reason = why_not_told_apart(
            scores=scores, labels=audit.images.labels, groups=groups, classes=audit.classes
        )
    return Grouping(
        probe,
        values,
        model_labelled=True,
        checked=audit.inputs.checked_labels.get(probe, {}),
        not_assessed=reason,
        groups=groups,
    )


def _scores(audit: Audit, probe: str) -> Floats | None:
    given, files = audit.spec.probes[probe], audit.inputs.probe_examples
    if all((probe, group) in files for group in given):
        examples = [audit.instruments.scorer.embed_images(files[probe, group]) for group in given]
        return example_scores(embeddings=audit.embeddings, examples=examples)
    directions = [
        audit.reader.sentences([text])[0]
        if isinstance(text, str)
        else audit.reader.examples(files[probe, group])
        for group, text in given.items()
    ]
    return np.asarray(audit.embeddings @ np.stack(directions).T)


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


ANALYSIS = Analysis(
    run, instruments=lambda spec: ["scorer"] if spec.probes else [], counts_near_copies=True
)
