"""Whole audits of 10,000 and 100,000 made-up images of 1,000 classes, and how they compare.

    python -m benchmarks.scale [--images SMALL LARGE] [--classes N] [--side PIXELS] [--keep DIR]
                               [--runs N]

Each audit is `auditor run` in a fresh process with an empty cache. Exits 1 if the time grows by
more than 1.1 times the growth in images, or an audit passes 4 GB of memory or 10 MB of HTML.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from auditor.record.bundle import open_bundle

MOST_GROWTH, MOST_MEMORY, MOST_HTML = 1.1, 4e9, 10e6
FOCUS = 3


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    memory: int
    html: int


def prepare(folder: Path, sizes: list[int], classes: int, side: int) -> None:
    from benchmarks import scale_project as project

    rows = project.write_images(folder, images=max(sizes), classes=classes, side=side)
    project.write_instruments(folder, classes=classes)
    names = project.class_names(classes)
    for size in sizes:
        project.write_spec(folder, rows[:size], classes=classes, focus=names[:FOCUS])
    (folder / "planted").write_text(names[project.planted_class(classes)], encoding="utf-8")


def audit(spec: Path, out: Path) -> Cost:
    command = [sys.executable, "-m", "auditor", "run", str(spec), "--out", str(out), "--no-gate"]
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        environment = os.environ | {
            "AUDITOR_CACHE": tempfile.mkdtemp(prefix="cache-", dir=out.parent)
        }
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status or not all((out / name).exists() for name in ("report.pdf", "record.pdf")):
            log.seek(0)
            sys.exit(f"The audit failed or wrote no PDF:\n{log.read().decode()[-3000:]}")
    memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    html = (out / "report.html").stat().st_size
    return Cost(seconds, usage.ru_utime + usage.ru_stime, memory, html)


def tell_findings(out: Path, planted: str) -> None:
    record = open_bundle(out).record
    idle = [analysis.name for analysis in record.analyses if not analysis.ran]
    print(f"  verdict {record.verdict}; {len(record.findings)} findings; not run: {idle or 'none'}")
    for rule in record.rules:
        if rule.check in ("shortcuts", "forbidden"):
            print(f"  rule {rule.id}: {rule.status}. {rule.sentence}")
    found = [finding for finding in record.findings if finding.class_ == planted]
    print(f"  planted outside the focus: {planted} needs a border.{'' if found else ' Not found.'}")
    for finding in found:
        print(f"    {finding.status}: {finding.sentence}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, nargs=2, default=[10_000, 100_000])
    parser.add_argument("--classes", type=int, default=1000, help="5 to 1000")
    parser.add_argument("--side", type=int, default=32, help="a multiple of 16")
    parser.add_argument("--keep", type=Path, help="a new folder for the data and the bundles")
    parser.add_argument("--runs", type=int, default=3, help="of each size, in turn")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = (given.keep or Path(name)).resolve()
        # A child's peak memory starts from its parent's, so torch stays out of this process.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(prepare, folder, given.images, given.classes, given.side).result()
        costs = []
        for size in given.images * given.runs:
            costs.append(cost := audit(folder / f"{size}.yaml", folder / f"bundle-{size}"))
            print(
                f"{size:,} images: {cost.seconds:.0f} s, CPU {cost.cpu_seconds:.0f} s, peak "
                f"{cost.memory / 1e9:.2f} GB, HTML {cost.html / 1e6:.1f} MB",
                flush=True,
            )
            tell_findings(folder / f"bundle-{size}", (folder / "planted").read_text("utf-8"))
    pairs, growth = [*zip(costs[::2], costs[1::2], strict=True)], given.images[1] / given.images[0]
    ratio = median(large.seconds / small.seconds for small, large in pairs)
    cpu_ratio = median(large.cpu_seconds / small.cpu_seconds for small, large in pairs)
    print(
        f"{growth:g} times the images: {ratio:.1f} times the time (at most "
        f"{MOST_GROWTH * growth:.3g}), {cpu_ratio:.1f} times the CPU"
    )
    fits = all(cost.memory < MOST_MEMORY and cost.html < MOST_HTML for cost in costs)
    return int(ratio > MOST_GROWTH * growth or not fits)


if __name__ == "__main__":
    sys.exit(main())
