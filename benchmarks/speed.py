"""Times audits of BAR against the bare forward passes and against the paper's recipe.

    python -m benchmarks.speed BAR_FOLDER [--new-weights FILE] [--small] [--out DIR]

Run it on a quiet machine, after `auditor download`. speed.md has the method.
"""

import argparse
import compileall
import multiprocessing
import os
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import auditor
from benchmarks.speed_floor import Pass, measure_floor
from benchmarks.speed_models import prepare_specs
from benchmarks.speed_paper import Recipe, time_recipe
from benchmarks.speed_runs import Run, timed_audit
from benchmarks.tables import print_table

Result = TypeVar("Result")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds train/ and test/")
    parser.add_argument(
        "--new-weights",
        type=Path,
        metavar="FILE",
        help="another ResNet-18 for BAR's classes in sorted order; absent: one is fine-tuned",
    )
    parser.add_argument(
        "--small", action="store_true", help="a few images: checks the benchmark, shows no speed"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="keeps the models and bundles")
    arguments = parser.parse_args()
    if arguments.new_weights and not arguments.new_weights.is_file():
        parser.error(f"{arguments.new_weights} is not a file")
    compileall.compile_dir(auditor.__path__[0], quiet=2)  # As pip does when it installs.
    with tempfile.TemporaryDirectory() as name:
        out = (arguments.out or Path(name)).resolve()
        out.mkdir(parents=True, exist_ok=True)
        specs = apart(prepare_specs, arguments.folder, out, arguments.new_weights, arguments.small)
        compare(specs, out, Path(name), small=arguments.small)


def compare(specs: dict[str, Path], out: Path, caches: Path, *, small: bool) -> None:
    first = specs.pop("cold")
    runs = {"cold": timed_audit(first, out / "cold", caches / "cold")}
    # Straight away, because a shared machine's speed drifts from minute to minute.
    floor = apart(measure_floor, first, runs["cold"].computed, small)
    for name, spec in {"second run": first, **specs}.items():
        # Each starts from what the cold audit left, so that none gains from another.
        cache = shutil.copytree(caches / "cold", caches / name)
        runs[name] = timed_audit(spec, out / name.replace(" ", "-"), cache)
    print_runs(runs)
    print_floor(floor)
    recipe = apart(time_recipe, first, runs["cold"].exemplars, 1 if small else 3)
    print_ratios(runs, floor, recipe)
    if runs["second run"].figures != runs["cold"].figures:
        raise SystemExit("The second run's record differs from the cold audit's.")
    print("\nThe second run's record equals the cold audit's, apart from its times.")


def apart(function: Callable[..., Result], *arguments: Any) -> Result:
    """In a fresh process: a child's peak memory starts from its parent's, which must stay small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def print_runs(runs: dict[str, Run]) -> None:
    cold, each = runs["cold"], runs.values()
    print(f"{os.cpu_count()} cores. Each audit is a fresh process that writes all three reports.")
    table(
        ["Seconds", *runs],
        *([stage, *(f"{r.stages.get(stage, 0):.1f}" for r in each)] for stage in cold.stages),
        ["start, imports and exit", *(f"{r.seconds - sum(r.stages.values()):.1f}" for r in each)],
        ["total", *(f"{r.seconds:.1f}" for r in each)],
        ["peak memory, GB", *(f"{r.peak_bytes / 1e9:.2f}" for r in each)],
    )
    kinds = dict.fromkeys(kind for run in each for kind, count in run.computed.items() if count)
    table(
        ["Items computed", *runs],
        *([kind, *(str(r.computed.get(kind, 0)) for r in each)] for kind in kinds),
    )


def print_floor(floor: list[Pass]) -> None:
    table(
        ["Floor", "Passes", "Milliseconds each, by batch size", "Seconds"],
        *(
            [
                kind.name,
                str(kind.count),
                ", ".join(f"{size}: {1000 * each:.1f}" for size, each in kind.by_batch.items()),
                f"{kind.seconds:.1f}",
            ]
            for kind in floor
        ),
    )
    print("\nEach row is the best rate on a sample, times the passes that the cold audit made.")


def print_ratios(runs: dict[str, Run], floor: list[Pass], recipe: Recipe) -> None:
    cold = runs["cold"]
    least = sum(kind.seconds for kind in floor)
    naming = cold.stages["keywords"]
    print(
        f"\nThe paper's recipe: {recipe.loading:.1f} s to load, and {recipe.each:.1f} s a caption "
        f"in {recipe.precision}, timed on {recipe.timed} and scaled to the {cold.exemplars} "
        f"exemplars. Our naming made {cold.computed['Captioning']} captions, the null's included."
    )

    def row(
        case: str, top: float, bottom: float, target: float | None, *, most: bool = True
    ) -> list[str]:
        cells = [case, f"{top:.1f} / {bottom:.1f}", f"{top / bottom:.3f}"]
        if target is None:
            return [*cells, "none"]
        met = top / bottom <= target if most else top / bottom >= target
        return [
            *cells,
            f"at {'most' if most else 'least'} {target:g}: {'met' if met else 'missed'}",
        ]

    table(
        ["Case", "Seconds", "Ratio", "Target"],
        row("cold / floor", cold.seconds, least, 1.25),
        row("the paper's recipe / naming", recipe.seconds, naming, 10, most=False),
        *(
            row(f"{name} / cold", run.seconds, cold.seconds, None if name == "second run" else 0.5)
            for name, run in runs.items()
            if run is not cold
        ),
    )


def table(heads: list[str], *rows: list[str]) -> None:
    print_table(heads, rows)


if __name__ == "__main__":
    main()
