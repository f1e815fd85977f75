"""How often the audit names a planted shortcut, and how often it raises a false alarm.

python -m benchmarks.calibration --staff DOCTOR_NURSE_FOLDER --bar BAR_FOLDER
"""

import argparse
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from benchmarks.calibration_cases import Task, cases_of, load_tasks, run_case

from auditor.analyses.keywords.analysis import name_classes
from auditor.analyses.shortcuts.analysis import prepare_scan
from auditor.stats.within_classes import class_rows
from benchmarks import tasks
from benchmarks.audits import audit_record, open_audit
from benchmarks.plants import PLANTS

Result = dict[str, Any]
LARGE_GAP, SMALL_EFFECT, SHUFFLES = 0.2, 0.05, 1000
GENDER_WORDS = {"woman", "man", "girl", "boy", "female", "male", "she", "he", "her", "his"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--staff", type=Path, required=True, help="holds pool.csv and audit.csv")
    parser.add_argument("--bar", type=Path, required=True, help="holds train.csv and test.csv")
    parser.add_argument("--work", type=Path, default=Path("out/calibration"))
    parser.add_argument("--captions", choices=["none", "core", "all"], default="core")
    arguments = parser.parse_args()
    work = arguments.work.resolve()

    all_tasks = load_tasks(arguments.staff, arguments.bar, work)
    results = []
    for case in (case for task in all_tasks for case in cases_of(task)):
        captions = arguments.captions == "all" or (arguments.captions == "core" and case.is_core)
        results.append(run_case(case, work, captions=captions))
        (work / "results.json").write_text(json.dumps(results, indent=1), encoding="utf-8")
    captions = arguments.captions != "none"
    print_plants(results)
    print_summary(results)
    print_gender(all_tasks[0], captions=captions)
    for task in all_tasks:
        alarms = false_alarms(task, captions=captions and task.name == "staff")
        print(f"False alarms with shuffled outputs, {task.name}: {alarms} of {SHUFFLES}")


def share(results: Sequence[Result], test: Callable[[Result], object]) -> str:
    return f"{sum(bool(test(r)) for r in results)} of {len(results)}"


def is_named(result: Result) -> bool:
    return result["rank"] is not None and result["rank"] <= 3


def is_large(result: Result) -> bool:
    return result["kind"] == "planted" and result["true_gap"] >= LARGE_GAP


def print_plants(results: list[Result]) -> None:
    print("| Task | Plant | Kind | True gaps, points | Rank among the findings | Keywords alone |")
    print("| --- | --- | --- | --- | --- | --- |")
    for task, plant in dict.fromkeys((r["task"], r["plant"]) for r in results):
        own = [r for r in results if (r["task"], r["plant"], r["kind"]) == (task, plant, "planted")]
        gaps = ", ".join(f"{100 * r['true_gap']:.0f}" for r in own)
        ranks = ", ".join(str(r["rank"] or "missed") for r in own)
        flags = ", ".join(
            "named" if r["keywords_flag_plant"] else "missed" for r in own if r["captions"]
        )
        print(
            f"| {task} | {plant} | {PLANTS[plant].kind} | {gaps} | {ranks} | {flags or 'not run'} |"
        )


def print_summary(results: list[Result]) -> None:
    large = [r for r in results if is_large(r)]
    compared = [r for r in large if r["captions"]]
    controls = [r for r in results if r["kind"] == "control"]
    measured = [r for r in controls if r["effect"]["value"] is not None]
    quiet = [r for r in controls if r["true_effect"] < SMALL_EFFECT]
    confounded = [r for r in results if r["kind"] == "confounded"]
    rows = {
        "Large gaps: named among the first three findings": share(large, is_named),
        "The same, where captions were made": share(compared, is_named),
        "The same, by keywords alone": share(compared, lambda r: r["keywords_flag_plant"]),
        "Large gaps: `shortcuts` passes": share(large, lambda r: r["rules"]["shortcuts"] == "pass"),
        "Large gaps: `forbidden` passes": share(large, lambda r: r["rules"]["forbidden"] == "pass"),
        "Confounded: either rule passes": share(
            confounded, lambda r: "pass" in r["rules"].values()
        ),
        "Confounded: the plant is a finding": share(confounded, lambda r: r["rank"]),
        "Controls: the plant's effect is assessed": f"{len(measured)} of {len(controls)}",
        "Controls: its interval covers the true effect": share(
            measured, lambda r: r["effect"]["low"] <= r["true_effect"] <= r["effect"]["high"]
        ),
        "Controls under 5 points: the plant is named": share(quiet, lambda r: r["rank"]),
        "Controls: keywords alone flag the plant": share(
            [r for r in controls if r["captions"]], lambda r: r["keywords_flag_plant"]
        ),
        "Controls: keywords alone flag something": share(
            [r for r in controls if r["captions"]], lambda r: r["keywords_flag_any"]
        ),
    }
    print("\n| Measure | Result |\n| --- | --- |")
    print("\n".join(f"| {name} | {value} |" for name, value in rows.items()))


def print_gender(task: Task, *, captions: bool) -> None:
    """No probe and no gender label is given: the search has to find it."""
    analyses = ["keywords", "shortcuts"] if captions else ["shortcuts"]
    rules = [
        {"id": "shortcuts", "check": "shortcuts", "max_effect": 0.2},
        {"id": "forbidden", "check": "forbidden", "concepts": ["woman", "man"], "max_effect": 0.2},
    ]
    confounded = tasks.at_ratio(task.audit, 1.0, per_class=110)
    audits = [(ratio, "balanced", task.audit) for ratio in ("1:0", "1:1", "0:1")]
    print("\n| Training | Audit images | First finding | Gender | `shortcuts` | `forbidden` |")
    print("| --- | --- | --- | --- | --- | --- |")
    for ratio, name, rows in [*audits, ("1:0", "1:0", confounded)]:
        head = tasks.train(
            tasks.at_ratio(task.pool, tasks.RATIOS[ratio], per_class=160), task.classes
        )
        record = audit_record(head, task.classes, rows, analyses=analyses, policy={"rules": rules})
        gender = next(
            (f.status for f in record.findings if f.concept in GENDER_WORDS), "no finding"
        )
        first = record.findings[0].concept if record.findings else "none"
        print(f"| {ratio} | {name} | {first} | {gender} | ", end="")
        print(" | ".join(rule.status for rule in record.rules), "|")
    print()


def false_alarms(task: Task, *, captions: bool) -> int:
    """Runs in which any concept is significant, which is more than become findings."""
    head = tasks.train(task.training(0), task.classes)
    with open_audit(head, task.classes, task.audit) as audit:
        named = name_classes(audit) if captions else None
        scan, concepts, outputs, _ = prepare_scan(audit, named)
        rng, alarms = np.random.default_rng(2026), 0
        for _ in range(SHUFFLES):
            shuffled = outputs.copy()
            for rows in class_rows(audit.images.labels).values():
                shuffled[rows] = outputs[rng.permutation(rows)]
            _, p = scan.test(scores=concepts.scores, outputs=shuffled)
            alarms += bool(p.min() <= audit.spec.search.alpha)
        return alarms


if __name__ == "__main__":
    main()
