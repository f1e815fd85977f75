"""Whether `auditor mitigate` closes a known gap, with no group label given.

python -m benchmarks.mitigation DATA_FOLDER --work out/mitigation
"""

import argparse
import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
import yaml
from safetensors.torch import load_file

import auditor
from auditor.training.mitigation.run import mitigate
from benchmarks import tasks
from benchmarks.tables import print_table
from benchmarks.tasks import STAFF, Row

SHARE, XRAY_SHARE, XRAYS_PER_CLASS = 0.95, 0.9, 80
VIEWS = {"normal-AP": ("AP", "PA"), "normal-PA": ("PA", "AP")}
"""The usual view in training of the normal X-rays, and of those with pneumonia."""


def true_figures(head: torch.nn.Linear, rows: Sequence[Row], attribute: str) -> tuple[float, float]:
    """The gap and the balanced accuracy, from the labels that the product never saw."""
    classes = sorted({row.label for row in rows})
    hits = tasks.predict(head, rows) == tasks.labels_of(rows, classes)
    cells = np.array([(row.label, row.attributes[attribute]) for row in rows])
    recalls = [
        [hits[(cells == (label, group)).all(axis=1)].mean() for group in np.unique(cells[:, 1])]
        for label in classes
    ]
    by_class = [hits[cells[:, 0] == label].mean() for label in classes]
    return float(np.ptp(recalls, axis=1).mean()), float(np.mean(by_class))


def run_case(
    folder: Path, train: Sequence[Row], audit: Sequence[Row], attribute: str, penalty: float = 0.002
) -> tuple[list[str], tuple[float, ...]]:
    """Return what was trained against, and the true figures before and after."""
    classes = sorted({row.label for row in train})
    head = tasks.train(train, classes, penalty)
    spec = tasks.write_spec(folder, head=head, classes=classes, audit=audit, analyses=["shortcuts"])
    with (folder / "train.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("path", "label"), *((row.path, row.label) for row in train)])
    keys = yaml.safe_load(spec.read_text(encoding="utf-8"))
    keys["data"]["train"] = "train.csv"
    spec.write_text(yaml.safe_dump(keys), encoding="utf-8")

    if not (folder / "bundle").exists():
        auditor.run_audit(spec, folder / "bundle")
    out = folder / f"mitigated-{len(list(folder.glob('mitigated-*')))}"
    done = mitigate(auditor.load_spec(spec), auditor.open_bundle(folder / "bundle"), out)
    weights, new = load_file(out / "model.safetensors"), torch.nn.Linear(512, len(classes))
    new.load_state_dict({"weight": weights["fc.weight"], "bias": weights["fc.bias"]})
    return done.concepts, (
        *true_figures(head, audit, attribute),
        *true_figures(new, audit, attribute),
    )


def skewed_xrays(pool: Sequence[Row], views: tuple[str, str], seed: int) -> list[Row]:
    rng, chosen, usual = np.random.default_rng(seed), [], round(XRAY_SHARE * XRAYS_PER_CLASS)
    for label, view in zip(("normal", "pneumonia"), views, strict=True):
        for is_usual, count in ((True, usual), (False, XRAYS_PER_CLASS - usual)):
            cell = [r for r in pool if (r.label, r.attributes["view"] == view) == (label, is_usual)]
            chosen += [cell[i] for i in rng.permutation(len(cell))[:count]]
    return chosen


def cases(data: Path, work: Path, case: str, seed: int) -> tuple[list[Row], list[Row]]:
    folder = data / ("chest-xray" if case in VIEWS else "doctor-nurse")
    pool, audit = tasks.read_rows(folder / "pool.csv"), tasks.read_rows(folder / "audit.csv")
    if case in VIEWS:
        return skewed_xrays(pool, VIEWS[case], seed), audit
    if case == "gender":
        return tasks.at_ratio(pool, SHARE, per_class=160, seed=seed), audit
    balanced = tasks.at_ratio(pool, 0.5, per_class=160, seed=seed)
    return (
        tasks.planted(balanced, case, {"doctor": SHARE, "nurse": 1 - SHARE}, work, seed=seed),
        tasks.planted(audit, case, dict.fromkeys(STAFF, 0.5), work, seed=1),
    )


def rows(data: Path, work: Path, names: Sequence[str], seeds: Sequence[int]) -> Iterator[list]:
    for case in names:
        for seed in seeds:
            concepts, figures = run_case(
                work / f"{case}-{seed}",
                *cases(data, work, case, seed),
                "view" if case in VIEWS else case,
            )
            gap, accuracy, new_gap, new_accuracy = (100 * figure for figure in figures)
            yield [
                case,
                seed,
                "; ".join(concepts),
                f"{gap:.1f} to {new_gap:.1f} ({new_gap / gap:.2f})",
                f"{accuracy:.1f} to {new_accuracy:.1f}",
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds chest-xray and doctor-nurse")
    parser.add_argument("--work", type=Path, default=Path("out/mitigation"))
    parser.add_argument(
        "--cases", nargs="+", default=[*VIEWS, "gender", "cup"], help="or other plants"
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    given = parser.parse_args()
    print_table(
        ["Shortcut", "Seed", "Trained against", "True gap (share left)", "Balanced accuracy"],
        list(rows(given.data, given.work.resolve(), given.cases, given.seeds)),
    )


if __name__ == "__main__":
    main()
