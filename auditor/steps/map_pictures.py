"""Puts a Grad-CAM map beside each exemplar, each finding's pictures and a few of each group."""

from collections.abc import Mapping

import numpy as np

from auditor.analysis.exemplars import Exemplars
from auditor.analysis.grouping import Grouping
from auditor.analysis.sampling import commonest, in_turn
from auditor.arrays import Floats
from auditor.record.evidence import Evidence, Picture
from auditor.steps.audit import Audit
from auditor.steps.features import MOST_GROUPS, feature_regions, patch_maps, stable_order
from auditor.steps.gradcam import GradCam

_PICTURES_A_GROUP = 6


def add_maps(
    audit: Audit,
    maps: GradCam,
    evidence: Evidence,
    exemplars: Mapping[int, Exemplars],
    groupings: list[Grouping],
) -> Evidence:
    evidence = evidence.model_copy(deep=True)
    evidence.groups.update({g.name: _group_pictures(audit, g) for g in groupings})
    of_audit = [pictures for groups in evidence.groups.values() for pictures in groups.values()]
    for shown in evidence.findings.values():
        of_audit += [shown.with_concept, shown.without_concept]
    row_of = {name: row for row, name in enumerate(audit.images.names)}
    lists = [(pictures, [row_of[picture.name] for picture in pictures]) for pictures in of_audit]
    # An exemplar may be a training image with the name of an audit image, so these go by row.
    for of, chosen in exemplars.items():
        own = evidence.classes[audit.classes[of]]
        lists.append((own.correct, chosen.correct[: len(own.correct)].tolist()))
        lists.append((own.misclassified, chosen.misclassified[: len(own.misclassified)].tolist()))

    maps.check(row for _, rows in lists for row in rows)
    for pictures, rows in lists:
        pictures[:] = map(maps.added_to, pictures, rows)
    return evidence


def _group_pictures(audit: Audit, grouping: Grouping) -> dict[str, list[Picture]]:
    groups, order, pictures = grouping.labels().best, stable_order(audit), {}
    for group in commonest(values=groups, most=MOST_GROUPS):
        members = order[groups[order] == group]
        if len(np.unique(audit.data.audit.units[members])) < audit.spec.groups.min_size:
            continue  # Its pictures would single people out.
        name = grouping.names()[group]
        rows = in_turn(rows=members, by=audit.images.labels)[:_PICTURES_A_GROUP].tolist()
        heat = _concept_maps(audit, grouping.name, name, rows)
        pictures[name] = [
            audit.gallery.picture(
                audit.images, row, maps=None if heat is None else {"concept": heat[i]}
            )
            for i, row in enumerate(rows)
        ]
    return pictures


def _concept_maps(audit: Audit, attribute: str, group: str, rows: list[int]) -> Floats | None:
    """The attribute's features or, without any, the words that describe a probe's group."""
    if attribute in audit.spec.features:
        return np.asarray(feature_regions(audit, attribute, rows).any(axis=0), dtype=np.float32)
    words = audit.spec.probes.get(attribute, {}).get(group)
    if not isinstance(words, str):
        return None
    heat = patch_maps(audit, rows, audit.reader.sentences([words]))[0]
    heat -= np.median(heat)
    return np.asarray((heat / max(float(np.quantile(heat, 0.99)), 1e-6)).clip(0, 1))
