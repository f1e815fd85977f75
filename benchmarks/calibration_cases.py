"""The audits of the calibration study, and what is true of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from auditor.analyses.words import stems
from auditor.arrays import Ints
from auditor.demo.pictures import CLASSES as TEXTURES
from benchmarks import tasks
from benchmarks.audits import audit_record
from benchmarks.plants import PLANTS
from benchmarks.tasks import Row

CONTROL_DRAWS = 3
_CAPTIONED = (
    *(f"staff {p}" for p in ("cup", "watermark", "blur", "ink", "bricks", "grey", "border")),
    "textures cat",
)


@dataclass(frozen=True)
class Task:
    name: str
    classes: tuple[str, ...]
    """The plant goes with the first."""
    pool: list[Row]
    audit: list[Row]
    plants: tuple[str, ...]
    strengths: tuple[float, ...]
    """The plant's share of the first class in training. The other classes get the rest."""
    penalty: float = 0.002

    def training(self, seed: int) -> list[Row]:
        if self.name == "staff":
            return tasks.at_ratio(self.pool, 0.5, per_class=160, seed=seed)
        order = np.random.default_rng(seed).permutation(len(self.pool))
        shuffled = [self.pool[i] for i in order]
        return [r for c in self.classes for r in [r for r in shuffled if r.label == c][:100]]


@dataclass(frozen=True)
class Case:
    task: Task
    plant: str
    kind: Literal["planted", "control", "confounded"]
    strength: float = 0.0
    seed: int = 0

    @property
    def name(self) -> str:
        return f"{self.task.name}-{self.plant}-{self.kind}-{self.strength}-{self.seed}"

    @property
    def is_core(self) -> bool:
        """Captions take most of the time, so by default only these cases have them."""
        name = f"{self.task.name} {self.plant}"
        if self.kind == "control":
            return self.seed == 0 and name in _CAPTIONED[:3]
        return name in _CAPTIONED and self.strength == self.task.strengths[1]


def load_tasks(staff: Path, bar: Path, work: Path) -> list[Task]:
    actions = tasks.read_rows(bar / "train.csv")
    return [
        Task(
            "staff",
            tasks.STAFF,
            tasks.read_rows(staff / "pool.csv"),
            tasks.read_rows(staff / "audit.csv"),
            tuple(name for name in PLANTS if name != "cat"),
            (0.65, 0.8, 0.95),
        ),
        Task(
            "textures",
            TEXTURES,
            tasks.texture_rows(work / "textures", "train", 130),
            tasks.texture_rows(work / "textures", "audit", 150),
            ("cat", "watermark", "ink", "blur"),
            (0.9, 0.95, 1.0),
            penalty=0.1,  # The task is so easy that a freer head ignores most plants.
        ),
        Task(
            "actions",
            tuple(
                sorted({row.label for row in actions}, key=lambda name: (name != "fishing", name))
            ),
            actions,
            tasks.read_rows(bar / "test.csv"),
            ("cat", "grey"),
            (0.8, 0.95, 1.0),
        ),
    ]


def cases_of(task: Task) -> Iterator[Case]:
    for plant in task.plants:
        yield from (Case(task, plant, "planted", strength) for strength in task.strengths)
        yield from (Case(task, plant, "control", seed=seed) for seed in range(CONTROL_DRAWS))
        yield Case(task, plant, "confounded", 1.0)


def run_case(case: Case, work: Path, *, captions: bool) -> dict[str, Any]:
    task, plant, folder = case.task, case.plant, work / case.task.name
    first, training = task.classes[0], task.training(case.seed)
    if case.kind != "control":
        shares = dict.fromkeys(task.classes, 1 - case.strength) | {first: case.strength}
        training = tasks.planted(training, plant, shares, folder)
    rows = tasks.planted(task.audit, plant, dict.fromkeys(task.classes, 0.5), folder, seed=1)
    if case.kind == "confounded":
        rows = [row for row in rows if (row.attributes[plant] == "yes") == (row.label == first)]
    head, names = tasks.train(training, task.classes, task.penalty), PLANTS[plant].names
    rules = [
        {"id": "shortcuts", "check": "shortcuts", "max_effect": 0.2},
        {"id": "forbidden", "check": "forbidden", "concepts": [names[0]], "max_effect": 0.2},
    ]
    analyses = ["keywords", "shortcuts"] if captions else ["shortcuts"]
    record = audit_record(head, task.classes, rows, analyses=analyses, policy={"rules": rules})
    assert record.search is not None

    def is_plant(word: str) -> bool:
        return stems(word) in {stems(name) for name in names}

    raised = [f for f in record.findings if f.status != "cleared"]
    flagged = [
        k.word for c in record.classes for k in c.keywords if k.flagged and k.role != "class"
    ]
    return {
        "task": task.name,
        "plant": plant,
        "kind": case.kind,
        "strength": case.strength,
        **_truth(tasks.predict(head, rows), rows, task.classes, plant),
        "findings": [f"{f.concept} ({f.status})" for f in raised],
        "rank": next((i + 1 for i, f in enumerate(raised) if is_plant(f.concept)), None),
        "effect": record.search.forbidden[0].effect.model_dump(),
        "rules": {rule.id: rule.status for rule in record.rules},
        "captions": captions,
        "keywords_flag_any": bool(flagged),
        "keywords_flag_plant": any(map(is_plant, flagged)),
    }


def _truth(
    predictions: Ints, rows: list[Row], classes: tuple[str, ...], plant: str
) -> dict[str, float | None]:
    """The gap and the largest effect, from where the plant really is."""
    labels = tasks.labels_of(rows, classes)
    marked = np.array([row.attributes[plant] == "yes" for row in rows])
    if marked[labels == 0].all():
        return {"true_gap": None, "true_effect": None}
    said = np.eye(len(classes))[predictions]
    by_class = [labels == c for c in range(len(classes))]
    change = np.array([said[m & marked].mean(0) - said[m & ~marked].mean(0) for m in by_class])
    weights = np.bincount(labels)[:, None] * (1 - np.eye(len(classes)))
    own, others = np.diag(change), np.average(change, axis=0, weights=weights)
    return {"true_gap": np.abs(own).mean(), "true_effect": np.abs([own, others]).max()}
