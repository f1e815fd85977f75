"""Puts a Grad-CAM map beside each exemplar, each finding's pictures and a few of each group."""

from collections.abc import Mapping

import numpy as np

from auditor.analyses.gradcam.features import (
    MAPS_A_CELL,
    MOST_CLASSES,
    MOST_GROUPS,
    feature_regions,
    measure_maps,
    no_metrics,
    stable_order,
)
from auditor.analyses.gradcam.maps import GradCam
from auditor.analyses.groups.grouping import Grouping
from auditor.analyses.groups.groupings import Groupings
from auditor.analyses.inputs import Inputs
from auditor.analyses.interface import Analysis, Result, Work
from auditor.analyses.shared.appearance import Appearance
from auditor.analyses.shared.exemplars import expected_exemplars
from auditor.analyses.shared.gallery import Gallery
from auditor.analyses.shared.layers import NotAvailableError
from auditor.analyses.shared.mining import Mining
from auditor.analyses.shared.summing_up import summed
from auditor.arrays import Floats
from auditor.record.evidence import Evidence, Picture
from auditor.record.explanations import Explanation, GradCamMetrics
from auditor.spec.schema import Spec
from auditor.stats.sampling import commonest, in_turn

_PICTURES_A_GROUP = 6
_USUAL_PICTURES = 24
"""Of the findings."""


def run(
    spec: Spec,
    mining: Mining,
    groupings: Groupings,
    gallery: Gallery,
    warnings: list[str],
    keywords: Result | None,
    heatmaps: Result | None,
    shortcuts: Result | None,
) -> Result:
    assessed = [grouping for grouping in groupings.every if not grouping.not_assessed]
    drawn = {k: v for r in (keywords, heatmaps, shortcuts) if r for k, v in r.evidence.items()}
    try:
        maps = GradCam(mining, gallery)
        if "classes" not in drawn:
            plain = gallery.exemplars(mining.images, mining.exemplars, captions={}, maps={})
            drawn["classes"] = plain
        groups = {g.name: _group_pictures(groupings, g, gallery) for g in assessed}
        evidence = _add_maps(mining, maps, Evidence(**drawn, groups=groups))
        measured = {
            grouping.name: measure_maps(groupings, maps, grouping, gallery) for grouping in assessed
        }
    except NotAvailableError as error:
        metrics = {grouping.name: no_metrics(str(error)) for grouping in groupings.every}
        return Result(record=_record(metrics), not_assessed=str(error))
    to_judge = {name: task for name, (_, task) in measured.items() if task}
    if to_judge and (file := spec.explain.judgements) and not file.exists():
        warnings.append(
            "No person has checked the maps of where the model looks, because the file for those "
            f"judgements, {file.name}, does not exist yet."
        )
    metrics = {
        g.name: no_metrics(g.not_assessed) if g.not_assessed else measured[g.name][0]
        for g in groupings.every
    }
    return Result(
        record={**_record(metrics), "gradcam": maps.summary()},
        evidence={key: getattr(evidence, key) for key in (*drawn, "groups")}
        | {"to_judge": to_judge},
    )


def _record(metrics: Mapping[str, GradCamMetrics]) -> dict[str, object]:
    return {"explanations": {k: Explanation(gradcam=v, tcav=None) for k, v in metrics.items()}}


def _add_maps(mining: Mining, maps: GradCam, evidence: Evidence) -> Evidence:
    problem, evidence = mining.problem, evidence.model_copy(deep=True)
    of_audit = [pictures for groups in evidence.groups.values() for pictures in groups.values()]
    for shown in evidence.findings.values():
        of_audit += [shown.with_concept, shown.without_concept]
    row_of = {name: row for row, name in enumerate(problem.answers.names)}
    lists = [(pictures, [row_of[picture.name] for picture in pictures]) for pictures in of_audit]
    # An exemplar may be a training image with the name of an audit image, so these go by row.
    for class_index, chosen in mining.exemplars.items():
        own = evidence.classes[problem.classes[class_index]]
        lists.append((own.correct, chosen.correct[: len(own.correct)].tolist()))
        lists.append((own.misclassified, chosen.misclassified[: len(own.misclassified)].tolist()))

    maps.check(row for _, rows in lists for row in rows)
    for pictures, rows in lists:
        pictures[:] = map(maps.added_to, pictures, rows)
    return evidence


def _group_pictures(
    groupings: Groupings, grouping: Grouping, gallery: Gallery
) -> dict[str, list[Picture]]:
    problem, spec = groupings.problem, groupings.spec
    groups, order, pictures = grouping.labels().best, stable_order(problem.cases), {}
    for group in commonest(values=groups, most=MOST_GROUPS):
        members = order[groups[order] == group]
        if len(np.unique(problem.cases.units[members])) < spec.groups.min_size:
            continue  # Its pictures would single people out.
        name = grouping.names()[group]
        rows = in_turn(rows=members, by=problem.answers.labels)[:_PICTURES_A_GROUP].tolist()
        heat = _concept_maps(groupings.appearance, spec, grouping.name, name, rows)
        pictures[name] = [
            gallery.picture(
                problem.answers, row, maps=None if heat is None else {"concept": heat[i]}
            )
            for i, row in enumerate(rows)
        ]
    return pictures


def _concept_maps(
    appearance: Appearance, spec: Spec, attribute: str, group: str, rows: list[int]
) -> Floats | None:
    """The attribute's features or, without any, the words that describe a probe's group."""
    if attribute in spec.features:
        return np.asarray(
            feature_regions(appearance, spec.features[attribute], rows).any(axis=0),
            dtype=np.float32,
        )
    words = spec.probes.get(attribute, {}).get(group)
    if not isinstance(words, str):
        return None
    heat = appearance.patch_maps(rows, appearance.reader.sentences([words]))[0]
    heat -= np.median(heat)
    return np.asarray((heat / max(float(np.quantile(heat, 0.99)), 1e-6)).clip(0, 1))


def _work(spec: Spec, inputs: Inputs) -> Work:
    if inputs.model.why_no_gradients:
        return Work()
    labels, attributes = inputs.data.audit.labels, len(spec.data.attributes) + len(spec.probes)
    cells = 2 * min(len(np.unique(labels)), MOST_CLASSES)
    mapped = len(spec.features) * min(len(labels), cells * MAPS_A_CELL)
    shown = expected_exemplars(spec, labels) + 2 * _PICTURES_A_GROUP * attributes + _USUAL_PICTURES
    # A map that is shown takes a pass, and three more for its check.
    return Work(classified=mapped + 4 * min(len(labels), shown), scored=mapped)


ANALYSIS = Analysis(
    run,
    needs="whole images",
    sum_up=lambda each: {
        "gradcam": summed([own.gradcam for own in each.values()], "maps", "failed")
    },
    instruments=lambda spec: ["scorer"] if spec.features or spec.probes else [],
    work=_work,
)
