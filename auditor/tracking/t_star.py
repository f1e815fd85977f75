"""The step of a training run at which the bias shows most (SaMyNa, equation 2)."""

from collections.abc import Sequence

from auditor.arrays import Floats, Ints
from auditor.record.checkpoints import MarginHistory, MarginStep
from auditor.spec.model import TStarRule
from auditor.tasks.scores import margins

# Late in training, only a few wrong labels are misclassified, and surely. So the guard divides the
# margins' sum by at least this. benchmarks/tracker_guard.py compares it with other guards.
FEWEST_MISCLASSIFIED = 30


def error_totals(*, scores: Floats, labels: Ints) -> tuple[int, float]:
    """Return how many images are misclassified, and the sum of their margins."""
    wrong = scores.argmax(axis=1) != labels
    if not wrong.any():
        return 0, 0.0
    return int(wrong.sum()), float(margins(scores=scores[wrong], labels=labels[wrong]).sum())


def choose_t_star(steps: Sequence[MarginStep], rule: TStarRule) -> MarginHistory:
    """Each step is ranked on its own figures, so a step that has lost never wins later."""
    fewest = 1 if rule == "paper" else FEWEST_MISCLASSIFIED

    def rank(step: MarginStep) -> float:
        return (step.margin or 0) * min(1, step.misclassified / fewest)

    best = max((step for step in steps if step.margin is not None), key=rank, default=None)
    return MarginHistory(
        rule=rule, min_divisor=fewest, t_star=best.step if best else None, steps=list(steps)
    )
