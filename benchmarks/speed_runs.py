"""Audits as fresh processes: their time, their peak memory and what their logs say they did."""

import json
import multiprocessing
import os
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

from benchmarks.tables import print_table

Result = TypeVar("Result")
_STAGE = re.compile(r"INFO Stage (.+): ([\d.]+) s$", re.MULTILINE)
_COMPUTED = re.compile(r"INFO (.+): \d+ cached, (\d+) to compute$", re.MULTILINE)
_REPORTS = ("report.html", "report.pdf", "record.pdf")


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    """Of the largest process."""
    stages: dict[str, float]
    computed: dict[str, int]
    """By the description in the log."""
    figures: dict[str, Any]
    """The record, without the times of the run."""

    @property
    def exemplars(self) -> int:
        classes = self.figures["classes"]
        return sum(c["correct_exemplars"] + c["misclassified_exemplars"] for c in classes)


def apart(function: Callable[..., Result], *arguments: Any) -> Result:
    """In a fresh process: a child's peak memory starts from its parent's, which must stay small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def timed_audit(spec: Path, out: Path, cache: Path) -> Run:
    return timed(["run", str(spec), "--no-gate"], out, cache)


def timed(arguments: list[str], out: Path, cache: Path, source: Path | None = None) -> Run:
    """`source` is a checkout whose package is to run."""
    print(f"Auditing: {out.name}", file=sys.stderr, flush=True)
    command = [sys.executable, "-m", "auditor", *arguments, "--out", str(out)]
    environment = os.environ | {"AUDITOR_CACHE": str(cache)}
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=source, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"The audit {out.name} exited with {process.returncode}.")
    if missing := [name for name in _REPORTS if not (out / name).is_file()]:
        sys.exit(f"The audit wrote no {missing[0]}, so its time would be too short.")

    stages, computed = read_log((out / "run.log").read_text(encoding="utf-8"))
    figures = json.loads((out / "audit.json").read_bytes())
    del figures["run"]["started"], figures["run"]["finished"]
    unit = 1 if sys.platform == "darwin" else 1024
    return Run(seconds, usage.ru_maxrss * unit, stages, computed, figures)


def read_log(log: str) -> tuple[dict[str, float], dict[str, int]]:
    """Return the seconds of each stage, and the items of each kind that were not in the cache."""
    stages: dict[str, float] = {}
    for name, seconds in _STAGE.findall(log):
        stages[name] = stages.get(name, 0) + float(seconds)
    computed: Counter[str] = Counter()
    for name, count in _COMPUTED.findall(log):
        computed[name] += int(count)
    return stages, dict(computed)


def print_runs(rounds: list[dict[str, Run]]) -> None:
    """Of each case, the run whose total is the median."""
    runs = {
        case: sorted((r[case] for r in rounds), key=lambda run: run.seconds)[len(rounds) // 2]
        for case in rounds[0]
    }
    each = runs.values()
    stages = dict.fromkeys(stage for run in each for stage in run.stages)
    print(f"{os.cpu_count()} cores. Each audit is a fresh process that writes all three reports.")
    print_table(
        ["Seconds", *runs],
        [
            *([stage, *(f"{r.stages.get(stage, 0):.1f}" for r in each)] for stage in stages),
            ["all else", *(f"{r.seconds - sum(r.stages.values()):.1f}" for r in each)],
            ["total", *(f"{r.seconds:.1f}" for r in each)],
            ["peak memory, GB", *(f"{r.peak_bytes / 1e9:.2f}" for r in each)],
        ],
    )
    kinds = dict.fromkeys(kind for run in each for kind, count in run.computed.items() if count)
    print_table(
        ["Items computed", *runs],
        ([kind, *(r.computed.get(kind, 0) for r in each)] for kind in kinds),
    )


def print_ratios(cases: dict[str, list[tuple[float, float]]]) -> None:
    """Each case has a pair of times from each round."""
    print_table(
        ["Case", "Seconds, by run", "Median ratio"],
        (
            [
                case,
                ", ".join(f"{top:.0f} / {bottom:.0f}" for top, bottom in pairs),
                f"{median(top / bottom for top, bottom in pairs):.3f}",
            ]
            for case, pairs in cases.items()
        ),
    )
