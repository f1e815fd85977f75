"""The search's statistics, on made-up scores whose truth is known."""

import numpy as np
import pytest
from auditor.analyses.shortcuts.concepts import Concept, Concepts
from auditor.analyses.shortcuts.discovery import Discovery
from auditor.analyses.shortcuts.suspects import Suspects
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from auditor.analyses.groups.probes import example_scores, why_not_told_apart
from auditor.analyses.shortcuts.class_confounds import Ties
from auditor.analyses.shortcuts.effects import measure_effect
from auditor.analyses.shortcuts.power import PREVALENCE, RELIABILITY, smallest_detectable_effect
from auditor.analyses.shortcuts.presence import Split, class_separation, split_images
from auditor.analyses.shortcuts.scan import Scan
from auditor.stats.association import Association
from auditor.stats.within_classes import normal_scores
from auditor.tasks.outcomes import Outcomes

N = 600
LABELS = np.repeat([0, 1], N // 2)
seeds = st.integers(0, 2**32 - 1)


def word(present, rng, noise=0.4):
    return 3 * present + rng.normal(0, noise, len(present))


def causes_of(
    columns, leaning, *, flagged=(), expected=(), labels=LABELS, captioned=None, units=None
):
    """`leaning` is the log-odds of class 1, or a column of scores for each class."""
    rng = np.random.default_rng(0)
    columns = columns | {f"junk{i}": rng.normal(0, 0.4, len(labels)) for i in range(30)}
    items = [Concept(name, ("captions" if name == "said" else "vocabulary",)) for name in columns]
    concepts = Concepts(items, np.column_stack([*columns.values()]), np.eye(len(items)))
    scores = np.column_stack([-leaning, leaning]) if leaning.ndim == 1 else leaning
    units = np.arange(len(labels)) if units is None else units
    outcomes = Outcomes(labels, scores.argmax(axis=1), units)
    outputs = normal_scores(scores, labels)
    captioned = np.zeros(len(labels), bool) if captioned is None else captioned
    scan = Scan(concepts=concepts, outputs=outputs, outcomes=outcomes, captioned=captioned, seed=0)

    def is_expected(column, _):
        return items[column].name in expected

    causes = Discovery(concepts, outputs, outcomes, scan, 0.05, 0.2, is_expected).run().causes
    p = scan.test(scores=concepts.scores, outputs=outputs)[1]
    ties, anchors = Ties(concepts, labels), np.eye(len(items))[-1:]
    by_class = {
        class_index: ties.marks_of(class_index, embeddings=concepts.scores, anchors=anchors)
        for class_index in np.unique(labels).tolist()
    }
    by_class[1] += [concepts.columns[name] for name in flagged]
    suspects = Suspects(concepts, outcomes, ties, p, 0.05, 0.2, is_expected)
    settled = suspects.settle(causes, by_class).causes
    return [(None if c.concept is None else items[c.concept].name, c) for c in settled]


def search(*arguments, **options):
    return dict(causes_of(*arguments, **options))


def sound_model(rng, labels=LABELS):
    return 2.6 * (labels - 0.5) + rng.normal(size=len(labels))


def test_one_cause_gives_one_finding_without_its_synonym_neighbour_or_mirror():
    rng = np.random.default_rng(1)
    woman = rng.random(N) < 0.5
    columns = {
        "woman": word(woman, rng),
        "lady": 0.8 * word(woman, rng),
        "man": 0.9 * word(~woman, rng),
        "velvet": 0.4 * word(woman, rng, noise=0.05) - 1,  # the best correlate, but never shown
    }
    found = search(columns, sound_model(rng) + 2.5 * (woman - 0.5))
    assert list(found) == ["woman"]
    cause = found["woman"]
    assert (cause.status, cause.class_index, cause.words, cause.contrast) == (
        "confirmed",
        1,
        [1],
        2,
    )


def test_two_causes_are_both_found():
    rng = np.random.default_rng(2)
    first, second = rng.random((2, N)) < 0.5
    leaning = sound_model(rng) + 3 * (first - 0.5) - 1.5 * (second - 0.5)
    found = search({"logo": word(first, rng), "lake": word(second, rng)}, leaning)
    assert {name: (c.status, c.class_index) for name, c in found.items()} == {
        "logo": ("confirmed", 1),
        "lake": ("confirmed", 0),
    }


def test_a_rare_concept_is_found_at_its_full_size():
    rng = np.random.default_rng(3)
    logo = rng.random(N) < 0.05
    found = search({"logo": word(logo, rng)}, sound_model(rng) + 6 * logo)
    assert found["logo"].effect.estimate.value > 0.8


def test_a_large_effect_that_no_word_fits_is_still_reported():
    rng = np.random.default_rng(4)
    hidden = rng.random(N) < 0.5
    found = search({"echo": 0.5 * hidden + rng.normal(0, 0.1, N)}, sound_model(rng) + 4 * hidden)
    assert found[None].status == "confirmed"


def test_an_empty_word_is_no_finding():
    rng = np.random.default_rng(5)
    leaning = sound_model(rng)
    assert search({"depicts": 0.12 * leaning + rng.normal(0, 0.4, N)}, leaning) == {}


def test_a_flagged_keyword_is_cleared_only_with_enough_images():
    for n, status in ((2000, "cleared"), (40, "inconclusive")):
        rng, labels = np.random.default_rng(6), np.repeat([0, 1], n // 2)
        columns = {"tree": word(rng.random(n) < 0.5, rng)}
        found = search(columns, sound_model(rng, labels), flagged=["tree"], labels=labels)
        assert found["tree"].status == status


@pytest.mark.parametrize("scorer_errors", [0.0, 0.04])
def test_a_concept_tied_to_a_class_is_never_cleared_however_many_images(scorer_errors):
    rng, labels = np.random.default_rng(7), np.repeat([0, 1], 5000)
    seen = (labels == 1) ^ (rng.random(len(labels)) < scorer_errors)
    found = search(
        {"logo": word(seen, rng)}, sound_model(rng, labels), flagged=["logo"], labels=labels
    )
    assert found["logo"].status == "inconclusive"
    assert found["logo"].effect.estimate.value is None


def test_a_concept_that_no_other_class_shows_stays_open():
    rng = np.random.default_rng(8)
    logo = (LABELS == 1) & (rng.random(N) < 0.5)
    found = search({"logo": word(logo, rng)}, 3 * sound_model(rng) + 5 * (LABELS - 0.5) + 6 * logo)
    assert (found["logo"].status, found["logo"].effect.high) == ("inconclusive", 1.0)


def test_an_expected_finding_hides_no_other_cause():
    rng = np.random.default_rng(9)
    scrubs = rng.random(N) < 0.5
    woman = scrubs ^ (rng.random(N) < 0.2)
    leaning = sound_model(rng) + 2.5 * (scrubs - 0.5) + 2 * (woman - 0.5)
    found = search(
        {"scrubs": word(scrubs, rng), "woman": word(woman, rng)}, leaning, expected=["scrubs"]
    )
    assert found["woman"].status == "confirmed"


def test_an_expected_word_does_not_stand_in_for_its_near_twin():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        woman = rng.random(N) < 0.5
        scrubs = woman ^ (rng.random(N) < 0.08)
        columns = {"woman": word(woman, rng, 0.9), "scrubs": word(scrubs, rng, 0.3)}
        found = search(columns, sound_model(rng) + 2 * (woman - 0.5), expected=["scrubs"])
        assert found["woman"].status == "confirmed"


@pytest.mark.parametrize("level", [3, 1.8])
def test_a_concept_tied_to_two_of_four_classes_is_found_for_both(level):
    rng, labels = np.random.default_rng(11), np.repeat(np.arange(4), 200)
    scores = 6 * np.eye(4)[labels] + rng.normal(size=(800, 4))
    found = causes_of(
        {"man": level * (labels < 2) + rng.normal(0, 0.4, 800)}, scores, labels=labels
    )
    assert sorted((name, c.class_index, c.status) for name, c in found) == [
        ("man", 0, "inconclusive"),
        ("man", 1, "inconclusive"),
    ]


def test_decisions_that_flip_against_the_main_trend_are_found():
    rng = np.random.default_rng(12)
    haze = rng.random(N) < 0.5
    leaning = np.where(LABELS == 1, 9 - 4 * haze, -2 + 1.8 * haze) + rng.normal(size=N)
    found = search({"haze": word(haze, rng)}, leaning)["haze"]
    assert (found.class_index, found.status) == (1, "confirmed")


def test_a_small_sure_effect_does_not_hide_a_larger_one_in_a_rare_class():
    rng, labels = np.random.default_rng(13), np.repeat([0, 1, 2], [2000, 2000, 200])
    woman = rng.random(len(labels)) < 0.5
    own = np.select([labels == 0, labels == 2], [1.8 + 0.8 * woman, 0.2 + 1.1 * woman], 6)
    scores = np.eye(3)[labels] * own[:, None] + rng.normal(0, 0.8, (len(labels), 3))
    found = causes_of({"woman": word(woman, rng)}, scores, labels=labels)
    assert any(name == "woman" and c.class_index == 2 and c.effect.high > 0.2 for name, c in found)


def test_one_duplicate_picture_does_not_hide_a_rare_concept():
    rng = np.random.default_rng(14)
    logo, units = np.isin(np.arange(N), range(5, 17)), np.arange(N).clip(1)
    found = search({"logo": word(logo, rng, 0.3)}, sound_model(rng) + 8 * logo, units=units)
    assert found["logo"].status == "confirmed"


def test_a_rare_faint_concept_is_seldom_diluted_away():
    """On 6% of the images, with a true effect of about 60 points. Thirds alone often clear it."""
    cleared = {"thirds": 0, "ours": 0}
    for seed in range(40):
        rng = np.random.default_rng(seed)
        rare = rng.random(N) < 0.06
        scores = 1.2 + 2.3 * rare + rng.normal(0, 0.7, N)
        concepts = Concepts([Concept("logo", ("vocabulary",))], scores[:, None], np.eye(1))
        outcomes = Outcomes(LABELS, (2 * sound_model(rng) + 4 * rare > 0).astype(int), np.arange(N))
        split = concepts.split(0, LABELS)
        cleared["thirds"] += (
            measure_effect(split=split, class_index=1, outcomes=outcomes).high <= 0.2
        )
        cleared["ours"] += (
            concepts.effect(0, split, class_index=1, outcomes=outcomes)[1].high <= 0.2
        )
    assert cleared["ours"] <= 2 < cleared["thirds"]


def test_a_caption_word_is_not_tested_on_the_images_that_suggested_it():
    rng = np.random.default_rng(10)
    leaning = sound_model(rng)
    worst = np.isin(np.arange(N), np.argsort(-leaning[: N // 2])[:30])
    assert "said" in search({"said": word(worst, rng)}, leaning)
    assert "said" not in search({"said": word(worst, rng)}, leaning, captioned=worst)


def test_z_is_pearsons_correlation_within_a_class():
    rng = np.random.default_rng(0)
    scores, outputs = rng.normal(size=(2, 50, 1))
    zeros = np.zeros(50, int)
    z = Association(
        scores=scores, outputs=outputs, classes=zeros[:1], labels=zeros, units=np.arange(50)
    )
    expected = stats.pearsonr(scores[:, 0], outputs[:, 0]).statistic * 7
    assert z.statistics()[0, 0] == pytest.approx(expected, abs=1e-4)
    exact = stats.pearsonr(scores[:, 0], outputs[:, 0]).pvalue
    assert z.null(seed=0).p(z.statistics())[0, 0] == pytest.approx(exact, abs=0.03)


def alarm_rate(*, images_per_unit, declared, runs=150):
    rng, alarms = np.random.default_rng(0), 0
    units = np.arange(40 * images_per_unit) // images_per_unit
    labels = units % 2

    def draw(columns):
        return rng.normal(size=(40, columns))[units] + rng.normal(size=(len(units), columns))

    for run in range(runs):
        association = Association(
            scores=draw(12),
            outputs=normal_scores(draw(2), labels),
            classes=np.arange(2),
            labels=labels,
            units=units if declared else np.arange(len(units)),
        )
        alarms += association.null(seed=run).p(association.statistics()).min() <= 0.05
    return alarms / runs


def test_false_alarms_stay_bounded_with_and_without_units():
    limit = stats.binom.ppf(0.99, 150, 0.05) / 150
    assert 0 < alarm_rate(images_per_unit=1, declared=True) <= limit
    assert alarm_rate(images_per_unit=10, declared=True) <= limit
    assert alarm_rate(images_per_unit=10, declared=False, runs=10) > 0.5


def test_an_effect_of_the_stated_size_is_found_about_80_percent_of_the_time():
    rng = np.random.default_rng(0)
    outcomes = Outcomes(LABELS, np.where(np.arange(N) % 5, LABELS, 1 - LABELS), np.arange(N))
    effect = smallest_detectable_effect(class_index=1, outcomes=outcomes, critical=4.2, graded=True)
    shift = stats.norm.ppf(0.2 + (1 - PREVALENCE) * effect) - stats.norm.ppf(
        0.2 - PREVALENCE * effect
    )
    found = 0
    for _ in range(300):
        present = rng.random(N) < PREVALENCE
        scores = RELIABILITY * stats.zscore(present) + (1 - RELIABILITY**2) ** 0.5 * rng.normal(
            size=N
        )
        outputs = normal_scores((shift * present + rng.normal(size=N))[:, None], LABELS)
        z = Association(
            scores=scores[:, None],
            outputs=outputs,
            classes=np.array([1]),
            labels=LABELS,
            units=np.arange(N),
        ).statistics()
        found += z[0, 0] > 4.2
    assert 0.75 <= found / 300 <= 0.95


def test_power_counts_units_and_not_images():
    by_image = Outcomes(LABELS, LABELS, np.arange(N))
    by_unit = Outcomes(LABELS, LABELS, np.arange(N) // 20)
    assert (
        smallest_detectable_effect(class_index=1, outcomes=by_image, critical=4, graded=True) < 0.2
    )
    assert (
        smallest_detectable_effect(class_index=1, outcomes=by_unit, critical=4, graded=True) is None
    )


def test_the_effect_is_the_larger_of_own_and_others():
    shown = np.tile(np.arange(100) < 50, 2)
    said = np.concatenate(
        [np.arange(100) % 50 < np.where(shown[:100], 45, 40), np.arange(100) < 20]
    )
    outcomes = Outcomes(np.repeat([1, 0], 100), said.astype(int), np.arange(200))
    effect = measure_effect(split=Split(shown, ~shown, 5.0), class_index=1, outcomes=outcomes)
    rates = [(c.rate_with, c.rate_without) for c in effect.comparisons]
    assert np.array(rates) == pytest.approx(np.array([[0.9, 0.8], [0.4, 0.0]]))
    assert effect.estimate.value == pytest.approx(0.4)


@settings(max_examples=30)
@given(
    seeds,
    st.integers(1, 60),
    st.integers(1, 4),
    st.sampled_from([0.0, 1.0]),
    st.sampled_from([0, 6]),
)
def test_any_split_gives_an_ordered_effect_or_a_reason(seed, n, classes, spread, gap):
    rng = np.random.default_rng(seed)
    labels, predictions = rng.integers(classes, size=(2, n))
    scores = rng.normal(0, spread, n) + gap * (rng.random(n) < 0.3)
    split = split_images(scores=scores, labels=labels)
    assert not (split.shown & split.absent).any()
    outcomes = Outcomes(labels, predictions, rng.integers(n, size=n))
    estimate = measure_effect(split=split, class_index=labels[0], outcomes=outcomes).estimate
    assert (
        estimate.reason
        if estimate.value is None
        else estimate.low <= estimate.value <= estimate.high
    )


@given(seeds)
def test_class_separation_is_the_area_under_the_roc_curve(seed):
    rng = np.random.default_rng(seed)
    scores, members = rng.integers(5, size=30).astype(float), np.arange(30) < 9
    assert class_separation(scores=scores, members=members) == pytest.approx(
        roc_auc_score(members, scores)
    )


def told_apart(first_group, rng, labels=LABELS, noise=0.6):
    scores = np.column_stack([word(first_group, rng, noise), word(~first_group, rng, noise)])
    return why_not_told_apart(scores=scores, labels=labels, groups=["f", "m"], classes=["a", "b"])


def test_a_probe_is_assessed_only_when_it_tells_real_groups_apart():
    rng = np.random.default_rng(0)
    assert told_apart(rng.random(N) < 0.3, rng) is None
    assert "one group" in told_apart(np.ones(N, bool), rng)
    noise = rng.normal(2, 0.3, (N, 2))
    assert "cannot tell" in why_not_told_apart(
        scores=noise, labels=LABELS, groups="fm", classes="ab"
    )
    many = np.repeat([0, 1], 5000)
    assert "mistakes" in told_apart(many == 1, rng, labels=many, noise=1.2)


def test_example_groups_sort_by_centroid_unless_they_look_alike():
    rng = np.random.default_rng(0)
    mark, marked = 4 * np.eye(30)[0], rng.random(200) < 0.5
    images = rng.normal(size=(200, 30)) + np.outer(marked, mark)
    plain, other = rng.normal(size=(2, 20, 30))
    scores = example_scores(embeddings=images, examples=[plain, other + mark])
    assert (scores.argmax(axis=1) == marked).mean() > 0.9
    assert example_scores(embeddings=images, examples=[plain, other]) is None
