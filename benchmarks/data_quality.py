"""The data section against known faults: python -m benchmarks.data_quality STUDY --data DIR."""

import argparse
import csv
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from auditor.analyses.data_quality.analysis import Looks, examine, run, sample_of
from auditor.analyses.data_quality.suggestions import (
    ODD_DISTANCE,
    WRONG_ODDS,
    doubt_labels,
    oddness,
)
from auditor.analyses.shared.stand_ins import StandIns
from auditor.arrays import Bools, Floats, Ints
from auditor.data.dataset import Dataset
from auditor.instruments.images import ImageFile
from auditor.instruments.instruments import fastest_precision
from auditor.instruments.pixels import MEASURES
from auditor.instruments.scorer import Scorer
from auditor.instruments.source import Source
from auditor.record.data_quality import DataQuality
from auditor.record.digests import digest_file
from auditor.runtime.cache import Cache
from auditor.spec.settings import Instruments
from benchmarks.audits import open_audit
from benchmarks.search_tasks import skewed_views
from benchmarks.tables import print_table
from benchmarks.tasks import Row, read_rows

TABLES = {
    "BAR": "bar/test.csv",
    "Doctors and nurses": "doctor-nurse/audit.csv",
    "Chest X-rays": "chest-xray/audit.csv",
    "Breast ultrasound": "breast-ultrasound/audit.csv",
}
DRAWS = 20


def scored(table: Path) -> tuple[Floats, Ints]:
    name, rows = Instruments().scorer, read_rows(table)
    source = Source.find(role="scorer", name=name, dtype=fastest_precision(), where="The scorer")
    files = [ImageFile(row.path, digest_file(row.path)) for row in rows]
    labels = np.unique([row.label for row in rows], return_inverse=True)[1]
    return Scorer(source, Cache()).embed_images(files), labels


def suggestions(vectors: Floats, labels: Ints) -> dict[str, Bools]:
    from cleanlab.filter import find_label_issues
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    doubts = doubt_labels(vectors=vectors, labels=labels, units=np.arange(len(labels)))
    found = {"auditor": doubts.odds > WRONG_ODDS}
    for strength in (1, 10):
        model = LogisticRegression(C=strength)
        chances = cross_val_predict(model, vectors, labels, cv=5, method="predict_proba")
        found[f"cleanlab, C = {strength}"] = find_label_issues(labels, chances, n_jobs=1)
    return found


def labels_study(data: Path) -> None:
    rows = []
    for name, table in TABLES.items():
        vectors, truth = scored(data / table)
        clean, count = suggestions(vectors, truth), truth.max() + 1
        tallies = {method: np.zeros(3) for method in clean}
        for seed in range(DRAWS):
            rng = np.random.default_rng(seed)
            flipped = rng.permutation(len(truth)) < round(0.05 * len(truth))
            labels = (truth + flipped * rng.integers(1, count, len(truth))) % count
            for method, found in suggestions(vectors, labels).items():
                tallies[method] += (found & flipped).sum(), found.sum(), flipped.sum()
        for method, (right, made, flips) in tallies.items():
            figures = right / made, right / flips, 2 * right / (made + flips), clean[method].mean()
            rows.append([name, method, *(f"{figure:.1%}" for figure in figures)])
    print_table(["Images", "Method", "Precision", "Recall", "F1", "Doubted with no flips"], rows)


def odd_study(data: Path) -> None:
    sets, rows = {name: scored(data / table) for name, table in TABLES.items()}, []
    for name, (vectors, labels) in sets.items():
        rng, caught = np.random.default_rng(0), []
        for other in (other for key, (other, _) in sets.items() if key != name):
            for _ in range(DRAWS):
                mixed = np.vstack([other[rng.choice(len(other), 2, replace=False)], vectors])
                given = np.append(rng.choice(labels, 2), labels)
                caught += [*oddness(vectors=mixed, labels=given, units=np.arange(len(given)))[:2]]
        own = oddness(vectors=vectors, labels=labels, units=np.arange(len(labels)))
        rows.append([name, *(f"{np.mean(np.greater(s, ODD_DISTANCE)):.1%}" for s in (caught, own))])
    print_table(["Images", "Strays caught", "Own images called odd"], rows)


def examined(audit: Sequence[Row], training: Sequence[Row], columns: list[str]) -> DataQuality:
    """The model has an untrained head, and is never asked."""
    classes = sorted({row.label for row in audit})
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "train.csv"
        with table.open("w", encoding="utf-8", newline="") as file:
            lines = ([r.path, r.label, *(r.attributes[c] for c in columns)] for r in training)
            csv.writer(file).writerows([["path", "label", *columns], *lines])
        data = {"audit": "audit.csv", "train": str(table)}
        head = torch.nn.Linear(512, len(classes)).requires_grad_(False)
        with open_audit(head, classes, audit, attributes=columns, data=data) as opened:
            result = opened.call(run)
    quality: DataQuality = result.record["data_quality"]
    views = {str(row.path): row.attributes["view"] for row in (*audit, *training)}
    for name, sides in result.evidence["data_quality"].patterns.items():
        print(name, "is pictured by", [[views[one.name] for one in side] for side in sides])
    return quality


def views_study(data: Path) -> None:
    audit, pool = (read_rows(data / f"chest-xray/{part}.csv") for part in ("audit", "pool"))
    rows = []
    for share in (0.9, 0.75, 0.5):
        for columns in (["view", "sex", "age"], []):
            links = examined(audit, skewed_views(pool, share), columns).links
            said = [f"{k.concept} ({k.class_} {k.train[0]:.0%}, {k.train[1]:.0%})" for k in links]
            rows.append([f"{share:.0%}", "yes" if columns else "no", "; ".join(said) or "nothing"])
    print_table(["Normal X-rays that are AP", "Columns given", "Listed"], rows)


def made_up(count: int, classes: int, rng: np.random.Generator, first_unit: int = 0) -> Dataset:
    names = [f"{value:016x}" for value in rng.integers(1 << 62, size=count)]
    sites: list[str | None] = [f"site {value}" for value in rng.integers(5, size=count)]
    return Dataset(
        paths=[Path(name) for name in names],
        names=names,
        digests=names,
        labels=np.arange(count) // 2 % classes,
        units=first_unit + np.arange(count) // 2,
        attributes={"site": sites},
        metadata={
            "site": sites,
            "age": [str(value) for value in rng.integers(20, 90, count)],
            "image size": [f"{200 + value} x 300" for value in rng.zipf(1.5, count) % 300],
            "file format": ["JPEG"] * count,
            "camera": [f"camera {value}" for value in rng.integers(8, size=count)],
        },
    )


def examine_made_up(count: int, classes: int, seed: int = 0) -> tuple[DataQuality, float]:
    """As many training images as audit images, with nothing to find. Also the CPU seconds."""
    rng = np.random.default_rng(seed)
    audit, train = made_up(count, classes, rng), made_up(count, classes, rng, count)
    sample = sample_of(audit, train, 0)
    labels = np.append(audit.labels, sample.labels)
    vectors = rng.standard_normal((len(labels), 768), dtype=np.float32)
    vectors *= np.geomspace(3, 0.3, 768, dtype=np.float32)
    vectors += 0.3 * rng.standard_normal((classes, 768), dtype=np.float32)[labels]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    looks = Looks(sample, vectors, rng.normal(size=(len(labels), len(MEASURES))))
    started = time.process_time()
    sample_of(audit, train, 0)
    quality, _ = examine(
        audit,
        train,
        looks,
        classes=[f"class {number}" for number in range(classes)],
        unit=None,
        ignore=[],
        fewest=10,
        stand_ins=StandIns([audit, train], audit.metadata, {}),
        thumbnail=lambda file: file.digest,
    )
    return quality, time.process_time() - started


def cost_study(_: Path) -> None:
    examine_made_up(200, 2)  # The imports.
    rows = []
    for classes, count in ((2, 300), (2, 2_000), (100, 4_000)):
        small, large = (examine_made_up(n, classes)[1] for n in (count, 10 * count))
        rows.append([classes, f"{count:,}", f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}"])
        print(*rows[-1], flush=True)
    print_table(["Classes", "Images in each set", "Seconds", "With ten times", "Ratio"], rows)


def luck_study(_: Path) -> None:
    found = [examine_made_up(200, 2, seed)[0] for seed in range(40)]
    lists = [sum(bool(getattr(one, key)) for one in found) for key in ("links", "differences")]
    print_table(["Data sets", "With a false link", "With a false difference"], [[40, *lists]])


if __name__ == "__main__":
    studies = {name[:-6]: study for name, study in globals().items() if name.endswith("_study")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", choices=studies)
    parser.add_argument("--data", type=Path, default=Path("data"))
    arguments = parser.parse_args()
    for chosen in arguments.studies:
        studies[chosen](arguments.data)
