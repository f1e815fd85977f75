"""Times the demo with an empty cache, against the same command at an earlier commit.

    python -m benchmarks.speed_demo COMMIT [--runs N]

Run it on a quiet machine, after `auditor download`.
"""

import argparse
import compileall
import subprocess
import tempfile
from pathlib import Path

from benchmarks.speed_runs import Run, print_ratios, print_runs, timed

_HERE = Path(__file__).resolve().parents[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commit")
    parser.add_argument("--runs", type=int, default=3)
    given, rounds = parser.parse_args(), list[dict[str, Run]]()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["git", "clone", "--quiet", _HERE, folder / "earlier"], check=True)
        checkout = ["git", "checkout", "--quiet", "--detach", given.commit]
        subprocess.run(checkout, cwd=folder / "earlier", check=True)
        sources = {given.commit: folder / "earlier", "now": _HERE}
        for source in sources.values():
            compileall.compile_dir(source / "auditor", quiet=2)  # As pip does when it installs.
        for number in range(given.runs):
            rounds.append({})
            for position, (title, source) in enumerate(sources.items()):
                out = folder / f"demo-{number}-{position}"
                rounds[-1][title] = timed(["demo"], out, out.with_suffix(".cache"), source)
    print_runs(rounds)
    print_ratios(
        {f"now / {given.commit}": [(r["now"].seconds, r[given.commit].seconds) for r in rounds]}
    )
    for title in sources:
        records = [each[title].figures for each in rounds]
        said = {(r["data"]["n"], r["verdict"], r["findings"][0]["sentence"]) for r in records}
        print(f"{title}: images, verdict and first finding: {said}")


if __name__ == "__main__":
    main()
