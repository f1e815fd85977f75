"""Likely wrong labels and odd images, from the scorer's vectors. benchmarks/data_quality.md
measures them. Give the rows in a random order, since the first ones stand for the rest."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from auditor.arrays import Floats, Ints
from auditor.stats.within_classes import class_rows

WRONG_ODDS = 5.0
"""A label is doubted when the average other class is this many times as likely."""
ODD_DISTANCE = 3.0
"""An image is odd when it lies this many robust standard deviations further from its class's
other images than they do from each other."""

_PENALTY = 3.0
_USUAL_SLIPS = 0.03
"""About the share of wrong labels in well-known test sets (Northcutt and others, 2021)."""
_SHARPNESS = np.geomspace(0.1, 100, 60, dtype=np.float32)
_BLOCK = 512
_CALIBRATION_BLOCKS = 4
_NEIGHBOUR = 3
"""Which neighbour counts, so that two or three strays cannot vouch for each other."""


class Doubts(NamedTuple):
    odds: Floats
    """How much likelier the average other class is than the label."""
    likeliest: Ints


def doubt_labels(*, vectors: Floats, labels: Ints, units: Ints) -> Doubts:
    """Judge each label by a ridge classifier that saw no image of its unit. Each class counts the
    same, or a rare one would be doubted for being rare."""
    classes, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    weights = (len(labels) / len(classes) / counts)[labels]
    blocks = _held_out_scores(vectors, labels, units, weights)
    first = list(islice(blocks, _CALIBRATION_BLOCKS))
    rows, scores = (np.concatenate(parts) for parts in zip(*first, strict=True))
    sharpness = _calibrate(scores, labels[rows], weights[rows])
    odds, likeliest = np.empty(len(labels)), np.empty(len(labels), dtype=np.int64)
    for rows, scores in chain(first, blocks):
        own = _chance(scores * sharpness, labels[rows])
        odds[rows] = (1 - own) / (len(classes) - 1) / np.maximum(own, 1e-30)
        likeliest[rows] = classes[scores.argmax(axis=1)]
    return Doubts(odds, likeliest)


def oddness(*, vectors: Floats, labels: Ints, units: Ints) -> Floats:
    """Each image's distance from its class's other units, in robust standard deviations."""
    result = np.empty(len(labels))
    for rows in class_rows(labels).values():
        others = rows[np.sort(np.unique(units[rows], return_index=True)[1])[:_BLOCK]]
        likeness = vectors[rows] @ vectors[others].T
        likeness[units[rows, None] == units[others]] = -1
        apart = 1 - np.partition(likeness, -_NEIGHBOUR)[:, -_NEIGHBOUR]
        usual = np.median(apart)
        # The far side alone sets the scale, since distances trail off that way in any data.
        spread = (np.quantile(apart, 0.84) - usual).clip(1e-3)
        result[rows] = (apart - usual) / spread
    return result


def _held_out_scores(
    vectors: Floats, labels: Ints, units: Ints, weights: Floats
) -> Iterator[tuple[Ints, Floats]]:
    """One fit gives what a fit without each unit would have said, by the hat matrix's blocks."""
    scale = np.sqrt(weights).astype(np.float32)[:, None]
    design = np.ones((len(labels), vectors.shape[1] + 1), dtype=np.float32)
    centred = np.subtract(vectors, vectors.mean(axis=0), out=design[:, :-1])
    centred /= np.sqrt(np.einsum("ij,ij->i", centred, centred)).clip(1e-9)[:, None]
    design *= scale
    inverse = np.linalg.inv(design.T @ design + _PENALTY * np.eye(design.shape[1]))
    sums = [design[rows].T @ scale[rows, 0] for rows in class_rows(labels).values()]
    coefficients = (inverse @ np.transpose(sums)).astype(np.float32)
    inverse = inverse.astype(np.float32)

    _, firsts, numbers = np.unique(units, return_index=True, return_inverse=True)
    order = np.argsort(firsts[numbers], kind="stable")
    starts = np.flatnonzero(np.diff(numbers[order], prepend=-1, append=-1))
    while starts[0] < len(order):
        # Whole units, but one that is larger than a block is held out a block at a time.
        start, end = starts[0], starts[np.searchsorted(starts, starts[0] + _BLOCK, "right") - 1]
        end = end if end > start else start + _BLOCK
        rows, starts = order[start:end], np.append(end, starts[starts > end])
        own = design[rows]
        hat = own @ inverse @ own.T * (units[rows, None] == units[rows])
        targets = np.zeros((len(rows), len(sums)))
        targets[range(len(rows)), labels[rows]] = scale[rows, 0]
        missed = np.linalg.solve(np.eye(len(rows)) - hat, targets - own @ coefficients)
        yield rows, ((targets - missed) / scale[rows]).astype(np.float32)


def _calibrate(scores: Floats, labels: Ints, weights: Floats) -> float:
    """The factor that best turns scores into chances, given that a few labels are wrong. Where
    the scorer cannot tell the classes apart it is small, and no label is doubted."""
    factors = _SHARPNESS / max((scores - scores.mean(axis=1, keepdims=True)).std(), 1e-6)
    chances = np.array([_chance(scores * factor, labels) for factor in factors])
    slipped = _USUAL_SLIPS * (1 - chances) / (scores.shape[1] - 1)
    return float(factors[np.argmax(np.log((1 - _USUAL_SLIPS) * chances + slipped) @ weights)])


def _chance(logits: Floats, labels: Ints) -> Floats:
    return np.asarray(softmax(logits, axis=1)[range(len(labels)), labels], dtype=np.float64)
