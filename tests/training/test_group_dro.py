import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge

from auditor.analyses.shortcuts.probe import Probe
from auditor.mitigation.groups import Labelling, is_sure, membership, worth_training
from auditor.mitigation.keyword_fit import keyword_fit
from auditor.training.last_layer import first_near_best, fit_last_layer, fit_worst_group
from auditor.training.objectives import GroupDRO
from benchmarks import mitigation, tasks
from benchmarks.samyna import b2t


def test_with_one_group_the_layer_is_scikit_learns_logistic_regression():
    rng = np.random.default_rng(0)
    labels = np.arange(150) % 3
    features = rng.normal(size=(150, 5)) + np.eye(3, 5)[labels] + 7
    layer = fit_worst_group(
        features=features, labels=labels, members=np.ones((150, 1), bool), classes=3, penalty=0.01
    )
    strength = 2 * 150 * 0.01 * features.var(axis=0).sum()
    reference = LogisticRegression(C=1 / strength, tol=1e-8, max_iter=2000).fit(features, labels)
    assert softmax(layer.logits(features), axis=1) == pytest.approx(
        reference.predict_proba(features), abs=2e-3
    )


def test_group_weights_follow_sagawas_update():
    members = np.eye(2, dtype=bool)[[0, 0, 0, 1]]
    objective = GroupDRO(np.zeros(4, int), members, step_size=0.5)
    logits = torch.tensor([[0.5, 0.5]] * 3 + [[0.125, 0.875]]).log()
    # Losses of log 2 and log 8: after two steps the weights stand as 2 to 8.
    objective(logits, np.arange(4))
    assert objective(logits, np.arange(4)) == pytest.approx(0.2 * np.log(2) + 0.8 * np.log(8))
    drawn = np.concatenate([objective.draw(np.random.default_rng(seed)) for seed in range(500)])
    assert (drawn == 3).mean() == pytest.approx(0.5, abs=0.04)


def test_a_stronger_penalty_wins_unless_it_is_clearly_worse():
    hits = np.arange(100) < np.array([[83], [85], [90]])
    assert first_near_best(hits=hits, weights=np.full(100, 0.01)) == 1


def test_the_probe_is_scikit_learns_ridge_regression_within_classes():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    has = rng.random(200) < np.where(labels, 0.8, 0.2)
    vectors = rng.normal(size=(200, 6)) + np.outer(has, [3, 0, 0, 0, 0, 0]) + 5 * labels[:, None]
    plain, targets = (
        each - np.array([each[labels == c].mean(axis=0) for c in (0, 1)])[labels]
        for each in (vectors, 1.0 * has)
    )
    reference = Ridge(4 * np.square(plain).sum() / 6, fit_intercept=False).fit(plain, targets)
    assert Probe(vectors, labels).direction(has, ~has) == pytest.approx(reference.coef_, abs=1e-5)


def test_the_probe_learns_neither_the_class_nor_noise():
    rng, labels = np.random.default_rng(0), np.arange(300) % 2
    probe = Probe(rng.normal(size=(300, 400)) + labels[:, None], labels)
    assert probe.direction(labels == 1, labels == 0) is None
    has = rng.random(300) < np.where(labels, 0.8, 0.2)
    assert probe.separation(has, ~has, np.arange(300)) == pytest.approx(0.5, abs=0.1)


def test_only_clear_images_go_against_the_bias_unless_the_group_is_needed():
    above, labels = np.array([*[0.1] * 6, -0.2, -1, -0.3, -0.4, np.nan]), np.zeros(11, int)
    assert above[~is_sure(above, labels, needed=[])].tolist() == [-0.2, -0.3, -0.4]
    assert above[~is_sure(above, labels, needed=[0])].tolist() == [-0.2]


def test_a_second_shortcut_counts_only_if_it_is_another_and_goes_with_the_class():
    rng, labels, notes = np.random.default_rng(0), np.arange(400) % 2, []
    first, second, even = (labels != (rng.random(400) < odd) for odd in (0.1, 0.2, 0.5))
    sides = {"cup": first, "no cup": ~first, "even": even, "hat": second, "asked for": even}
    labellings = [
        Labelling(n, np.where(has, "with", "without").tolist(), [], [], asked_for=n == "asked for")
        for n, has in sides.items()
    ]
    kept = worth_training(labellings, labels, notes)
    assert [each.name for each in kept] == ["cup", "hat", "asked for"]
    assert "same training images" in notes[0]
    assert "under half as much" in notes[1]


def test_a_later_finding_takes_no_weight_from_the_few_against_the_first():
    labels, rows = np.repeat([0, 1], 20), np.arange(40)
    first, second = (
        Labelling("", np.where(has, "with", "without").tolist(), [], [])
        for has in (rows < 4, (rows % 2 == 0) & (rows < 20))
    )
    assert membership([first], labels).sum(axis=0).tolist() == [4, 16, 20]
    assert membership([first, second], labels).sum(axis=0).tolist() == [4, 4, 8, 8, 20]


def test_too_few_conflicting_images_join_the_least_fitting_fifth():
    lead = np.array([*np.arange(-3, 17), *np.arange(-1, 19)])
    labels = np.repeat([0, 1], 20)
    # The first class's words score higher on every image, which must not matter.
    scores = np.eye(2)[labels] * (lead[:, None] + 0.5) + [30, 0]
    fit = keyword_fit(scores=scores, labels=labels, fewest=3)
    assert fit[:20] == ["conflicting"] * 3 + ["weak"] + ["aligned"] * 16
    assert fit[20:] == ["weak"] * 4 + ["aligned"] * 16


def test_b2t_scores_a_word_by_how_much_better_it_fits_the_mistakes():
    wrong, correct = np.array([[1.0, 0], [0.6, 0.8]]), np.array([[0, 1.0]])
    scores = b2t.clip_scores(words=np.eye(2), wrong=wrong, correct=correct)
    assert scores == pytest.approx([0.8, -0.6])


@pytest.mark.usefixtures("replayed")
def test_a_planted_cat_is_found_and_trained_away(tmp_path):
    def rows(split, count, shares):
        plain = tasks.texture_rows(tmp_path, split, count)
        return tasks.planted(
            plain, "cat", dict(zip(("grass", "gravel"), shares, strict=True)), tmp_path
        )

    train, audit = rows("train", 60, (0.95, 0.05)), rows("audit", 60, (0.5, 0.5))
    spec = mitigation.write_case(tmp_path / "case", train, audit, penalty=1.0)
    done = mitigation.run_route(spec, "findings-last")
    (gap, accuracy), (new_gap, new_accuracy) = (
        mitigation.true_figures(file, audit, "cat") for file in (spec, done.spec)
    )
    assert done.concepts[0].endswith(("cat", "kitten"))
    assert gap > 20
    assert new_gap < gap / 3
    assert new_accuracy >= accuracy
    assert done.is_better


def test_the_layer_is_made_blind_to_a_score_that_no_group_contradicts():
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    features = rng.normal(size=(400, 3)) + np.outer(labels, [10, 10, 0])

    def weight(unwanted):
        members, units = np.eye(2, dtype=bool)[labels], np.arange(400)
        given = {"features": features, "labels": labels, "members": members, "units": units}
        layer = fit_last_layer(**given, classes=2, seed=0, unwanted=unwanted)
        return (contrast := layer.weight[1] - layer.weight[0]) / np.linalg.norm(contrast)

    assert weight(None)[:2] == pytest.approx([0.71, 0.71], abs=0.05)
    assert weight(features[:, :1])[:2] == pytest.approx([0, 1], abs=0.1)
    # Without both it could only guess, so it keeps them.
    assert weight(features[:, :2])[:2] == pytest.approx([0.71, 0.71], abs=0.05)
