"""How often the 95% intervals cover the truth, and how often a model just past a limit passes.

Run `python benchmarks/coverage.py [--runs N] [--only TEXT]`. It prints the tables of
coverage.md, and exits 1 if any coverage is under 93% or any false pass rate is over 5%.
"""

import argparse
import sys
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, logit
from scipy.stats import norm

from auditor.analyses.groups.grouping import Grouping
from auditor.analyses.groups.measures import measure_attributes
from auditor.analyses.performance.answered import Answered
from auditor.analyses.performance.measures import measure_performance
from auditor.policy.limits import Figure, Limit
from auditor.record.performance import MEASURES
from auditor.spec.settings import GroupSettings
from auditor.stats.intervals import difference_interval, mean_rate_interval

LEAST_COVERAGE, MOST_FALSE_PASSES = 0.93, 0.05
JUST = 0.001
"""How far past its limit the model is."""
FLOORS = (
    "worst_group",
    "four_fifths",
    "rate",
    "recall",
    "precision",
    "specificity",
    "npv",
    "f1",
    "auc",
)


def unit_hits(rng, rates, units, correlation):
    """Draw hits at these rates. Images of one unit at one rate have this correlation."""
    shared = rng.random(len(rates)) < np.sqrt(correlation)
    return np.where(shared, rng.random(units.max() + 1)[units], rng.random(len(rates))) < rates


@dataclass
class Groups:
    """A model with a known recall for each class and group. A miss goes to the next class."""

    title: str
    recall: list
    units: list
    """For each group, the mean number of units in a class."""
    per_unit: int = 1
    spans: str = ""
    """What varies within a unit: "classes" or "groups"."""
    checked: int = 0
    wrong: tuple = (0.0, 0.0)
    """How often the probe errs on the model's hits and on its misses."""

    def truth(self):
        recall = np.array(self.recall)
        classes = len(recall)
        strays = np.roll(1 - recall, 1, axis=0)
        given, gaps = (recall + strays) / classes, np.ptp(recall, axis=1)
        return {
            "gap": gaps.mean(),
            "worst_gap": gaps.max(),
            "worst_group": recall.min(),
            "equalized_odds": gaps.max(),
            "demographic_parity": np.ptp(given, axis=1).max(),
            "four_fifths": (given.min(axis=1) / given.max(axis=1)).min(),
        }

    def draw(self, rng):
        recall = np.array(self.recall)
        classes, count = recall.shape
        groups = np.repeat(np.arange(count), np.array(self.units) * classes)
        units = np.repeat(np.arange(len(groups)), self.per_unit)
        groups, labels = groups[units], rng.integers(classes, size=len(groups))[units]
        if self.spans == "classes":
            labels = rng.integers(classes, size=len(units))
        if self.spans == "groups":
            groups = rng.integers(count, size=len(units))
        hits = unit_hits(rng, recall[labels, groups], units, 0.5)
        # The probe's errors on misses all hide the weak group's misses, the way to a false pass.
        errs = rng.random(len(hits)) < np.where(hits, self.wrong[0], self.wrong[1] * (groups > 0))
        names = np.array([f"group {index}" for index in range(count)])
        grouping = Grouping(
            "attribute",
            names[np.where(errs, (groups + 1) % count, groups)].tolist(),
            model_labelled=bool(self.checked),
            checked={
                int(row): str(names[groups[row]])
                for row in rng.choice(len(hits), self.checked, replace=False)
            },
        )
        # The smallest size is so low that no cell is left out.
        (attribute,) = measure_attributes(
            Answered(
                labels=labels,
                predictions=np.where(hits, labels, (labels + 1) % classes),
                units=units,
                classes=[f"class {index}" for index in range(classes)],
            ),
            [grouping],
            GroupSettings(min_size=2, four_fifths=True),
        )
        return {name: getattr(attribute, name) for name in self.truth()}


@dataclass
class Rate:
    """The mean of some strata's rates."""

    title: str
    rates: list
    sizes: list
    """For each stratum, the images of each unit."""
    correlation: float = 0.5
    lost: float = 0.0
    """The share of units in which every image is a miss."""

    def truth(self):
        return {"rate": np.mean(self.rates) * (1 - self.lost)}

    def draw(self, rng):
        sizes = np.concatenate(self.sizes)
        units = np.repeat(np.arange(len(sizes)), sizes)
        strata = np.repeat(np.arange(len(self.sizes)), [sum(row) for row in self.sizes])
        hits = unit_hits(rng, np.array(self.rates)[strata], units, self.correlation)
        hits &= (rng.random(len(sizes)) >= self.lost)[units]
        return {"rate": mean_rate_interval(hits=hits, strata=strata, units=units)}


@dataclass
class Effect:
    """A concept that adds the same amount to the rate of each stratum."""

    title: str
    rates: list
    effect: float
    shown: int
    absent: int
    per_unit: int = 1
    spans: bool = False

    def truth(self):
        return {"effect": self.effect}

    def draw(self, rng):
        size = self.shown + self.absent
        strata = np.repeat(np.arange(len(self.rates)), size)
        present = np.tile(np.arange(size) < self.shown, len(self.rates))
        units = np.arange(len(strata)) // self.per_unit
        if self.spans:
            present = rng.permutation(present)
        hits = unit_hits(rng, np.array(self.rates)[strata] + self.effect * present, units, 0.5)
        return {
            "effect": difference_interval(hits=hits, present=present, strata=strata, units=units)
        }


@dataclass
class Screening:
    """Two classes whose signals are normal. The truth is summed over a fine grid of signals."""

    title: str
    auc: float
    prevalence: float
    units: int
    per_unit: int = 1
    correlation: float = 0.5
    mixed: bool = False
    """Whether a unit has images of both classes."""
    sureness: float = 1.0
    """Multiplies the log odds. At 1, with nothing unseen, the probabilities are true."""
    unseen: float = 0.0
    """The share of positive units that look like negative ones."""

    @property
    def apart(self):
        return np.sqrt(2) * norm.ppf(self.auc)

    def odds(self, signal):
        return self.sureness * (self.apart * (signal - self.apart / 2) + logit(self.prevalence))

    def truth(self):
        signal = np.linspace(-8, 14, 2_000_001)
        healthy, ill = norm.pdf(signal), norm.pdf(signal - self.apart)
        healthy, ill = healthy / healthy.sum(), ill / ill.sum()
        ill = (1 - self.unseen) * ill + self.unseen * healthy
        auc = ill @ (healthy.cumsum() - healthy / 2)
        ill, healthy = self.prevalence * ill, (1 - self.prevalence) * healthy
        given, said = expit(self.odds(signal)), signal > self.apart / 2
        error = np.abs(
            np.bincount((given * 10).astype(int).clip(0, 9), ill - given * (ill + healthy))
        ).sum()
        classes = [
            {
                "recall": own[yes].sum() / own.sum(),
                "precision": own[yes].sum() / (own + rest)[yes].sum(),
                "specificity": rest[~yes].sum() / rest.sum(),
                "npv": rest[~yes].sum() / (own + rest)[~yes].sum(),
                "f1": 2 * own[yes].sum() / (own.sum() + (own + rest)[yes].sum()),
                "auc": auc,
                "calibration_error": error,
            }
            for own, rest, yes in ((healthy, ill, ~said), (ill, healthy, said))
        ]
        both = {name: [row[name] for row in classes] for name in MEASURES}
        return (
            classes[1]
            | {f"mean {name}": np.mean(pair) for name, pair in both.items()}
            | {
                f"worst {name}": (min if name in FLOORS else max)(pair)
                for name, pair in both.items()
            }
        )

    def draw(self, rng):
        units = np.repeat(np.arange(self.units), self.per_unit)
        ill = unit_hits(rng, np.full(len(units), self.prevalence), units, 0.5 if self.mixed else 1)
        signal = np.sqrt(self.correlation) * rng.normal(size=self.units)[units]
        signal += np.sqrt(1 - self.correlation) * rng.normal(size=len(units))
        signal += self.apart * (ill & (rng.random(self.units) >= self.unseen)[units])
        found = measure_performance(
            Answered(
                labels=ill.astype(int),
                predictions=(signal > self.apart / 2).astype(int),
                units=units,
                classes=["healthy", "ill"],
                log_probabilities=log_expit(np.outer(self.odds(signal), [-1, 1])),
            )
        )
        overall = {
            f"{over} {name}": found.over_classes(over, name)
            for over in ("mean", "worst")
            for name in MEASURES
        }
        # A rule on a class with no images is not assessed.
        return (
            dict(found.classes[1]) | overall
            if ill.any()
            else dict.fromkeys([*dict(found.classes[1]), *overall])
        )


EVEN, UNEVEN, WIDE = [[0.85, 0.85]] * 2, [[0.9, 0.8], [0.88, 0.88]], [[0.95, 0.7], [0.9, 0.9]]
GROUPS = [
    Groups("No gap, 110 a cell", EVEN, [110, 110]),
    Groups("No gap, 12 against 200", EVEN, [12, 200]),
    Groups("No gap, 12 a cell, recall 50%", [[0.5, 0.5]] * 2, [12, 12]),
    Groups("No gap, recall 99%", [[0.99, 0.99]] * 2, [30, 300]),
    Groups("No gap, 6 groups, 10 classes", [[0.8] * 6] * 10, [30] * 6),
    Groups("No gap, 15 units of 10", EVEN, [15, 15], 10),
    Groups("No gap, units of 10 span groups", EVEN, [15, 15], 10, "groups"),
    Groups("No gap, units of 10 span classes", EVEN, [15, 15], 10, "classes"),
    Groups("Gap 10 in one class, 1,000 a cell", UNEVEN, [1000, 1000]),
    Groups("Gap 10 in one class, 15 against 200", UNEVEN, [200, 15]),
    Groups("Gap 10 in one class, 40 units of 10", UNEVEN, [40, 40], 10),
    Groups("Gap 95, 20 a cell", [[0.97, 0.02]] * 2, [20, 20]),
    Groups("Gap 20 in 20 classes, 20 a cell", [[0.95, 0.75]] * 20, [20, 20]),
    Groups("Gap 30, units of 10 span classes", [[0.9, 0.6]] * 4, [10, 10], 10, "classes"),
    Groups("Corrected: no gap, 6% wrong, 100 checked", EVEN, [110, 110], 1, "", 100, (0.06, 0.06)),
    Groups(
        "Corrected: gap 10, 6% wrong, 100 checked", UNEVEN, [500, 500], 1, "", 100, (0.06, 0.06)
    ),
    Groups("Corrected: gap 10, hidden, 100 checked", UNEVEN, [500, 500], 1, "", 100, (0, 0.25)),
    Groups("Corrected: gap 25, hidden, 100 checked", WIDE, [2000, 2000], 1, "", 100, (0, 0.4)),
    Groups("Corrected: gap 10, hidden, 600 checked", UNEVEN, [500, 500], 1, "", 600, (0, 0.25)),
    Groups("Corrected: the same, rare group", UNEVEN, [900, 100], 1, "", 300, (0.05, 0.25)),
    Groups("Corrected: the same, units of 10", UNEVEN, [50, 50], 10, "", 300, (0.02, 0.25)),
]
OTHERS = [
    Rate("Rate 90%, 20 images", [0.9], [[1] * 20]),
    Rate("Rate 80%, 500 images", [0.8], [[1] * 500]),
    Rate("Rate 80%, 10 units of 10", [0.8], [[10] * 10]),
    Rate("Rate 97%, 30 units of 10", [0.97], [[10] * 30]),
    Rate("Rate 90%, 30 units of 10 that err whole", [0.9], [[10] * 30], 1.0),
    Rate("20 units of 10, one in ten all wrong", [0.9], [[10] * 20], 0.0, 0.1),
    Rate("Rate 80%, units of 1 to 100", [0.8], [[100, 40, 20, *[5] * 10, *[1] * 30]]),
    Rate("Mean recall, classes of 3 and 1,000", [0.6, 0.95], [[1] * 3, [1] * 1000]),
    Rate("Mean recall, the same, the 3 at 42%", [0.42, 0.95], [[1] * 3, [1] * 1000]),
    Rate("Mean recall, 200 classes of 5", [0.95] * 200, [[1] * 5] * 200),
    Effect("No effect, 70 a side", [0.2, 0.05], 0.0, 70, 70),
    Effect("No effect, 3 against 300, rate 5%", [0.05], 0.0, 3, 300),
    Effect("Effect 30, 5 against 300", [0.02], 0.3, 5, 300),
    Effect("Effect 95, 20 a side", [0.02], 0.95, 20, 20),
    Effect("Effect 10, 50 classes, 2 against 8", [0.01, 0.2] * 25, 0.1, 2, 8),
    Effect("Effect 20, 10 units of 10 a side", [0.1], 0.2, 100, 100, 10),
    Effect("Effect 20, units of 10 span both sides", [0.1, 0.3], 0.2, 100, 100, 10, True),
]
SCREENING = [
    Screening("Screening: AUC 85%, 60 images", 0.85, 0.4, 60),
    Screening("Screening: AUC 85%, 2,000 images", 0.85, 0.4, 2000),
    Screening("Screening: the same, too sure", 0.85, 0.4, 2000, sureness=3),
    Screening("Screening: AUC 99.5%, 200 images", 0.995, 0.4, 200),
    Screening("Screening: the same, 3% of the ill look healthy", 0.995, 0.4, 200, unseen=0.03),
    Screening("Screening: prevalence 2%, 1,000 images", 0.9, 0.02, 1000),
    Screening(
        "Screening: prevalence 2%, AUC 99%, 5,000 images, too sure", 0.99, 0.02, 5000, sureness=3
    ),
    Screening("Screening: 100 units of 10, too sure", 0.9, 0.3, 100, 10, sureness=3),
    Screening("Screening: 100 units of 10 span classes", 0.9, 0.3, 100, 10, mixed=True),
    Screening(
        "Screening: 30 units of 10 alike, AUC 98%, too unsure",
        0.98,
        0.3,
        30,
        10,
        0.95,
        sureness=0.4,
    ),
    Screening("Screening: prevalence 2%, 500 units of 10", 0.95, 0.02, 500, 10),
]


def study(case, runs, seed=0):
    """Return, for each figure, its coverage, its false pass rate and its mean width."""
    rng, truth = np.random.default_rng(seed), case.truth()
    draws = [case.draw(rng) for _ in range(runs)]
    results = {}
    for name, true in truth.items():
        figures = [figure for draw in draws if (figure := Figure.of(draw[name]))]
        is_floor = name.split()[-1] in FLOORS
        limit = Limit("min", true + JUST) if is_floor else Limit("max", true - JUST)
        results[name] = (
            np.mean([f.low - 1e-12 <= true <= f.high + 1e-12 for f in figures]),
            np.mean([limit.status(figure) == "pass" for figure in figures]),
            np.mean([figure.high - figure.low for figure in figures]),
        )
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="simulated audits for each row")
    parser.add_argument("--only", default="", help="run the rows whose title holds this text")
    arguments = parser.parse_args()
    met = True
    for cases, shown in (
        (GROUPS, ["gap", "worst_gap"]),
        (OTHERS, []),
        (SCREENING, ["f1", "calibration_error", "auc"]),
    ):
        heads = [*(f"`{name}`" for name in shown), "Lowest of the rest"] if shown else ["Coverage"]
        print("\n| Case |", " | ".join(heads), "| False passes | Width |")
        print("| --- " * (len(heads) + 3) + "|")
        for case in (case for case in cases if arguments.only in case.title):
            results = study(case, arguments.runs)
            covered = [results[name][0] for name in shown]
            covered.append(min(row[0] for name, row in results.items() if name not in shown))
            passes = max(row[1] for row in results.values())
            width = results[shown[-1] if shown else next(iter(results))][2]
            met &= min(covered) >= LEAST_COVERAGE and passes <= MOST_FALSE_PASSES
            cells = [f"{share:.1%}" for share in (*covered, passes)]
            print(f"| {case.title} |", " | ".join(cells), f"| {100 * width:.0f} |", flush=True)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
