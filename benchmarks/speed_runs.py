"""One audit as a fresh process: its time, its peak memory and what its log says it computed."""

import json
import os
import re
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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


def timed_audit(spec: Path, out: Path, cache: Path) -> Run:
    print(f"Auditing: {out.name}", file=sys.stderr, flush=True)
    command = [sys.executable, "-m", "auditor", "run", str(spec), "--out", str(out), "--no-gate"]
    started = time.perf_counter()
    process = subprocess.Popen(
        command, env=os.environ | {"AUDITOR_CACHE": str(cache)}, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"The audit of {spec} exited with {process.returncode}.")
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
