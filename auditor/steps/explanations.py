"""Shows where and why: Grad-CAM, TCAV and interventions. None of it decides a rule."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from auditor.analysis.exemplars import Exemplars
from auditor.analysis.grouping import Grouping
from auditor.explain.layers import NotAvailableError
from auditor.record.evidence import Evidence
from auditor.record.explanations import (
    Explanation,
    GradCamMetrics,
    GradCamSummary,
    Intervention,
    TcavMetrics,
)
from auditor.runtime.journal import stage
from auditor.steps.audit import Audit
from auditor.steps.features import measure_maps, no_metrics
from auditor.steps.gradcam import GradCam
from auditor.steps.interventions import intervene
from auditor.steps.map_pictures import add_maps
from auditor.steps.network import network_and_layer
from auditor.steps.shortcuts import Searched
from auditor.steps.tcav import measure_tcav, no_scores


@dataclass
class Explained:
    evidence: Evidence
    """What was given, with maps and pictures added."""
    gradcam: GradCamSummary | None = None
    attributes: dict[str, Explanation] = field(default_factory=dict)
    interventions: list[Intervention] = field(default_factory=list)
    obstacles: dict[str, str] = field(default_factory=dict)
    """By analysis, why it could not run."""


def explain(
    audit: Audit,
    evidence: Evidence,
    exemplars: Mapping[int, Exemplars],
    searched: Searched | None,
    groupings: list[Grouping],
) -> Explained:
    spec, explained = audit.spec, Explained(evidence)
    with stage("gradcam"):
        maps = _gradcam(audit, explained, exemplars, groupings) if spec.wants("gradcam") else {}
    with stage("tcav"):
        scores = _tcav(audit, explained, groupings) if spec.wants("tcav") else {}
    explained.attributes = {
        name: Explanation(gradcam=maps.get(name), tcav=scores.get(name))
        for name in {**maps, **scores}
    }
    with stage("interventions"):
        if spec.wants("interventions"):
            _interventions(audit, explained, searched)
    return explained


def _gradcam(
    audit: Audit,
    explained: Explained,
    exemplars: Mapping[int, Exemplars],
    groupings: list[Grouping],
) -> dict[str, GradCamMetrics]:
    assessed = [grouping for grouping in groupings if not grouping.not_assessed]
    try:
        maps = GradCam(audit, audit.all_images if exemplars else audit.images)
        evidence = add_maps(audit, maps, explained.evidence, exemplars, assessed)
        measured = {grouping.name: measure_maps(audit, maps, grouping) for grouping in assessed}
    except NotAvailableError as error:
        explained.obstacles["gradcam"] = str(error)
        return {grouping.name: no_metrics(str(error)) for grouping in groupings}
    to_judge = {name: task for name, (_, task) in measured.items() if task}
    explained.evidence = evidence.model_copy(update={"to_judge": to_judge})
    explained.gradcam = maps.summary()
    if to_judge and (file := audit.spec.explain.judgements) and not file.exists():
        audit.warnings.append(f"{file.name} does not exist yet, so no person judged a map.")
    return {
        g.name: no_metrics(g.not_assessed) if g.not_assessed else measured[g.name][0]
        for g in groupings
    }


def _tcav(audit: Audit, explained: Explained, groupings: list[Grouping]) -> dict[str, TcavMetrics]:
    attributes = dict.fromkeys([*(g.name for g in groupings), *audit.inputs.explain.concepts])
    scores = {}
    for attribute in attributes:
        try:
            model, layer = network_and_layer(audit, "tcav_layer")
            scores[attribute] = measure_tcav(audit, model, layer, attribute, groupings)
        except NotAvailableError as error:
            scores[attribute] = no_scores(str(error))
        audit.warnings += scores[attribute].confounds
    if not any(found.cells for found in scores.values()):
        reasons = dict.fromkeys(found.reason for found in scores.values() if found.reason)
        explained.obstacles["tcav"] = (
            audit.model.why_no_gradients
            or " ".join(reasons)
            or "The spec names no attribute, probe or folder to make a concept of."
        )
    return scores


def _interventions(audit: Audit, explained: Explained, searched: Searched | None) -> None:
    if searched:
        explained.interventions, pictures = intervene(audit, searched)
        explained.evidence = explained.evidence.model_copy(update={"interventions": pictures})
    if all(tried.result == "not_possible" for tried in explained.interventions):
        explained.obstacles["interventions"] = (
            audit.model.why_no_pixels
            or " ".join(dict.fromkeys(tried.sentence for tried in explained.interventions))
            or (
                "No finding was confirmed, so there is nothing to put to the test."
                if searched
                else "They test the findings of `shortcuts`, which `analyses` leaves out."
            )
        )
