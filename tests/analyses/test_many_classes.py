"""The quick ways for many classes, against slow and plain ones."""

import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import log_softmax

from auditor.analyses.shared.exemplars import choose_focus
from auditor.analyses.shared.words import meanings, restates
from auditor.analyses.shortcuts.presence import Split, split_images
from auditor.instruments.vocabulary import built_in_terms
from auditor.models.interface import Outputs
from auditor.stats import association
from auditor.stats.association import Association
from auditor.stats.within_classes import normal_scores
from auditor.tasks.classifying import _columns
from auditor.tasks.outcomes import Readout
from auditor.tasks.scores import are_graded, decision_scores, leanings, log_odds
from tests.analyses.made_up_search import search

seeds = st.integers(0, 2**32 - 1)


@pytest.fixture(autouse=True)
def _as_if_large(monkeypatch):
    monkeypatch.setattr(association, "_MOST_WORK", 0)
    monkeypatch.setattr(association, "_ROWS_AT_ONCE", 100)


def hard_labels(logits):
    return np.log(np.eye(logits.shape[1])[logits.argmax(axis=1)].clip(1e-12))


@settings(max_examples=10)
@given(seeds, st.sampled_from([1, 30, 1000]))
def test_all_log_odds_at_once_are_each_ones_own(seed, spread):
    scores = log_softmax(np.random.default_rng(seed).normal(0, spread, (20, 15)), axis=1)
    expected = [
        log_odds(scores=scores.clip(-700), class_index=class_index) for class_index in (0, 3, 14)
    ]
    found = leanings(scores=scores, classes=np.array([0, 3, 14]))
    assert found == pytest.approx(np.transpose(expected), rel=1e-6, abs=1e-6)


def test_the_outputs_are_not_copied_without_a_threshold():
    table = np.zeros((3, 20), np.float32)
    assert Readout(classes=[], decision=None)._scores(table) is table


def test_hard_labels_of_many_classes_are_not_graded():
    logits = np.random.default_rng(0).normal(size=(1000, 300))
    assert are_graded(logits)
    assert not are_graded(hard_labels(logits))


def test_z_with_shared_units_is_the_sum_over_its_clustered_error():
    rng = np.random.default_rng(0)
    labels, units = rng.integers(14, size=400), rng.integers(150, size=400).clip(20)
    scores, outputs = rng.normal(size=(400, 3)), rng.normal(size=(400, 14))
    z = Association(
        scores=scores, outputs=outputs, classes=np.arange(14), labels=labels, units=units
    ).statistics()
    x, y = (t - np.array([t[labels == c].mean(axis=0) for c in labels]) for t in (scores, outputs))
    for concept, class_index in np.ndindex(z.shape):
        products = x[:, concept] * y[:, class_index]
        sums = [
            np.bincount(units, products * rows)
            for rows in (labels == class_index, labels != class_index, 1)
        ]
        expected = max((s.sum() / np.linalg.norm(s) for s in sums), key=abs)
        assert z[concept, class_index] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("shape", [np.asarray, hard_labels])
def test_false_alarms_stay_bounded_with_rare_concepts(shape):
    rng, labels, alarms, runs = np.random.default_rng(0), np.arange(1200) % 30, 0, 30
    for _ in range(runs):
        logits = shape(4 * np.eye(30)[labels] + rng.normal(size=(1200, 30)))
        tested = Association(
            scores=6 * (rng.random((1200, 40)) < 0.01) + rng.normal(0, 0.4, (1200, 40)),
            outputs=normal_scores(leanings(scores=logits, classes=np.arange(30)), labels),
            classes=np.arange(30),
            labels=labels,
            units=np.arange(1200),
        )
        alarms += tested.null(seed=0).p(tested.statistics()).min() <= 0.05
    assert alarms <= stats.binom.ppf(0.99, runs, 0.05)


def test_no_class_of_many_is_put_wholly_on_one_side():
    rng, labels = np.random.default_rng(0), np.arange(3000) % 300
    present = rng.random(3000) < 0.4
    split = split_images(
        scores=4 * (present - np.bincount(labels, present)[labels] / 10), labels=labels
    )
    assert (split.shown == present)[Split(present, ~present, 0).varies(labels)].all()


def planted(each):
    """A mark moves every class's output a little, and class 33 needs it."""
    rng, labels = np.random.default_rng(0), np.arange(40 * each) % 40
    mark = rng.random(len(labels)) < 0.4
    logits = 8 * np.eye(40)[labels] + rng.normal(size=(len(labels), 40))
    logits += np.outer(mark, np.resize([0.8, -0.8], 40))
    logits[:, 33] -= 6 * ~mark
    return mark, 3 * mark + rng.normal(0, 0.3, len(labels)), logits, labels


def told(found):
    return [(f.concept, f.class_, f.status) for f in found.findings]


def test_the_one_class_of_many_that_a_concept_decides_is_found():
    _, scores, logits, labels = planted(80)
    assert told(search({"logo": scores}, logits, labels=labels)) == [
        ("logo", "class 33", "confirmed")
    ]


def test_a_word_for_one_class_is_still_held_against_another():
    _, scores, logits, labels = planted(80)
    found = search({"lake": scores}, logits, labels=labels, restates={"lake": 5})
    assert told(found) == [("lake", "class 33", "confirmed")]


def test_a_large_effect_in_a_class_of_few_images_is_inconclusive():
    mark, scores, logits, labels = planted(12)
    logits -= np.outer(mark, np.resize([0.8, -0.8], 40))
    found = search({}, logits, labels=labels, measures={"borders": scores})
    assert ("border", "class 33", "inconclusive") in told(found)


def test_one_image_a_class_gives_no_finding():
    rng, labels = np.random.default_rng(0), np.arange(300)
    features = {name: rng.normal(0, 3, 300) for name in ("logo", "lake", "sky")}
    assert search(features, rng.normal(size=(300, 300)), labels=labels).findings == []


def test_focus_takes_what_is_asked_or_else_the_most_confused():
    mistakes = [(c, c + 1) for c in range(6, 18, 2)] * 2 + [(0, 3)]
    labels, predictions = np.transpose([(c, c) for c in range(20)] + mistakes)

    def focus(*wanted):
        return choose_focus(labels=labels, predictions=predictions, wanted=wanted)

    assert (focus().classes, focus().displaced) == ([*range(6, 18)], [])
    assert focus().passed_over == {0, 1, 2, 3, 4, 5, 18, 19}
    assert (focus(1, 6).classes, focus(1, 6).displaced) == ([1, 6], [*range(7, 18)])
    assert (focus(3).classes, focus(3).companion) == ([0, 3], 0)
    assert not focus(*range(20)).passed_over
    assert focus(25) == focus()  # The model never predicts it.


def test_the_quick_match_of_words_to_names_misses_none():
    class Unrelated:
        def embed(self, texts):
            seeds = (zlib.crc32(text.encode()) for text in texts)
            return np.array([np.random.default_rng(s).normal(0, 0.01, 4) for s in seeds])

    words = [term.word for term in built_in_terms()] + ["men", "mice", "climber", "t-shirts"]
    names = ["man", "mouse", "Climbing", "tabby, tabby cat", "bird on water", "T-shirt", "", "7"]
    expected = [[restates(word=word, name=name) for name in names] for word in words]
    assert meanings(words, names, Unrelated()).tolist() == expected
    assert np.sum(expected) > 8


@pytest.mark.parametrize("threshold", [0.001, 0.05, 0.4, 0.5, 0.9, 0.999])
def test_a_wide_table_in_single_precision_keeps_decisions_at_the_threshold(threshold):
    positive = threshold * np.repeat([1, 0.9999], 100)
    rest = np.random.default_rng(0).dirichlet(np.ones(299), 200) * (1 - positive[:, None])
    (table,) = _columns(Outputs(np.log(np.column_stack([positive, rest])), None))
    assert table.dtype == np.float32
    scores = decision_scores(log_probabilities=table, positive=0, threshold=threshold)
    assert (scores.argmax(axis=1) == 0).tolist() == [True] * 100 + [False] * 100
