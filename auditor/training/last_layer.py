"""GroupDRO for the last layer alone. The problem is convex, so it is solved outright."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from scipy.linalg import orth
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from torch import Tensor, nn

from auditor.arrays import Bools, Floats, Ints
from auditor.runtime.progress import track
from auditor.stats.within_classes import centre

# Strongest first, on features scaled to a total variance of 1, so one list suits every network.
PENALTIES = (0.3, 0.1, 0.01, 0.001, 0.0001)
_FOLDS = 4
# The worst group's loss is smoothed: a group that is better by this much weighs 1/e as much.
_SOFTNESS = 0.1


@dataclass(frozen=True)
class Layer:
    weight: Floats
    """Classes by features."""
    bias: Floats

    def logits(self, features: Floats) -> Floats:
        return np.asarray(features @ self.weight.T + self.bias)


def fit_last_layer(
    *,
    features: Floats,
    labels: Ints,
    members: Bools,
    units: Ints,
    classes: int,
    seed: int,
    unwanted: Floats | None = None,
) -> Layer:
    """Fit with the strongest penalty that cross-validation cannot tell from the best.

    A weak penalty lets the layer memorise a small group, and then the group's weight does nothing.
    `unwanted` is images by scores. The layer is made blind to them, unless that is clearly worse.
    """
    # By each unit's first row, since the units' own numbers depend on the audit images.
    _, first_rows, unit_of = np.unique(units, return_index=True, return_inverse=True)
    ranks = first_rows.argsort().argsort()
    folds = np.random.default_rng(seed).permutation(len(ranks))[ranks[unit_of]] % _FOLDS
    weights = members @ (_group_shares(members, labels) / members.sum(axis=0))
    bases = [] if unwanted is None else [directions_of(unwanted, features=features, labels=labels)]
    settings = [*product([*bases, np.zeros((features.shape[1], 0))], PENALTIES)]

    def fit(rows: Bools, blind_to: Floats, penalty: float) -> Layer:
        layer = fit_worst_group(
            features=_without(features[rows], blind_to),
            labels=labels[rows],
            members=members[rows],
            classes=classes,
            penalty=penalty,
        )
        return Layer(_without(layer.weight, blind_to), layer.bias)

    held_out = np.zeros((len(settings), len(labels), classes), np.float32)
    trials = [*product(range(len(settings)), np.unique(folds))] if np.ptp(folds) else []
    for i, fold in track(trials, "Choosing the penalty"):
        held = folds == fold
        held_out[i, held] = fit(~held, *settings[i]).logits(features[held])
    chosen = first_near_best(hits=held_out.argmax(axis=2) == labels, weights=weights)
    layer = fit(np.ones(len(labels), bool), *settings[chosen])
    # The penalty flattens the probabilities. Scaling them back changes no decision.
    scale = _best_scale(held_out[chosen], labels, weights)
    return Layer(layer.weight * scale, layer.bias * scale)


def directions_of(scores: Floats, *, features: Floats, labels: Ints) -> Floats:
    """An orthonormal basis of where the features move with the scores, within classes."""
    return np.asarray(orth(features.T @ centre(scores.astype(np.float64), labels)))


def _without(rows: Floats, basis: Floats) -> Floats:
    return np.asarray(rows - rows @ basis @ basis.T)


def first_near_best(*, hits: Bools, weights: Floats) -> int:
    """The first row whose weighted accuracy is within two standard errors of the best row's."""
    accuracies = hits @ weights
    best = float(accuracies.max())
    # From the overall rate, with one hit and one miss added: a perfect score has an error too.
    count = 1 / np.square(weights).sum()
    rate = (best * count + 1) / (count + 2)
    error = np.sqrt(rate * (1 - rate) / count)
    return int(np.argmax(accuracies >= best - 2 * error))


def fit_worst_group(
    *, features: Floats, labels: Ints, members: Bools, classes: int, penalty: float
) -> Layer:
    """Minimise the worst group's loss plus an L2 penalty. `members` is images by groups."""
    mean = features.mean(axis=0, dtype=np.float64)
    scale = max(float(np.sqrt(features.var(axis=0, dtype=np.float64).sum())), 1e-12)
    inputs, targets = torch.tensor((features - mean) / scale), torch.tensor(labels).long()
    members = members[:, members.any(axis=0)]
    rows, groups = map(torch.tensor, np.nonzero(members))
    shares = torch.tensor(_group_shares(members, labels))
    weight = torch.zeros(classes, inputs.shape[1], dtype=torch.float64, requires_grad=True)
    bias = torch.zeros(classes, dtype=torch.float64, requires_grad=True)
    sizes = torch.bincount(groups).double()
    optimizer = torch.optim.LBFGS(
        [weight, bias], max_iter=100, history_size=10, line_search_fn="strong_wolfe"
    )

    def objective() -> Tensor:
        optimizer.zero_grad()
        losses = nn.functional.cross_entropy(inputs @ weight.T + bias, targets, reduction="none")
        by_group = torch.zeros_like(sizes).index_add(0, groups, losses[rows]) / sizes
        worst = _SOFTNESS * torch.logsumexp(by_group / _SOFTNESS + shares.log(), dim=0)
        value = worst + penalty * weight.square().sum()
        value.backward()
        return value

    optimizer.step(objective)
    unscaled = weight.detach().numpy() / scale
    return Layer(unscaled, bias.detach().numpy() - unscaled @ mean)


def _group_shares(members: Bools, labels: Ints) -> Floats:
    """Classes count alike, or the one with more groups would draw the decisions towards itself."""
    classes = labels[members.argmax(axis=0)]
    return np.asarray(1 / np.bincount(classes)[classes] / len(set(classes)))


def _best_scale(logits: Floats, labels: Ints, weights: Floats) -> float:
    def loss(scale: float) -> float:
        return -float(log_softmax(scale * logits, axis=1)[np.arange(len(labels)), labels] @ weights)

    return float(minimize_scalar(loss, bounds=(1, 100), method="bounded").x)
