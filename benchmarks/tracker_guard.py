"""Compare guards against a t* that rests on a handful of images, on simulated training runs.

python benchmarks/tracker_guard.py

Each run fits a linear model to two classes. A strong shortcut agrees with the class on all but a
few images, which are the conflicting ones. The class's true features are weaker and learned later.
Some labels are wrong. The rate warms up, so the first epochs err at random: too strict a guard
picks one of those, and too weak a guard picks a late epoch that errs on wrong labels alone.
A good t* misclassifies the conflicting images, and few others.
"""

import itertools

import numpy as np
from scipy.special import expit

from auditor.tracking.t_star import error_totals

SIZES, CONFLICTING, WRONG_LABELS = (500, 2000, 8000), (0.01, 0.02, 0.05), (0, 0.002, 0.01)
SEEDS, EPOCHS, BATCHES, WIDTH = range(3), 40, 10, 100
# At the lowest rate a run ends with the shortcut in charge, and at the highest it has outgrown it.
RATES = (0.5, 2, 5)
HANDFUL = 10


def train(size, conflicting_share, wrong_share, rate, seed):
    """Return, for each epoch: misclassified, their mean margin, and how many of them conflict."""
    random = np.random.default_rng(seed)
    classes = random.integers(2, size=size)
    conflicting = random.permutation(size) < size * conflicting_share
    wrong = random.permutation(size) < size * wrong_share
    labels = classes ^ wrong
    features = random.normal(scale=0.3, size=(size, WIDTH))
    features[:, 0] += 3 * (2 * (classes ^ conflicting) - 1)
    features[:, 1] += 1.0 * (2 * classes - 1)
    conflicting &= ~wrong
    weights, epochs = random.normal(scale=0.1, size=WIDTH), []
    for epoch in range(EPOCHS):
        for rows in np.array_split(random.permutation(size), BATCHES):
            errors = expit(features[rows] @ weights) - labels[rows]
            weights -= rate * min(1, 10.0 ** (epoch - 4)) * errors @ features[rows] / len(rows)
        logit = features @ weights
        scores = np.stack([-logit / 2, logit / 2], axis=1)
        count, total = error_totals(scores=scores, labels=labels)
        found = (conflicting & (scores.argmax(axis=1) != labels)).sum()
        epochs.append((count, total / max(count, 1), found))
    return np.array(epochs), conflicting.sum()


def padded(epochs, fewest):
    """The tracker's guard: the margins' sum is divided by at least `fewest`."""
    return int((epochs[:, 1] * np.minimum(1, epochs[:, 0] / fewest)).argmax())


def barred(epochs, fewest):
    """An epoch with fewer misclassified images is chosen only if all have fewer."""
    enough = epochs[:, 0] >= fewest
    return int((epochs[:, 1] * enough).argmax()) if enough.any() else padded(epochs, fewest)


def main():
    cases = itertools.product(SIZES, CONFLICTING, WRONG_LABELS, RATES, SEEDS)
    runs = [train(*case) for case in cases]
    guards = {"None (the paper)": (padded, 1)}
    for words, rule in (("Divide by at least", padded), ("Bar steps with under", barred)):
        guards |= {f"{words} {fewest}": (rule, fewest) for fewest in (10, 30, 100)}
    print(f"{len(runs)} runs of {EPOCHS} epochs\n")
    print(
        f"| Guard | Runs whose t* rests on under {HANDFUL} images "
        "| Conflicting images misclassified at t* | Misclassified images that conflict |"
    )
    print("| --- | --- | --- | --- |")
    for name, (rule, fewest) in guards.items():
        rows = []
        for epochs, conflicting in runs:
            count, _, found = epochs[rule(epochs, fewest)]
            rows.append((count < HANDFUL, found / conflicting, found / max(count, 1)))
        print(f"| {name} | {' | '.join(f'{mean:.0%}' for mean in np.mean(rows, axis=0))} |")


if __name__ == "__main__":
    main()
