"""The step of a training run at which the bias shows most (SaMyNa, equation 2)."""

from collections.abc import Sequence

from auditor.analysis.margins import margins
from auditor.arrays import Floats, Ints
from auditor.record.checkpoints import MarginHistory, MarginStep, TrackerRule

# benchmarks/tracker_guard.py compares this guard with others.
FEWEST_MISCLASSIFIED = 30


def error_totals(*, scores: Floats, labels: Ints) -> tuple[int, float]:
    """Return how many images are misclassified, and the sum of their margins."""
    wrong = scores.argmax(axis=1) != labels
    if not wrong.any():
        return 0, 0.0
    return int(wrong.sum()), float(margins(scores=scores[wrong], labels=labels[wrong]).sum())


def choose_t_star(steps: Sequence[MarginStep], rule: TrackerRule) -> MarginHistory:
    """Each step is ranked on its own figures, so a step that has lost never wins later."""
    fewest = 1 if rule == "paper" else FEWEST_MISCLASSIFIED

    def rank(step: MarginStep) -> tuple[bool, float]:
        share = min(1, step.misclassified / fewest)
        return share == 1, (step.margin or 0) * share

    best = max((step for step in steps if step.margin is not None), key=rank, default=None)
    return MarginHistory(
        rule=rule, min_misclassified=fewest, t_star=best.step if best else None, steps=list(steps)
    )
