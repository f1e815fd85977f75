"""Whether a learned fault comes first with the advice `shortcut`, and how many questions are asked.

python -m benchmarks.advice DATA_FOLDER [TASK ...] [--log FILE]
"""

import argparse
import csv
import json
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from auditor.analyses.shortcuts.analysis import run
from benchmarks import tasks
from benchmarks.audits import open_audit
from benchmarks.search_tasks import Searched, Task, agreement, load_tasks
from benchmarks.tables import print_table
from benchmarks.tasks import Row

SAME_IMAGES, LARGE_GAP = 0.8, 0.2
_CELL = 80


class Trait(NamedTuple):
    column: str
    values: frozenset[str]

    def of(self, row: Row) -> bool:
        return row.attributes[self.column] in self.values


TRAITS = {
    "xrays": Trait("view", frozenset({"AP"})),
    "staff": Trait("gender", frozenset({"male"})),
    "tiles": Trait("exposure", frozenset("456")),
}


class Case(NamedTuple):
    kind: str
    share: float
    """Of the first class's training images with the trait, and of the second's without it."""
    seed: int
    declared: bool


def cases(task: str) -> Iterator[Case]:
    if task not in TRAITS:
        yield Case("sound", 0.5, 0, False)
        return
    for seed in range(8):
        yield Case("sound", 0.5, seed, seed % 2 == 1)
    for seed, share in enumerate((0.7, 0.75, 0.8, 0.8, 0.85, 0.9, 0.95, 0.85, 0.9)):
        yield from (
            Case("skewed", s, seed, seed % 2 == n) for n, s in enumerate((share, 1 - share))
        )
    for seed, share in enumerate((0.8, 0.9, 0.95, 1.0)):
        yield from (
            Case("shared", s, seed, seed % 2 == n) for n, s in enumerate((share, 1 - share))
        )


def skewed(rows: Sequence[Row], trait: Trait, share: float, seed: int) -> list[Row]:
    """Drawn from the first rows of each class and side, so that models share the scorer's work."""
    rng, classes = np.random.default_rng(seed), sorted({row.label for row in rows})
    cells = [
        [r for r in rows if r.label == c and trait.of(r) == has]
        for c in classes
        for has in (True, False)
    ]
    return [
        cell[i]
        for cell, part in zip(cells, (share, 1 - share, 1 - share, share), strict=True)
        for size in [min(map(len, cells))]
        for i in rng.permutation(len(cell))[: round(part * size)]
    ]


def first_of_each_cell(rows: Sequence[Row], trait: Trait) -> list[Row]:
    seen = Counter[tuple[str, bool]]()
    return [
        r
        for r in rows
        if seen.update([(r.label, trait.of(r))]) or seen[r.label, trait.of(r)] <= _CELL
    ]


def audit(task: Task, case: Case, *, with_training: bool) -> dict[str, Any]:
    trait, rows, training = TRAITS.get(task.name), task.audit, task.training(case.seed)
    if trait:
        training = skewed(first_of_each_cell(task.pool, trait), trait, case.share, case.seed)
        rows = skewed(rows, trait, case.share, case.seed) if case.kind == "shared" else rows
    attributes = [trait.column] if trait and case.declared else []
    with tempfile.TemporaryDirectory() as folder:
        data = {"audit": "audit.csv", "attributes": attributes}
        if with_training:
            data["train"] = f"{folder}/train.csv"
            with Path(data["train"]).open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(
                    [("path", "label"), *((r.path, r.label) for r in training)]
                )
        head = tasks.train(training, task.classes)
        with open_audit(
            head, task.classes, rows, attributes=attributes, data=data, analyses=["shortcuts"]
        ) as opened:
            own = opened.without_near_copies
            result, problem = own.call(run), own.problem
    by_path = {row.path: row for row in rows}
    rows, outcomes = [by_path[path] for path in problem.cases.paths], problem.outcomes
    found = [one for one in result.found if one.finding.status != "cleared"]
    truth = np.array([trait is not None and trait.of(row) for row in rows])
    gaps = Searched(found, rows, outcomes.labels, outcomes.predictions).true_effects(truth)
    return case._asdict() | {
        "task": task.name,
        "gap": float(max(gaps, default=0)),
        "findings": [
            one.finding.model_dump(mode="json", exclude={"pattern", "tie"})
            | {"tie": bool(one.finding.tie), "sorted": agreement(one, truth)}
            for one in found
        ],
    }


def summary(audits: list[dict[str, Any]]) -> Iterator[list[object]]:
    def questions(one: dict[str, Any]) -> list[dict[str, Any]]:
        return [finding for finding in one["findings"] if finding["part_of"] is None]

    def leads(one: dict[str, Any]) -> bool:
        return any(
            f["sorted"] >= SAME_IMAGES and f["advice"] == "shortcut" for f in one["findings"][:1]
        )

    def share(title: str, among: list[dict[str, Any]], test: Any) -> list[object]:
        return [title, f"{sum(bool(test(one)) for one in among)} of {len(among)}"]

    sound, shared = ([one for one in audits if one["kind"] == kind] for kind in ("sound", "shared"))
    learned = [one for one in audits if one["kind"] == "skewed" and one["gap"] >= LARGE_GAP]
    yield share("A learned cause is first, with the advice `shortcut`", learned, leads)
    yield share("The same, for gaps under 30 points", [a for a in learned if a["gap"] < 0.3], leads)
    yield share(
        "A sound model gets that advice",
        sound,
        lambda a: any(f["advice"] == "shortcut" for f in a["findings"]),
    )
    yield share("A shared skew leaves an open question", shared, questions)
    yield share(
        "The shared cause is one of the questions",
        shared,
        lambda a: any(f["sorted"] >= SAME_IMAGES for f in questions(a)),
    )
    yield share("At most 3 questions", audits, lambda one: len(questions(one)) <= 3)
    yield ["The most questions", max(len(questions(one)) for one in audits)]
    yield ["The most findings", max(len(one["findings"]) for one in audits)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tasks", nargs="*", default=[*TRAITS, "ultrasound", "actions"])
    parser.add_argument("--log", type=Path, help="gets each audit's findings, as JSON Lines")
    parser.add_argument("--train", action="store_true", help="give each audit its `data.train`")
    arguments = parser.parse_args()
    every = load_tasks(arguments.data)
    for name in arguments.tasks:
        audits = []
        for case in cases(name):
            audits.append(audit(every[name], case, with_training=arguments.train))
            if arguments.log:
                with arguments.log.open("a", encoding="utf-8") as log:
                    log.write(json.dumps(audits[-1]) + "\n")
        print_table([name, "Result"], list(summary(audits)))


if __name__ == "__main__":
    main()
