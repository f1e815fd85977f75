"""Two detectors' precision, F1 and AP, paired by image."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_curve

from auditor.pairing.boxes import BY_IMAGE, Boxes, BoxPairs, Images
from auditor.stats.influence import Sample


def two_detectors(rng, count, harm=0.1):
    """An image's objects fail together, and its false boxes come in bursts. The second model is a
    retraining of the first, and worse by `harm`."""
    objects = np.repeat(np.arange(count), rng.poisson(2, count))
    clutter = np.repeat(np.arange(count), rng.negative_binomial(0.5, 0.25, count))
    images, is_object = (
        np.append(objects, clutter),
        np.arange(len(objects) + len(clutter)) < len(objects),
    )
    usual = rng.normal(size=count)[images] * is_object + rng.normal(size=len(images))
    fit, both = rng.uniform(0.5, 1, len(images)), []
    for worse in (0, harm):
        noise = rng.normal(0, 0.2, count)[images] + rng.normal(0, 0.2, len(images))
        scores = usual + noise + np.where(is_object, 1.2 - worse, worse - 0.8)
        order = np.argsort(-scores)[: np.count_nonzero(scores > -1)]
        overlaps = (fit + rng.normal(0, 0.03, len(fit))).clip(0.5) * is_object
        hits = overlaps[order] >= np.array([0.5, 0.7, 0.9, 0.5])[:, None]
        found = scores[is_object] > 0
        both.append(
            Boxes(images[order], scores[order] > 0, hits, np.ones_like(hits), objects, found)
        )
    keys = np.array([str(n) for n in range(count)], dtype="S32")
    shared = Images(keys, keys, np.arange(count), np.zeros(count, dtype=bool))
    return BoxPairs((shared, shared), tuple(both), {}, 10)


def fall(pairs, measure):
    return pairs.changes(measure, "ant", None)[0].worsening


@pytest.mark.parametrize("measure", BY_IMAGE)
def test_the_paired_interval_covers_the_true_fall(measure):
    rng = np.random.default_rng(0)
    truth = fall(two_detectors(rng, 60_000), measure).value
    found = [fall(two_detectors(rng, 150), measure) for _ in range(150)]
    assert np.mean([one.low <= truth <= one.high for one in found]) >= 0.94
    assert np.median([one.high - one.value for one in found]) < 0.06


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.booleans(), min_size=3, max_size=30).filter(any), st.integers(0, 5))
def test_the_errors_of_ap_are_the_slopes_of_the_area_under_scikit_learns_curve(hits, missed):
    hits, rng = np.array(hits), np.random.default_rng(0)
    rows, objects = len(hits), int(hits.sum()) + missed
    units = rng.integers(0, 4, rows + objects)

    def area(weights):
        of_boxes = weights[units[:rows]]
        precision, recall, _ = precision_recall_curve(
            hits, -np.arange(rows), sample_weight=of_boxes
        )
        found = (of_boxes * hits).sum() / weights[units[rows:]].sum()
        return -np.diff(recall) @ np.maximum.accumulate(precision[:-1]) * found

    is_object, counted = np.arange(len(units)) >= rows, np.ones((1, rows), dtype=bool)
    found = Sample(units, 4).average_precision(hits[None], counted, is_object)
    assert found.value == pytest.approx(area(np.ones(4)), abs=0.02)
    for unit, step in enumerate(1e-6 * np.eye(4)):
        # Where two peaks tie, the slope differs by direction.
        slopes = [sign * (area(1 + sign * step) - area(np.ones(4))) / 1e-6 for sign in (-1, 1)]
        assert min(slopes) - 1e-4 <= found.errors[0, unit] <= max(slopes) + 1e-4
