"""The time of `run --verdict-only` against a full run, with new weights and a warm cache.

python -m benchmarks.verdict_only DATA_FOLDER [--without-captions] [--work FOLDER]
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

from auditor.spec.settings import ANALYSES
from benchmarks import tasks
from benchmarks.gate import approve, command, with_a_tenth_more
from benchmarks.search_tasks import load_tasks


def timed(*arguments: object) -> tuple[int, float]:
    """The exit code and the CPU seconds of the command, in a process of its own."""
    line = [sys.executable, "-m", "auditor", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(line, stdout=subprocess.DEVNULL).pid, 0)
    return os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--without-captions", action="store_true", help="which most of it takes")
    parser.add_argument("--work", type=Path, default=Path("out/verdict-only"))
    given = parser.parse_args()
    task, work = load_tasks(given.data)["xrays"], given.work.resolve()
    shutil.rmtree(work, ignore_errors=True)
    left_out = ["robustness", *["keywords"] * given.without_captions]
    keys = {"analyses": [name for name in ANALYSES if name not in left_out]}

    def spec(head, **more: object) -> Path:
        about = {"classes": task.classes, "audit": task.audit}
        return tasks.write_spec(work / "model", head=head, **about, **keys, **more)

    command("run", spec(tasks.train(task.training(), task.classes)), "--out", work / "signed")
    command("keygen", "--out", work / "reviewer", "--name", "The study", "--no-passphrase")
    approve(work / "signed", work / "reviewer")
    ratios = []
    for draw in range(3):
        head, runs = tasks.train(with_a_tenth_more(task, 0, draw), task.classes), []
        for flags in (["--verdict-only"], []):
            # The same answers from other weights, so that no run finds its pass in the cache.
            head.bias.data += random.uniform(1e-4, 1e-3)
            file, trust = spec(head, previous=str(work / "signed")), work / "reviewer.pub"
            runs.append(timed("run", file, "--out", work / "next", "--trust", trust, *flags))
        (quick_code, quick), (full_code, full) = runs
        ratios.append(quick / full)
        print(
            f"{quick:.0f} s, exit {quick_code}; in full {full:.0f} s, exit {full_code}", flush=True
        )
    print(f"The median ratio is {median(ratios):.2f}.")


if __name__ == "__main__":
    main()
