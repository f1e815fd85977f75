"""The images that stand for what a model has learned of a class (SaMyNa, section 3.2.1)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist, squareform

from auditor.arrays import Floats, Ints
from auditor.record.phrases import names
from auditor.spec.schema import Spec
from auditor.stats.within_classes import FEW_CLASSES
from auditor.tasks.scores import decide, margins

# The distance matrix is quadratic, so a larger class is sampled.
_MOST_POINTS = 2000
FEW_KINDS_OF_ERROR = 3
"""So many of a detector's problems are looked at closely, since each costs captions of its own."""
ONE_CLASS = "The model predicts only one class, so there is nothing to compare it with."


@dataclass(frozen=True)
class Exemplars:
    correct: Ints
    misclassified: Ints
    """Images of other classes that are predicted as this one, the most confident first."""

    @property
    def rows(self) -> Ints:
        return np.concatenate([self.correct, self.misclassified])

    def within(self, rows: Ints) -> "Exemplars":
        """The same images, as positions in a sorted array of rows."""
        return Exemplars(rows.searchsorted(self.correct), rows.searchsorted(self.misclassified))


def select_exemplars(
    *, classes: Iterable[int], latents: Floats, labels: Ints, scores: Floats, k: int, seed: int
) -> dict[int, Exemplars]:
    predictions, distances = decide(scores), margins(scores=scores, labels=labels)

    def of_class(index: int) -> Exemplars:
        correct = np.flatnonzero((predictions == index) & (labels == index))
        wrong = np.flatnonzero((predictions == index) & (labels != index))
        if len(correct) > _MOST_POINTS:
            random = np.random.default_rng(seed)
            correct = np.sort(random.choice(correct, _MOST_POINTS, replace=False))
        return Exemplars(
            correct=correct[medoids(points=latents[correct], k=k, seed=seed)],
            misclassified=wrong[np.argsort(-distances[wrong], kind="stable")[:k]],
        )

    return {index: of_class(index) for index in classes}


def medoids(*, points: Floats, k: int, seed: int) -> Ints:
    """Return the rows of up to k distinct points that cover the rest best."""
    # The library panics on repeated points, and when k exceeds their number.
    distinct = np.sort(np.fromiter({p.tobytes(): i for i, p in enumerate(points)}.values(), int))
    if len(distinct) <= k:
        return distinct
    import kmedoids  # GPL-3.0-or-later. This is the only use.

    distances = squareform(pdist(points[distinct]))
    found = kmedoids.fasterpam(distances, k, random_state=seed % 2**32, n_cpu=1).medoids
    return np.asarray(distinct[np.sort(found.astype(int))])


@dataclass(frozen=True)
class Focus:
    classes: list[int]
    companion: int | None
    """One of them that was added only to have a class to compare with."""
    passed_over: frozenset[int]
    """The other classes that could have had them."""
    displaced: list[int]
    """Those of the others that would have had them, if no class had been asked for."""

    def warnings(self, classes: list[str], *, asked: list[str]) -> list[str]:
        chosen, warnings = [classes[position] for position in self.classes], []
        if self.passed_over:
            why = "the settings name under `focus`" if asked else "the model confuses most"
            warnings.append(
                f"Only {len(chosen)} of the {len(classes):,} classes were examined in detail. The "
                f"audit chose those that {why}: {names(chosen)}. The others have no captions, "
                "keywords or example pictures."
            )
        if missed := [name for name in dict.fromkeys(asked) if name not in chosen]:
            warnings.append(
                f"There are no captions or example pictures for {names(missed)}, which the model "
                "never predicts, although the audit's settings ask for them under `focus`."
            )
        return warnings


def choose_focus(*, labels: Ints, predictions: Ints, wanted: Sequence[int]) -> Focus:
    """Take the `wanted` classes that the model ever predicts, or else the most confused."""
    predicted = np.unique(predictions)
    candidates = np.intersect1d(predicted, labels)
    if len(candidates) < 2:  # Equation 4 needs another class to compare with.
        candidates = predicted
    wrong = predictions != labels

    def most_confused(among: Ints, mistakes: Ints) -> list[int]:
        counts = np.bincount(mistakes, minlength=predicted[-1] + 1)
        ranked: list[int] = among[np.argsort(-counts[among], kind="stable")].tolist()
        return ranked

    pairs = np.stack([labels[wrong], predictions[wrong]])
    ranked = most_confused(candidates, pairs.ravel())
    chosen = set(np.intersect1d(predicted, wanted).astype(int).tolist()) or set(
        ranked[:FEW_CLASSES]
    )
    companion = None
    if len(chosen) == 1 and (others := [c for c in ranked if c not in chosen]):
        involved = np.isin(pairs, list(chosen)).any(axis=0)
        companion = most_confused(np.array(others), pairs[:, involved].ravel())[0]
        chosen.add(companion)
    return Focus(
        classes=sorted(chosen),
        companion=companion,
        passed_over=frozenset(ranked) - chosen,
        displaced=sorted(set(ranked[:FEW_CLASSES]) - chosen),
    )


def expected_exemplars(spec: Spec, labels: Ints) -> int:
    """About how many an audit has, before the model has run."""
    named = max(len(set(spec.focus)), 2) if spec.focus else FEW_CLASSES
    return 2 * spec.naming.k * min(len(np.unique(labels)), named)
