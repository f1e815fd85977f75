"""Pictures of the cards of ten biased and five sound models, for a reader who lacks the truth.

python -m benchmarks.cards DATA_FOLDER OUT

OUT/cards has a folder for each audit, in a shuffled order. OUT/truth.md says what each model is.
"""

import argparse
import shutil
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
from playwright.sync_api import sync_playwright

from auditor.report import pdf
from benchmarks.advice import TRAITS, first_of_each_cell, skewed
from benchmarks.gate import Releases, command
from benchmarks.search_tasks import load_tasks
from benchmarks.tables import print_table

SHARES = {
    "staff": (0.5, 0.5, 0.5, 0.95, 0.9, 0.2, 0.1, 0.05),
    "xrays": (0.5, 0.5, 0.9, 0.8, 0.75, 0.2, 0.1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    given = parser.parse_args()
    every, out, truth = load_tasks(given.data), given.out.resolve(), []
    numbers = iter(np.random.default_rng(0).permutation(15) + 1)
    without_pdfs = mock.patch.object(pdf, "missing_library", return_value="The study needs none.")
    with sync_playwright() as playwright, without_pdfs:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name, shares in SHARES.items():
            task, trait = every[name], TRAITS[name]
            releases = Releases(task, out / name, full=False)
            for seed, share in enumerate(shares, 20):
                logits = releases.logits(
                    skewed(first_of_each_cell(task.pool, trait), trait, share, seed)
                )
                command("run", releases.spec(logits), "--out", out / "bundle")
                page.goto((out / "bundle" / "report.html").as_uri())
                number = next(numbers)
                for place, card in enumerate(page.locator(".four-answers").all(), 1):
                    card.locator("..").screenshot(path=out / "cards" / f"{number}" / f"{place}.png")
                truth.append(
                    [number, name, trait.column, share, f"{100 * releases.gap(logits):.0f}"]
                )
    with (out / "truth.md").open("w", encoding="utf-8") as file, redirect_stdout(file):
        print_table(["Audit", "Images", "Trait", "Skew in training", "True effect"], sorted(truth))


if __name__ == "__main__":
    main()
