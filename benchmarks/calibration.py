"""How often the search finds a cause and names it truly, and how often it raises a false alarm.

python -m benchmarks.calibration DATA_FOLDER [STUDY ...]
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from auditor.analyses.shortcuts.analysis import prepare
from auditor.analyses.shortcuts.findings import Found
from auditor.data.images.files import open_image
from auditor.stats.within_classes import class_rows
from benchmarks import search_power, tasks
from benchmarks.audits import audit_record, open_audit
from benchmarks.plants import PLANTS
from benchmarks.search_tasks import (
    PLAIN_NEW,
    PLAIN_TUNED,
    PLANTED,
    Searched,
    Task,
    agreement,
    load_tasks,
    search,
    skewed_views,
    with_follow_ups,
    with_plant,
)
from benchmarks.tables import print_table

SHUFFLES, PLANT_SHARE, SAME_IMAGES = 1000, 0.8, 0.85
FEW_PER_CLASS, FEW_PLANT_SHARE = 80, 0.95
"""Small sets are quick to score, and only a strong shortcut is found in them."""
SHORTCUTS = {"rules": [{"id": "shortcuts", "check": "shortcuts", "max_effect": 0.2}]}
Line = list[object]


class Study:
    def __init__(self, all_tasks: dict[str, Task], work: Path) -> None:
        self.tasks, self.work = all_tasks, work
        self.named: dict[tuple[str, str], list[Path]] = {}
        """By task and confirmed name, a random few of the images that are said to have it."""

    def search(self, task: str, *given: Sequence[tasks.Row], **keys: object) -> Searched:
        searched = search(*given, **keys)
        for one in searched.found:
            if one.finding.status == "confirmed" and one.finding.named_by:
                rows = np.random.default_rng(0).permutation(np.flatnonzero(one.split.shown))[:10]
                self.named[task, one.finding.concept] = [searched.rows[r].path for r in rows]
        return searched

    def views(self) -> Iterator[Line]:
        yield ["Normal is AP", "Column", "First finding", "Sorted as the view", "Effect", "True"]
        task = self.tasks["xrays"]
        for share, columns in [*((s, []) for s in (0.9, 0.75, 0.25, 0.1)), (0.9, ["view"])]:
            training = skewed_views(task.pool, share)
            searched = self.search("xrays", task.audit, training, columns=columns)
            first, truth = searched.found[0], searched.truth("view", "AP")
            effects = (first.finding.effect.value, max(searched.true_effects(truth)))
            sorted_ = f"{agreement(first, truth):.0%}"
            yield [f"{share:.0%}", bool(columns), _told(first), sorted_, *map(_points, effects)]

    def calipers(self) -> Iterator[Line]:
        yield ["Finding", "Sorted as the calipers", "Effect", "True"]
        task = self.tasks["ultrasound"]
        searched = self.search("ultrasound", task.audit, task.pool)
        truth = searched.truth("calipers", "yes")
        for one in searched.found:
            effects = (one.finding.effect.value, max(searched.true_effects(truth)))
            yield [_told(one), f"{agreement(one, truth):.0%}", *map(_points, effects)]

    def plants(self) -> Iterator[Line]:
        return self._planted(PLANTED, self.tasks, PLANT_SHARE)

    def plain_tuned(self) -> Iterator[Line]:
        return self._planted(PLAIN_TUNED, self._smaller(), FEW_PLANT_SHARE)

    def plain_new(self) -> Iterator[Line]:
        return self._planted(PLAIN_NEW, self._smaller(), FEW_PLANT_SHARE)

    def _smaller(self) -> dict[str, Task]:
        return {name: task.smaller(FEW_PER_CLASS) for name, task in self.tasks.items()}

    def _planted(
        self, planted: Mapping[str, Sequence[str]], among: Mapping[str, Task], share: float
    ) -> Iterator[Line]:
        yield ["Task", "Plant", "True gap", "Rank", "Sorted as the plant", "Name", "On its list"]
        for name, plants in planted.items():
            for plant in plants:
                rows = with_plant(among[name], plant, share, self.work)
                searched = self.search(f"{name} {plant}", *rows)
                truth = searched.truth(plant, "yes")
                shares = [agreement(one, truth) for one in searched.found]
                rank = next((i for i, share in enumerate(shares) if share >= SAME_IMAGES), None)
                gap = _points(np.mean(searched.true_effects(truth)))
                if rank is None:
                    yield [name, plant, gap, "missed", f"{max(shares, default=0):.0%}", "", ""]
                    continue
                concept = searched.found[rank].finding.concept
                true = concept in PLANTS[plant].names
                yield [name, plant, gap, rank + 1, f"{shares[rank]:.0%}", concept, true]

    def gender(self) -> Iterator[Line]:
        yield ["Training", "First finding", "Findings that sort as gender does"]
        task = self.tasks["staff"]
        for ratio in ("1:0", "0:1", "1:1"):
            training = tasks.at_ratio(task.pool, tasks.RATIOS[ratio], per_class=160)
            searched = self.search("staff", task.audit, training)
            truth = searched.truth("gender", "female")
            same = sum(agreement(one, truth) >= SAME_IMAGES for one in searched.found)
            yield [ratio, _told(searched.found[0]), same]

    def sound(self) -> Iterator[Line]:
        yield ["Task", "Findings to decide, for each draw of the training images"]
        for name, draws in (("staff", 5), ("xrays", 5), ("tiles", 3), ("actions", 1)):
            task = self.tasks[name]
            found = [self.search(name, task.audit, task.training(seed)) for seed in range(draws)]
            yield [name, ", ".join(str(len(searched.to_decide)) for searched in found)]

    def confounded(self) -> Iterator[Line]:
        yield ["Tied to the class", "`shortcuts`", "The tie is a finding"]
        xrays, staff = self.tasks["xrays"], self.tasks["staff"]
        cases = {
            f"view, normal {view}": (
                [r for r in xrays.audit if (r.label == "normal") == (r.attributes["view"] == view)],
                skewed_views(xrays.pool, share),
            )
            for view, share in (("AP", 1.0), ("PA", 0.0))
        }
        cases["gender"] = tuple(
            tasks.at_ratio(rows, 1, per_class=110) for rows in (staff.audit, staff.pool)
        )
        smaller = self._smaller()
        for name, plants in PLAIN_NEW.items():
            first = self.tasks[name].classes[0]
            for plant in plants:
                cases[f"{name}: {plant}"] = tuple(
                    [r for r in rows if (r.attributes[plant] == "yes") == (r.label == first)]
                    for rows in with_plant(smaller[name], plant, FEW_PLANT_SHARE, self.work)
                )
        for name, (rows, training) in cases.items():
            classes = sorted({row.label for row in rows})
            head = tasks.train(training, classes)
            record = audit_record(head, classes, rows, analyses=["shortcuts"], policy=SHORTCUTS)
            tie = next((finding.concept for finding in record.findings if finding.tie), "no")
            yield [name, record.rules[0].status, tie]

    def false_alarms(self) -> Iterator[Line]:
        """Runs in which any candidate is significant, which is more than become findings."""
        yield ["Task", "Images", "Units", f"Of {SHUFFLES} shuffles"]
        for task in (self.tasks[name] for name in ("staff", "xrays", "tiles")):
            yield [task.name, *_false_alarms(task, task.audit)]

    def repeated_patients(self) -> Iterator[Line]:
        """The same, with patients' further images."""
        yield ["Images a patient", "Images", "Units", f"Of {SHUFFLES} shuffles"]
        task = self.tasks["xrays"]
        keys = {"columns": ["patient"], "data": {"audit": "audit.csv", "unit": "patient"}}
        for fewest, most in ((1, 2), (1, 4), (2, 4)):
            rows = with_follow_ups(task.audit, fewest, most)
            yield [f"{fewest} to {most}", *_false_alarms(task, rows, **keys)]

    def power(self) -> Iterator[Line]:
        return search_power.study(self.tasks)

    def save_names(self) -> None:
        """A sheet on which a reader can judge each confirmed name."""
        sheet = Image.new("RGB", (1400, 150 * len(self.named)), "white")
        for line, (title, paths) in enumerate(self.named.items()):
            ImageDraw.Draw(sheet).text((2, 150 * line), ": ".join(title), "red")
            for place, path in enumerate(paths):
                sheet.paste(open_image(path).resize((138, 135)), (140 * place, 150 * line + 13))
        sheet.save(self.work / "names.png")


def _false_alarms(task: Task, rows: Sequence[tasks.Row], **keys: object) -> Line:
    """Units with the same labels swap their outputs whole, so each unit's stay together."""
    head, rng = tasks.train(task.training(), task.classes), np.random.default_rng(2026)
    with open_audit(head, task.classes, rows, **keys) as audit:
        prepared, alarms, alike = audit.call(prepare), 0, defaultdict(list)
        labels, units = prepared.outcomes.labels, prepared.outcomes.units
        for own in class_rows(units).values():
            alike[tuple(sorted(labels[own]))].append(own[labels[own].argsort()])
        blocks = [np.array(same) for same in alike.values()]
        for _ in range(SHUFFLES):
            shuffled = prepared.outputs.copy()
            for block in blocks:
                shuffled[block] = prepared.outputs[rng.permutation(block)]
            _, p = prepared.scan.test(scores=prepared.candidates.scores, outputs=shuffled)
            alarms += bool(p.min() <= audit.spec.search.alpha)
    return [len(labels), prepared.outcomes.unit_count, alarms]


def _told(found: Found) -> str:
    return f"{found.finding.concept} ({found.finding.status})"


def _points(effect: float | None) -> str:
    return "" if effect is None else f"{100 * effect:.0f}"


def main() -> None:
    names = (
        "views calipers plants plain_tuned plain_new gender sound confounded false_alarms "
        "repeated_patients power"
    )
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds a folder for each data set")
    parser.add_argument("studies", nargs="*", default=names.split(), help=names)
    parser.add_argument("--work", type=Path, default=Path("out/calibration"))
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    study = Study(load_tasks(arguments.data), arguments.work.resolve())
    for name in arguments.studies:
        header, *lines = ([*map(str, line)] for line in getattr(study, name)())
        print(f"## {name}")
        print_table(header, lines)
    if study.named:
        study.save_names()


if __name__ == "__main__":
    main()
