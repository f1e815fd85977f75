"""Times audits of BAR against the bare forward passes and against the paper's recipe.

    python -m benchmarks.speed BAR_FOLDER [--new-weights FILE] [--small] [--out DIR] [--runs N]

Run it on a quiet machine, after `auditor download`. speed.md has the method.
"""

import argparse
import compileall
import tempfile
from pathlib import Path

import auditor
from benchmarks.speed_floor import Pass, measure_floor
from benchmarks.speed_models import prepare_specs
from benchmarks.speed_paper import time_recipe
from benchmarks.speed_runs import Run, apart, print_ratios, print_runs, timed_audit
from benchmarks.tables import print_table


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
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.new_weights and not arguments.new_weights.is_file():
        parser.error(f"{arguments.new_weights} is not a file")
    compileall.compile_dir(auditor.__path__[0], quiet=2)  # As pip does when it installs.
    with tempfile.TemporaryDirectory() as name:
        out = (arguments.out or Path(name)).resolve()
        out.mkdir(parents=True, exist_ok=True)
        specs = apart(prepare_specs, arguments.folder, out, arguments.new_weights, arguments.small)
        compare(specs, out, Path(name), runs=arguments.runs, small=arguments.small)


def compare(specs: dict[str, Path], out: Path, caches: Path, *, runs: int, small: bool) -> None:
    first, rounds, floors = specs["cold"], list[dict[str, Run]](), list[list[Pass]]()
    for number in range(runs):
        cache = caches / f"cache-{number}"
        cold = timed_audit(first, out / "cold", cache)
        # Straight away, because a shared machine's speed drifts from minute to minute.
        floors.append(apart(measure_floor, first, cold.computed, small))
        again = timed_audit(first, out / "nothing-changed", cache)
        if again.figures != cold.figures:
            raise SystemExit("The second run's record differs from the cold audit's.")
        new = timed_audit(specs["new network"], out / "new-network", cache)
        rounds.append({"cold": cold, "nothing changed": again, "new network": new})
    recipe = apart(time_recipe, first, cold.exemplars, 1 if small else 3)
    print_runs(rounds)
    print_floor(floors[-1])
    colds = [each["cold"].seconds for each in rounds]
    least = [sum(kind.seconds for kind in floor) for floor in floors]
    print_ratios(
        {
            "cold / floor": [*zip(colds, least, strict=True)],
            **{
                f"{case} / cold": [(each[case].seconds, each["cold"].seconds) for each in rounds]
                for case in ("nothing changed", "new network")
            },
            "the paper's recipe / naming": [(recipe.seconds, cold.stages["keywords"])],
        }
    )
    print(
        f"The paper's recipe: {recipe.loading:.1f} s to load, and {recipe.each:.1f} s a caption "
        f"in {recipe.precision}, timed on {recipe.timed} and scaled to {cold.exemplars} exemplars."
    )


def print_floor(floor: list[Pass]) -> None:
    print_table(
        ["Floor", "Passes", "Milliseconds each, by batch size", "Seconds"],
        (
            [
                kind.name,
                kind.count,
                ", ".join(f"{size}: {1000 * each:.1f}" for size, each in kind.by_batch.items()),
                f"{kind.seconds:.1f}",
            ]
            for kind in floor
        ),
    )


if __name__ == "__main__":
    main()
