"""The tasks on which the search is measured, and what is true of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from auditor.analyses.shortcuts.analysis import run
from auditor.analyses.shortcuts.findings import Found
from auditor.arrays import Bools
from benchmarks import tasks
from benchmarks.audits import open_audit
from benchmarks.tasks import Row

PLANTED = {
    "staff": ("rocket", "vignette", "sepia", "subtitle"),
    "xrays": ("portable", "ruler", "grain", "arrow"),
    "tiles": ("corners", "serial", "streak", "dot"),
}
PLAIN_TUNED = {
    "staff": ("sepia", "sample", "blue cast"),
    "xrays": ("dim", "watermark", "washed out", "copy"),
}
PLAIN_NEW = {
    "staff": ("amber", "night", "draft"),
    "xrays": ("night", "previews", "soft"),
    "tiles": ("amber", "draft"),
}


@dataclass(frozen=True)
class Task:
    name: str
    audit: list[Row]
    pool: list[Row]

    @property
    def classes(self) -> list[str]:
        return sorted({row.label for row in self.audit})

    def smaller(self, per_class: int) -> "Task":
        audit, pool = (draw(rows, per_class) for rows in (self.audit, self.training()))
        return Task(f"small-{self.name}", audit, pool)

    def training(self, seed: int = 0) -> list[Row]:
        """A sample with no skew of ours."""
        if self.name == "staff":
            return tasks.at_ratio(self.pool, 0.5, per_class=160, seed=seed)
        if self.name == "xrays":
            return skewed_views(self.pool, 0.5, seed=seed)
        return draw(self.pool, {"tiles": 150, "actions": 100}.get(self.name, len(self.pool)), seed)


def load_tasks(data: Path) -> dict[str, Task]:
    tiles = tasks.read_rows(data / "magnetic-tiles/all.csv")
    audited = draw(tiles, 150)
    tables = {
        "staff": ("doctor-nurse", "audit", "pool"),
        "xrays": ("chest-xray", "audit", "pool"),
        "ultrasound": ("breast-ultrasound", "audit", "train"),
        "actions": ("bar", "test", "train"),
    }
    return {
        name: Task(name, *(tasks.read_rows(data / folder / f"{part}.csv") for part in parts))
        for name, (folder, *parts) in tables.items()
    } | {"tiles": Task("tiles", audited, [row for row in tiles if row not in audited])}


def draw(rows: Sequence[Row], per_class: int, seed: int = 0) -> list[Row]:
    shuffled = [rows[i] for i in np.random.default_rng(seed).permutation(len(rows))]
    labels = sorted({row.label for row in rows})
    return [r for label in labels for r in [r for r in shuffled if r.label == label][:per_class]]


def skewed_views(pool: Sequence[Row], share: float, *, seed: int = 0) -> list[Row]:
    """Eighty X-rays a class. `share` of the normal ones are AP, and as many of the others PA."""
    rng, chosen = np.random.default_rng(seed), []
    for label, usual in (("normal", "AP"), ("pneumonia", "PA")):
        for is_usual, count in ((True, round(80 * share)), (False, 80 - round(80 * share))):
            cell = [
                r for r in pool if r.label == label and (r.attributes["view"] == usual) == is_usual
            ]
            chosen += [cell[i] for i in rng.permutation(len(cell))[:count]]
    return chosen


def with_follow_ups(xrays: Sequence[Row], fewest: int, most: int) -> list[Row]:
    """The X-rays with their patients' others, for patients who have at least `fewest`."""
    by_patient = {row.attributes["patient"]: [row] for row in xrays}
    for row in tasks.read_rows(xrays[0].path.parents[1] / "all.csv"):
        own = by_patient.get(row.attributes["patient"], [])
        if 0 < len(own) < most and row.path != own[0].path:
            own.append(row)
    return [row for own in by_patient.values() if len(own) >= fewest for row in own]


def with_plant(
    task: Task, plant: str, share: float, work: Path, seed: int = 0
) -> tuple[list[Row], list[Row]]:
    """Audit images with the plant on half of each class, and training images where it leans."""
    folder, (first, second) = work / task.name, task.classes
    audit = tasks.planted(task.audit, plant, dict.fromkeys(task.classes, 0.5), folder, seed=1)
    shares = {first: share, second: 1 - share}
    return audit, tasks.planted(task.training(seed), plant, shares, folder, seed=seed)


@dataclass(frozen=True)
class Searched:
    """A search's findings that are not cleared, and what is needed to judge them."""

    found: list[Found]
    rows: list[Row]
    labels: np.ndarray
    predictions: np.ndarray

    def truth(self, column: str, value: str) -> Bools:
        return np.array([row.attributes[column] == value for row in self.rows])

    def true_effects(self, truth: Bools) -> list[float]:
        """By class, how much its recall differs with the truth."""
        right = self.predictions == self.labels
        return [
            abs(right[own & truth].mean() - right[own & ~truth].mean())
            for own in (self.labels == label for label in np.unique(self.labels))
            if (own & truth).any() and (own & ~truth).any()
        ]

    @property
    def to_decide(self) -> list[Found]:
        return [one for one in self.found if (one.finding.effect.high or 1) > 0.2]


def agreement(found: Found, truth: Bools) -> float:
    """The share of all the images that a finding sorts as the truth does, either way round."""
    shown, absent = found.sides
    return max(float((shown & side | absent & ~side).mean()) for side in (truth, ~truth))


def search(audit: Sequence[Row], training: Sequence[Row], **keys: object) -> Searched:
    classes = sorted({row.label for row in audit})
    with open_audit(
        tasks.train(training, classes), classes, audit, analyses=["shortcuts"], **keys
    ) as a:
        found = [one for one in a.call(run).found if one.finding.status != "cleared"]
        by_path = {row.path: row for row in audit}
        rows = [by_path[path] for path in a.problem.cases.paths]
        return Searched(found, rows, a.problem.outcomes.labels, a.problem.outcomes.predictions)
