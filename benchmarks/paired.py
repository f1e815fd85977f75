"""How often the paired intervals cover the true change, with and without repeated patients.

python -m benchmarks.paired [--draws N]
"""

import argparse
from collections.abc import Iterator

import numpy as np
from scipy.special import expit
from scipy.stats import rankdata

from auditor.pairing.cases import AS_MEASURED, Answers, Cases
from auditor.pairing.changes import changes_of
from auditor.pairing.pairs import Pairs
from benchmarks.tables import print_table

MEASURES = ("accuracy", "recall", "precision", "specificity", "npv", "f1", "auc", "calibration")
MEASURES += ("gap", "worst_group")
NOISES = {"few answers change": 0.15, "many change": 0.8}


def drawn(seed: int, patients: int, images: int, noise: float) -> Pairs:
    """A patient's images share their class, group and most of their score and of its change. The
    new model leans a little towards the second class, and more so in one group."""
    rng, units = np.random.default_rng(seed), np.repeat(np.arange(patients), images)
    labels, west = (1 * (rng.random(patients) < share)[units] for share in (0.4, 0.5))
    level, change = 0.9 * rng.normal(size=(2, patients))[:, units]
    level, change = np.array([level, change]) + 0.44 * rng.normal(size=(2, len(units)))
    before = 2 * (2 * labels - 1 + level)
    after = before + 2 * noise * (change + 0.3 + 0.4 * west)

    def cases(logits: np.ndarray) -> Cases:
        table = expit(np.c_[-logits, logits])
        return Cases(
            classes=["healthy", "ill"],
            keys=np.arange(len(units)).astype("S8"),
            names=[*map(str, range(len(units)))],
            labels=labels,
            units=units,
            near_copies=units < 0,
            captioned=units < 0,
            answers={AS_MEASURED: Answers(1 * (logits > 0), table, rankdata(table, axis=0))},
            min_size=10,
            groups={"site": np.array(["east", "west"])[west].tolist()},
        )

    return Pairs(cases(before), cases(after), *[np.arange(len(units))] * 2)


def change_of(pairs: Pairs, measure: str):
    """For the second class, where the measure is by class. None if a group is too small."""
    changes = changes_of(pairs, measure, "site" if measure in ("gap", "worst_group") else None)
    return next((c.worsening for c in changes if c.class_ in (None, "ill")), None)


def coverage(measure: str, patients: int, images: int, noise: float, draws: int) -> float:
    # So many images that their figure is the truth. Calibration takes fewer at a time.
    large = 25_000 if measure == "calibration" else 200_000
    repeats = range(200_000 // large)
    truth = np.mean([change_of(drawn(10**6 + n, large, 1, noise), measure).value for n in repeats])
    found = [change_of(drawn(seed, patients, images, noise), measure) for seed in range(draws)]
    return float(np.mean([each.low <= truth <= each.high for each in found if each]))


def rows(draws: int) -> Iterator[list[str]]:
    for measure in MEASURES:
        sizes = ((300, 1), (100, 4))
        shares = [
            coverage(measure, *size, noise, draws) for size in sizes for noise in NOISES.values()
        ]
        yield [measure, *(f"{share:.1%}" for share in shares)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    titles = [f"{who}, {what}" for who in ("300 images", "100 patients of 4") for what in NOISES]
    print_table(["Measure", *titles], rows(parser.parse_args().draws))
