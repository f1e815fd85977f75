"""A detector's figures, against pycocotools and against simulation."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy.stats import chi2

from auditor.data.boxes.types import Detections, Objects
from auditor.stats.average_precision import Ranked
from auditor.stats.counts import per_image
from auditor.tasks.detection.figures import Shipped
from auditor.tasks.detection.matching import match

HERE, THERE, NOWHERE = [0, 0, 10, 10], [50, 50, 10, 10], [80, 0, 10, 10]


def objects(*rows, crowd=(), difficult=()):
    """Each row is a class and a box."""
    every, classes = np.arange(len(rows)), np.array([row[0] for row in rows], dtype=int)
    bounds = np.array([row[1] for row in rows], dtype=float).reshape(-1, 4)
    return Objects((100, 100), bounds, classes, np.isin(every, crowd), np.isin(every, difficult))


def detections(*rows):
    """Each row is a class, a box and a score."""
    given = objects(*rows)
    return Detections(given.bounds, given.classes, np.array([row[2] for row in rows]))


def figures(truth, answers, index=0, classes=2):
    matches = [*match(truth, answers, classes, 0.5)][index]
    return Shipped(matches, 0.5, 0.5, truth, np.arange(len(truth))).figures()


def test_ap_is_that_of_pycocotools_on_coco_with_its_crowds(shared_data):
    truth, rng = COCO(shared_data / "coco-val/instances.json"), np.random.default_rng(0)
    ids, boxes = sorted(truth.cats), []
    for own in truth.dataset["annotations"] * 2:
        moved = np.abs(own["bbox"] + rng.normal(0, 0.08, 4) * np.tile(own["bbox"][2:], 2))
        category = own["category_id"] if rng.random() < 0.9 else int(rng.choice(ids))
        given = {"bbox": moved.tolist(), "score": rng.random(), "category_id": category}
        boxes.append({"image_id": own["image_id"], **given})
    theirs = COCOeval(truth, truth.loadRes(json.loads(json.dumps(boxes))), "bbox")
    theirs.evaluate()
    theirs.accumulate()
    true, given = [], []
    for image in truth.imgs:
        own = truth.imgToAnns[image]
        crowds = np.flatnonzero([one["iscrowd"] for one in own])
        true.append(objects(*((ids.index(o["category_id"]), o["bbox"]) for o in own), crowd=crowds))
        rows = (box for box in boxes if box["image_id"] == image)
        given.append(
            detections(*((ids.index(b["category_id"]), b["bbox"], b["score"]) for b in rows))
        )
    ours = [own.average_precision for own in match(true, given, len(ids), 0.5)]
    expected = theirs.eval["precision"][:, :, :, 0, -1].mean(axis=(0, 1))
    assert [-1 if value is None else value for value in ours] == pytest.approx(expected, abs=1e-9)
    assert any(own.is_crowd.any() for own in true)


@given(st.integers(0, 1000))
def test_the_jackknife_takes_the_same_ap_and_the_order_of_boxes_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    truth = [objects((0, HERE), (0, THERE), difficult=[1] * (n == 0)) for n in range(4)]
    rows = [
        [(0, box + rng.integers(0, 3, 4), rng.integers(1, 4) / 4) for box in (HERE, HERE, THERE)]
        for _ in truth
    ]
    (own,), (other,) = (
        match(truth, [detections(*each[::step]) for each in rows], 1, 0.5) for step in (1, -1)
    )
    order = np.argsort(-own.scores, kind="stable")
    ranked = Ranked(own.hits[:-1, order], own.counted[:-1, order], order, order)
    again = ranked.precisions(order >= 0, len(own.found_from)).mean()
    assert own.average_precision == other.average_precision == pytest.approx(again)


def test_each_kind_of_error_is_counted_and_crowds_and_difficult_objects_are_neither():
    truth = [
        objects((0, HERE), (1, THERE)),
        objects((0, HERE)),
        objects((0, [0, 0, 60, 60]), (0, NOWHERE), crowd=[0], difficult=[1]),
        objects(),
    ]
    answers = [
        detections((0, HERE, 0.9), (0, HERE, 0.8), (0, THERE, 0.7)),
        detections((0, [6, 0, 10, 10], 0.9), (0, HERE, 0.4)),
        detections((0, HERE, 0.9), (0, THERE, 0.9), (0, NOWHERE, 0.9)),
        detections((0, HERE, 0.5)),
    ]
    found = figures(truth, answers)
    assert {error.n for error in found["boxes"].errors.values()} == {1}
    assert (found["precision"].value, found["f1"].value) == pytest.approx((1 / 5, 2 / 7))
    assert found["boxes"].false_boxes.per_image.value == 1


def test_no_box_is_dropped_and_false_boxes_count_where_a_class_has_no_object():
    many = [(0, [n, 0, 0.9, 5]) for n in range(150)]
    answers = [detections(*((*row, 0.9) for row in many), (1, THERE, 0.9))]
    assert figures([objects(*many)], answers)["average_precision"].value == pytest.approx(1)
    unseen = figures([objects(*many)], answers, index=1)
    assert (unseen["precision"].value, unseen["average_precision"].value) == (0, None)


def test_a_few_perfect_answers_leave_a_wide_interval():
    found = figures([objects((0, HERE))] * 3, [detections((0, HERE, 0.9))] * 3)
    assert found["average_precision"].low < 0.35


@pytest.mark.parametrize("count", [0, 1, 7, 40])
def test_single_errors_have_the_exact_interval_of_a_poisson_count(count):
    rate = per_image(units_of_things=np.arange(count), units_of_images=np.arange(500))
    low, high = chi2.ppf(0.025, 2 * count) if count else 0, chi2.ppf(0.975, 2 * count + 2)
    assert (rate.low, rate.high) == pytest.approx((low / 1000, high / 1000))
