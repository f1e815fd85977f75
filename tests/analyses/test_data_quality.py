from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from auditor.analyses.data_quality import suggestions
from auditor.analyses.data_quality.analysis import Looks, examine, sample_of
from auditor.analyses.shared.stand_ins import StandIns
from auditor.analyses.shortcuts.shares import training_sample
from auditor.data.dataset import Dataset
from auditor.report.environment import make_environment
from auditor.report.output_limits import PDF
from tests.end_to_end.project import words_of
from tests.factories import make_record

CLASSES = ["normal", "ill"]


def images(split, labels, declared=(), units=None, **columns):
    names = [f"{split}-{row}.png" for row in range(len(labels))]
    columns = {name: [str(cell) for cell in cells] for name, cells in columns.items()}
    facts = {"image size": "640 x 480", "file format": "PNG", "camera": "not stated"}
    return Dataset(
        paths=names,
        names=names,
        digests=[f"{hash((len(split), row * 7919)) % 10**9}" for row in range(len(labels))],
        labels=np.asarray(labels),
        units=(np.arange(len(labels)) if units is None else units) + 10**6 * (split == "train"),
        attributes={name: columns[name] for name in declared},
        metadata=columns | {name: [value] * len(labels) for name, value in facts.items()},
    )


def examined(audit, train=None, looks=None, classes=CLASSES, **keys):
    keys = {"unit": None, "ignore": [], "fewest": 10, "thumbnail": lambda f: "x.jpg"} | keys
    sets = [audit, train] if train else [audit]
    everything = StandIns(sets, [name for images in sets for name in images.metadata], {})
    return examine(audit, train, looks, classes=classes, stand_ins=everything, **keys)


def vectors_of(labels, views=0, apart=6.0, seed=0):
    vectors = np.random.default_rng(seed).normal(size=(len(labels), 24))
    vectors[np.arange(len(labels)), labels] += apart
    vectors[:, -1] += 8 * np.asarray(views)
    vectors[:, -2] += 20
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def skewed(share, each=60):
    labels, usual = np.repeat([0, 1], each), np.tile(np.arange(each) < share * each, 2)
    return labels, usual ^ (labels == 1)


def views_examined(share, *, named, **keys):
    (labels, views), (trained, seen) = skewed(0.5, 100), skewed(share)
    audit, train = (
        images(split, y, **({"view": np.where(ap, "AP", "PA")} if named else {}))
        for split, y, ap in (("audit", labels, views), ("train", trained, seen))
    )
    vectors = vectors_of(np.append(labels, trained), np.append(views, seen))
    return examined(audit, train, Looks(train, vectors, np.zeros((len(vectors), 10))), **keys)


def test_a_skewed_column_is_named_once_and_as_a_pattern_without_it():
    (link,) = views_examined(0.9, named=True)[0].links
    assert (link.concept, link.class_) == ("view = AP", "normal")
    assert (*link.train, *link.audit) == pytest.approx((0.9, 0.1, 0.5, 0.5))
    assert link.difference.low < 0.8 < link.difference.high

    for keys in ({"named": False}, {"named": True, "ignore": ["view"]}):
        quality, annex = views_examined(0.9, **keys)
        assert quality.links[0].concept == "unnamed pattern A"
        assert quality.links[0].train == pytest.approx((0.9, 0.1), abs=0.03)
        assert [len(side) for side in annex.patterns["unnamed pattern A"]] == [3, 3]


def test_even_data_has_nothing_listed():
    quality, annex = views_examined(0.5, named=True)
    assert quality.links == quality.differences == quality.not_assessed == []
    assert annex.wrong_labels == []
    assert len(annex.odd_images) < 0.02 * 320


def test_the_sets_differ_in_a_column_and_in_their_classes():
    audit = images("audit", [0, 1] * 50, site=["north"] * 100)
    train = images("train", [0, 0, 0, 0, 1] * 40, site=["south"] * 200)
    found = {d.concept: (d.train, d.audit) for d in examined(audit, train)[0].differences}
    assert found == {"class = ill": (0.2, 0.5), "site = north": (0, 1)}


def test_a_skew_that_rests_on_few_units_is_no_link():
    labels, views = skewed(0.7, 200)
    audit = images("audit", labels, view=views)
    assert examined(audit, images("train", labels, view=views))[0].links
    train = images("train", labels, units=np.arange(400) // 20, view=views)
    assert not examined(audit, train)[0].links


def test_counts_and_what_is_never_quoted():
    wards = ["east"] * 25 + ["west"] * 15 + ["Dr Rare's"] * 12 + ["east"] * 8
    units = np.r_[np.arange(40), [40] * 12, 41 + np.arange(8)]
    audit = images("audit", [0] * 35 + [1] * 25, ["ward"], units, ward=wards)
    train = images("train", [0, 1, 0, 0], patient_name=["Jo Doe"] * 4)
    quality, annex = examined(audit, replace(train, digests=["a", "a", "b", "b"]))
    assert quality.audit.classes["ill"].model_dump() == {"images": 25, "units": 14}
    assert quality.audit.columns["ward"].values == {"east": 33, "west": 15}
    assert quality.audit.thin == {"ill": ["ward = east", "ward = west"]}
    assert (quality.audit.rare_groups, quality.train.repeats, quality.train.conflicts) == (1, 2, 2)
    assert [one.name for one in annex.training_conflicts] == ["train-0.png", "train-1.png"]
    assert not any(word in quality.model_dump_json() for word in ("Rare", "Doe", ".png"))
    assert quality.wrong_labels is None
    assert "does not give “ward”" in quality.not_assessed[0]
    assert "did not look for" in quality.not_assessed[1]


@pytest.mark.parametrize("block", [512, 16])
def test_held_out_scores_equal_a_fit_without_the_unit(monkeypatch, block):
    monkeypatch.setattr(suggestions, "_BLOCK", block)
    rng = np.random.default_rng(0)
    labels, units, weights = rng.integers(3, size=60), rng.integers(25, size=60), rng.random(60) + 1
    vectors = vectors_of(labels)
    design = vectors - vectors.mean(axis=0)
    design = np.c_[design / np.linalg.norm(design, axis=1, keepdims=True), np.ones(60)]
    scores = np.full((60, 3), np.nan)
    for rows, part in suggestions._held_out_scores(vectors, labels, units, weights):
        scores[rows] = part
    for own in (units == unit for unit in set(units)):
        ridge = Ridge(3, fit_intercept=False)
        ridge.fit(design[~own], np.eye(3)[labels[~own]], weights[~own])
        assert scores[own] == pytest.approx(ridge.predict(design[own]), abs=1e-4)


def test_flipped_labels_and_a_stray_are_found_in_any_row_order():
    truth = np.repeat([0, 1, 2], [150, 30, 5])
    labels, vectors = truth.copy(), vectors_of(truth)
    labels[[3, 160]], vectors[7] = (1, 0), np.eye(24)[0]
    audit = images("audit", labels)
    for rows in (np.arange(185), np.arange(185)[::-1]):
        looks = Looks(audit.take([]), vectors[rows], np.empty(0))
        quality, annex = examined(audit.take(rows.tolist()), None, looks, [*CLASSES, "rare"])
        found = {one.name: one.suggested for one in annex.wrong_labels}
        assert found == {"audit-3.png": "normal", "audit-160.png": "ill"}
        assert annex.odd_images[0].name == "audit-7.png"
        assert quality.wrong_labels.suggested["audit"] == {"normal": 1, "ill": 1}
        assert (quality.wrong_labels.not_judged, quality.wrong_labels.unclear) == (["rare"], [])


def test_a_scorer_that_sees_nothing_says_so_and_blames_no_rare_class():
    labels = np.repeat([0, 1], [400, 30])
    audit = images("audit", labels)
    looks = Looks(audit.take([]), vectors_of(labels, apart=0), np.empty(0))
    quality, annex = examined(audit, None, looks)
    assert annex.wrong_labels == []
    assert "ill" in quality.wrong_labels.unclear


@pytest.mark.parametrize(("classes", "scored"), [(2, 120), (6, 180), (40, 180)])
def test_the_sample_is_part_of_the_searchs(classes, scored):
    audit, train = (images(split, np.arange(4000) % classes) for split in ("audit", "train"))
    sample = sample_of(audit, train, 3)
    assert len(sample) == scored
    assert set(sample.names) <= set(training_sample(train, list(range(classes))[:6], 3).names)


def test_the_section_stays_short_with_a_thousand_classes():
    labels = np.arange(12_000) % 1000
    audit = images("audit", labels, ["site"], site=np.arange(12_000) % 7)
    train = images("train", labels, ["site"], site=labels % 20)
    quality, _ = examined(audit, train, classes=[f"<b>{n}" for n in range(1000)])
    page = make_environment(None).get_template("sections/analyses/data_quality.html")
    record = make_record().model_copy(update={"data_quality": quality})
    page = page.render(record=record, annex=None, edition=PDF)
    assert len(quality.audit.thin) == 1000
    assert len(words_of(page).split()) < 750
    assert "“<b>" not in page
