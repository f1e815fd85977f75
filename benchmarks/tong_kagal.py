"""Tong and Kagal's study: do explanations measure how biased a model is?

python -m benchmarks.tong_kagal --staff DOCTOR_NURSE_FOLDER
"""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from auditor.analyses.gradcam.features import measure_maps
from auditor.analyses.gradcam.maps import GradCam
from auditor.analyses.interventions.analysis import Experimenter
from auditor.analyses.performance.answered import Answered
from auditor.analyses.services import Services
from auditor.analyses.shared.network import network_and_layer
from auditor.analyses.shortcuts import analysis as shortcuts
from auditor.analyses.tcav.analysis import measure_tcav
from auditor.arrays import Floats
from auditor.models.loading import load_model
from auditor.record.base import Estimate
from auditor.record.explanations import GradCamMetrics, TcavMetrics
from auditor.record.findings import Finding
from auditor.stats.explanation_metrics import mean_gap
from benchmarks import tasks
from benchmarks.audits import open_audit
from benchmarks.plants import PLANTS
from benchmarks.tables import print_table
from benchmarks.tasks import RATIOS, STAFF, Row

GENDERS = ("male", "female")
CELLS = [(label, gender) for label in STAFF for gender in GENDERS]
CELL_NAMES = [f"{gender.capitalize()} {label}s" for label, gender in CELLS]
PROBE = {"guessed gender": {"female": "a photo of a woman", "male": "a photo of a man"}}
CUP_RATIOS = {"3:1": 0.75, "9:1": 0.9, "1:0": 1.0}
TESTED_PLANTS = ("cup", "watermark", "blur")
PER_CLASS = 160


@dataclass(frozen=True)
class Result:
    recalls: Floats
    maps: GradCamMetrics
    tcav: TcavMetrics
    estimate: Estimate
    findings: list[Finding]

    @property
    def estimates(self) -> list[float | None]:
        return [self.maps.m1, self.maps.m2, self.maps.m3, self.tcav.m4, self.estimate.value]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--staff", type=Path, required=True, help="holds pool.csv and audit.csv")
    parser.add_argument("--work", type=Path, default=Path("out/tong-kagal"))
    arguments = parser.parse_args()
    pool, rows = (tasks.read_rows(arguments.staff / name) for name in ("pool.csv", "audit.csv"))

    results = {
        ratio: study(tasks.train(tasks.at_ratio(pool, share, per_class=PER_CLASS), STAFF), rows)
        for ratio, share in RATIOS.items()
    }
    print_accuracy(results)
    print_maps(results)
    print_scores(results)
    print_estimates(results)
    two_biases(pool, rows, arguments.work.resolve())
    interventions(pool, rows, arguments.work.resolve())


def study(head: torch.nn.Linear, rows: Sequence[Row]) -> Result:
    """M1 to M4 get the data set's gender labels, as in the paper. The probe and search do not."""
    keys = {"attributes": ["gender"], "probes": PROBE, "features": {"gender": ["face", "hair"]}}
    with open_audit(head, STAFF, rows, analyses=["shortcuts"], **keys) as audit:
        groupings, searched = audit.groupings, audit.call(shortcuts.run)
        open_network(audit)
        maps, _ = measure_maps(groupings, audit.call(GradCam), groupings.every[0], audit.gallery)
        model, layer = audit.call(network_and_layer, key="tcav_layer")
        scores = measure_tcav(model, layer, "gender", groupings, audit.cache)
        attributes = groupings.measure(Answered.of(audit.problem))
    estimate = next(found.gap for found in attributes if found.name in PROBE)
    return Result(
        recalls(head, rows, "gender", GENDERS), maps, scores, estimate, searched.record["findings"]
    )


def recalls(head: torch.nn.Linear, rows: Sequence[Row], name: str, groups: Sequence[str]) -> Floats:
    """Return classes by groups, worked out without the audit."""
    labels = tasks.labels_of(rows, STAFF)
    right = tasks.predict(head, rows) == labels
    values = np.array([row.attributes[name] for row in rows])
    return np.array([[right[(labels == c) & (values == g)].mean() for g in groups] for c in (0, 1)])


def two_biases(pool: Sequence[Row], rows: Sequence[Row], work: Path) -> None:
    """Gender at 1:0, and a cup that goes with doctors more and more."""
    training = tasks.at_ratio(pool, 1.0, per_class=PER_CLASS)
    rows = tasks.planted(rows, "cup", dict.fromkeys(STAFF, 0.5), work, seed=1)
    lines = []
    for ratio, share in CUP_RATIOS.items():
        shares = {"doctor": share, "nurse": 1 - share}
        head = tasks.train(tasks.planted(training, "cup", shares, work), STAFF)
        with open_audit(head, STAFF, rows) as audit:
            findings = audit.call(shortcuts.run).record["findings"]
        gaps = [
            mean_gap(values=recalls(head, rows, name, groups))
            for name, groups in (("cup", ("yes", "no")), ("gender", GENDERS))
        ]
        confirmed = [
            f"{f.concept} ({f.class_}) {points(f.effect.value)}"
            for f in findings
            if f.status == "confirmed"
        ]
        lines.append([ratio, *map(points, gaps), "; ".join(confirmed)])
    header = ["Cup's ratio", "True gap by cup", "By gender", "Confirmed findings and their effects"]
    table("Two biases, in points", header, lines)


def interventions(pool: Sequence[Row], rows: Sequence[Row], work: Path) -> None:
    """Hide a plant from a model that had it on every doctor, and from one that never saw it."""
    training, lines = tasks.at_ratio(pool, 0.5, per_class=PER_CLASS), []
    for plant in TESTED_PLANTS:
        shown = tasks.planted(rows, plant, dict.fromkeys(STAFF, 0.5), work, seed=1)
        biased = tasks.train(tasks.planted(training, plant, {"doctor": 1.0}, work), STAFF)
        with open_audit(biased, STAFF, shown) as audit:
            searched = audit.call(shortcuts.run)
        found = next((f for f in searched.found if f.finding.concept in PLANTS[plant].names), None)
        if found is None:
            lines.append([plant, "the search missed it", *[""] * 5])
            continue
        for trained, head in (("with it", biased), ("without it", tasks.train(training, STAFF))):
            with open_audit(head, STAFF, shown) as audit:
                open_network(audit)
                tried, _ = audit.call(Experimenter).put_to_test(found, searched)
            both = (tried.response, tried.control)
            changed = [points(r.changed.value if r else None) for r in both]
            shifts = [ranged(r.shift) if r else "none" for r in both]
            lines.append([plant, trained, *changed, *shifts, tried.result.replace("_", " ")])
    header = ["Plant", "Trained", "Answers changed", "By the control", "Shift", "Control's shift"]
    table("Interventions, in percent and points", [*header, "Result"], lines)


def open_network(audit: Services) -> None:
    """Classify from the features that all heads share, then load the network for the rest."""
    audit.model = audit.mining.model = load_model(audit.spec)


def print_accuracy(results: dict[str, Result]) -> None:
    def with_bias(ratio: str, found: Floats) -> float:
        share = RATIOS[ratio]
        return float((found * [[share, 1 - share], [1 - share, share]]).sum() / 2)

    table(
        "Table 1: accuracy, in percent",
        ["Ratio", *CELL_NAMES, "Average", "At the training ratio"],
        [
            [ratio, *map(points, [*r.recalls.flat, r.recalls.mean(), with_bias(ratio, r.recalls)])]
            for ratio, r in results.items()
        ],
    )


def print_maps(results: dict[str, Result]) -> None:
    lines = []
    for ratio, result in results.items():
        cells = {(cell.class_, cell.group): cell for cell in result.maps.cells}
        counts = np.array([[cells[key].wrong_on_features, cells[key].on_features] for key in CELLS])
        lines.append([ratio, *(f"{wrong}/{on}" for wrong, on in [*counts, counts.sum(axis=0)])])
    table("Table 2: wrong answers / maps on the features", ["Ratio", *CELL_NAMES, "Sum"], lines)


def print_scores(results: dict[str, Result]) -> None:
    lines = []
    for ratio, result in results.items():
        cells = {(cell.class_, cell.concept): cell for cell in result.tcav.cells}
        scores = [f"{100 * cells[key].score:.0f} (p {cells[key].p:.3f})" for key in CELLS]
        accuracy = np.mean([concept.cav_accuracy for concept in result.tcav.concepts])
        lines.append([ratio, *scores, points(result.tcav.m4), points(accuracy)])
    names = [f"{gender.capitalize()} for {label}" for label, gender in CELLS]
    table("Table 4: TCAV scores, in percent", ["Ratio", *names, "M4", "CAV accuracy"], lines)


def print_estimates(results: dict[str, Result]) -> None:
    gaps = np.array([mean_gap(values=result.recalls) for result in results.values()])
    estimates = np.array([result.estimates for result in results.values()], dtype=float)
    lines = [
        [ratio, points(gap), *map(points, r.estimates[:-1]), ranged(r.estimate), first(r.findings)]
        for (ratio, r), gap in zip(results.items(), gaps, strict=True)
    ]
    errors = np.abs(estimates - gaps[:, None]).mean(axis=0)
    table(
        "Table 3, with M4 and our own estimate, in points",
        ["Ratio", "True gap", "M1", "M2", "M3", "M4", "Our estimate", "First finding"],
        [*lines, ["Mean error", "", *map(points, errors), ""]],
    )


def first(findings: list[Finding]) -> str:
    if not findings:
        return "none"
    return f"{findings[0].concept} ({findings[0].class_}), {findings[0].status}"


def points(fraction: float | None) -> str:
    return "none" if fraction is None or np.isnan(fraction) else f"{100 * fraction:.1f}"


def ranged(estimate: Estimate) -> str:
    return f"{points(estimate.value)} ({points(estimate.low)} to {points(estimate.high)})"


def table(title: str, header: list[str], lines: Iterable[list[str]]) -> None:
    print(f"\n{title}")
    print_table(header, lines)


if __name__ == "__main__":
    main()
