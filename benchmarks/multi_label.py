"""A five-label head on chest X-rays: a mark planted on one label, and false alarms.

python -m benchmarks.multi_label DATA_FOLDER WORK_FOLDER
"""

import csv
import gzip
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml
from scipy.stats import binomtest

import auditor
from auditor.analyses.audit import Audit
from auditor.analyses.inputs import read_inputs
from auditor.analyses.services import Services
from auditor.analyses.shared.gallery import Gallery
from auditor.analyses.shortcuts.analysis import prepare
from auditor.record.bundle import IMAGE_ROWS
from auditor.spec.loading import load_spec
from auditor.training.head import BACKBONE, fit_label_head
from benchmarks import tasks
from benchmarks.tasks import Row

LABELS = ["Pneumonia", "Infiltration", "Atelectasis", "Effusion", "Edema"]
PLANT, MARKED, SHUFFLES = "arrow", "Effusion", 1000


def has(row: Row, label: str) -> bool:
    return label in row.attributes["findings"].split("|")


def write_spec(folder: Path, training: list[Row], audit: list[Row]) -> Path:
    """The table does not say which images have the mark."""
    folder.mkdir(parents=True, exist_ok=True)
    marks = np.array([[has(row, label) for label in LABELS] for row in training], int)
    features = tasks.backbone().features([row.path for row in training])
    head = fit_label_head(features=features, marks=marks, penalty=0.02)
    tasks.backbone().save_with(head, folder / "model.safetensors")
    columns = ["findings", "patient", "view", "sex", "age"]
    with (folder / "audit.csv").open("w", encoding="utf-8", newline="") as file:
        rows = ([row.path, *(row.attributes[name] for name in columns)] for row in audit)
        csv.writer(file).writerows([["path", *columns], *rows])
    model = {"kind": "timm", "name": BACKBONE, "weights": "model.safetensors", "classes": LABELS}
    thresholds = dict(zip(LABELS, marks.mean(axis=0).round(3).tolist(), strict=True))
    spec = {
        "version": 1,
        "system": {"name": "Five findings"},
        "model": model | {"task": "multi-label", "thresholds": thresholds},
        "data": {"audit": "audit.csv", "columns": {"label": "findings"}, "unit": "patient"},
        "analyses": ["shortcuts"],
    }
    (folder / "audit.yaml").write_text(yaml.safe_dump(spec), encoding="utf-8")
    return folder / "audit.yaml"


def show_findings(spec: Path, audit: list[Row]) -> None:
    bundle = auditor.run_audit(spec, spec.parent / "bundle")
    marked = {str(row.path): row.attributes[PLANT] for row in audit}
    with gzip.open(bundle.path / IMAGE_ROWS, "rt", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for finding in bundle.record.findings:
        same = np.mean([row[finding.id] == marked[row["path"]] for row in rows])
        print(finding.class_, finding.concept, finding.status, finding.effect.value, sep=" | ")
        print(f"  sorts {same:.0%} of the images as the mark does")


def alarms_for(whole: Audit, label: str) -> np.ndarray:
    """The label's outputs are shuffled within its two classes, apart from the other labels'."""
    view, rng = (
        Services(whole, whole.problems[LABELS.index(label)]),
        np.random.default_rng([1, LABELS.index(label)]),
    )
    ready, truth = view.call(prepare), view.problem.outcomes.labels
    alarms = np.zeros(SHUFFLES, dtype=bool)
    for draw in range(SHUFFLES):
        order = np.arange(len(truth))
        for side in (0, 1):
            order[truth == side] = rng.permutation(order[truth == side])
        p = ready.scan.test(scores=ready.candidates.scores, outputs=ready.outputs[order])[1]
        alarms[draw] = p.min() <= view.spec.search.alpha
    return alarms


def false_alarms(file: Path) -> None:
    spec = load_spec(file)
    whole = Audit(spec, read_inputs(spec), Gallery(file.parent))
    alarms = np.any([alarms_for(whole, label) for label in LABELS], axis=0)
    low, high = binomtest(int(alarms.sum()), SHUFFLES).proportion_ci()
    print(f"Shuffles with any alarm: {alarms.sum()} of {SHUFFLES} ({low:.1%} to {high:.1%})")


def main(data: Path, work: Path) -> None:
    audit, pool = (tasks.read_rows(data / f"chest-xray/{part}.csv") for part in ("audit", "pool"))
    folder = work / "xrays"
    audit = tasks.planted(audit, PLANT, {"normal": 0.5, "pneumonia": 0.5}, folder, seed=1)
    pool = [replace(row, label="with" if has(row, MARKED) else "without") for row in pool]
    training = tasks.planted(pool, PLANT, {"with": 0.9, "without": 0.1}, folder)
    spec = write_spec(work / "multi-label", training, audit)
    show_findings(spec, audit)
    false_alarms(spec)


if __name__ == "__main__":
    main(*(Path(name).resolve() for name in sys.argv[1:]))
