"""The search's findings, on made-up images whose truth is known."""

import numpy as np
import pytest

from auditor.analyses.shortcuts.naming import ANY_MARK
from auditor.record.digests import digest_bytes
from tests.analyses.made_up_search import LABELS, N, search, sound_model, word


def follows(thing, rng, strength=2.5):
    return sound_model(rng) + strength * (thing - 0.5)


def world(seed, share=0.5):
    rng = np.random.default_rng(seed)
    return rng, rng.random(N) < share


def test_one_cause_gives_one_finding_without_its_synonym_neighbour_or_mirror():
    rng, woman = world(1)
    features = {
        "woman": word(woman, rng),
        "lady": 0.7 * word(woman, rng),
        "man": 0.7 * word(~woman, rng),
        "velvet": 0.4 * word(woman, rng, noise=0.05) - 1,  # the best correlate, but never shown
    }
    (found,) = search(features, follows(woman, rng)).found
    finding = found.finding
    assert (finding.concept, finding.class_, finding.status) == ("woman", "class 1", "confirmed")
    assert (found.split.shown == woman).all()


def test_two_causes_are_both_found():
    rng, first = world(2)
    second = rng.random(N) < 0.5
    leaning = follows(first, rng, 3) - 1.5 * (second - 0.5)
    found = search({"logo": word(first, rng), "lake": word(second, rng)}, leaning)
    assert {name: (f.status, f.class_) for name, f in found.named.items()} == {
        "logo": ("confirmed", "class 1"),
        "lake": ("confirmed", "class 0"),
    }


def test_a_rare_concept_is_found_at_its_full_size():
    rng, logo = world(3, 0.05)
    found = search({"logo": word(logo, rng)}, sound_model(rng) + 6 * logo)
    assert found.named["logo"].effect.value > 0.8


def test_a_rare_faint_concept_is_seldom_diluted_away():
    """On 6% of the images, with a true effect of about 60 points."""
    blocked = 0
    for seed in range(20):
        rng, rare = world(seed, 0.06)
        features = {"logo": 1.2 + 2.3 * rare + rng.normal(0, 0.7, N)}
        found = search(features, 2 * sound_model(rng) + 4 * rare)
        blocked += any(finding.effect.high > 0.2 for finding in found.findings)
    assert blocked >= 18


def test_a_large_effect_on_a_handful_is_neither_confirmed_nor_dropped():
    rng, logo = np.random.default_rng(4), np.arange(N) < 8
    (finding,) = search({"logo": word(logo, rng, 0.2)}, sound_model(rng) + 8 * logo).findings
    assert (finding.status, finding.effect.value > 0.8) == ("inconclusive", True)
    assert "handful" in finding.sentence


def test_what_has_no_word_is_found_at_its_true_size_and_left_unnamed():
    rng, hidden = world(4)
    features = {f"_{i}": word(hidden, rng, noise=3) / 5 for i in range(30)}
    leaning = follows(hidden, rng, 4)
    (found,) = search(features, leaning).found
    said = leaning > 0
    true = max(
        said[own & hidden].mean() - said[own & ~hidden].mean() for own in (LABELS == 0, LABELS == 1)
    )
    assert found.finding.concept.startswith("unnamed pattern")
    assert found.finding.status == "confirmed"
    assert found.finding.effect.value == pytest.approx(true, abs=0.05)


def test_a_failed_check_removes_the_name_and_never_the_finding():
    rng, wafer = world(5)
    features, leaning = {"price tag": word(wafer, rng)}, follows(wafer, rng)
    (named,) = search(features, leaning).findings
    (unnamed,) = search(features, leaning, unseen=["price tag"], expected=["price tag"]).findings
    assert (named.concept, named.named_by, named.guesses) == ("price tag", "word", [])
    assert (unnamed.named_by, unnamed.expected) == (None, False)
    assert "price tag" not in " ".join([*unnamed.words, unnamed.sentence])
    assert unnamed.effect.value == pytest.approx(named.effect.value)


def test_unrelated_words_that_fit_alike_name_nothing_or_only_a_mark():
    rng, ink = world(6, 0.4)
    features = {"arrow": word(ink, rng), "stamp": word(ink, rng), ANY_MARK: np.zeros(N)}
    (finding,) = search(features, follows(ink, rng)).findings
    assert (finding.named_by, sorted(finding.guesses)) == (None, ["arrow", "stamp"])
    kinds = dict.fromkeys(features, "marks")
    assert [*search(features, follows(ink, rng), kinds=kinds).named] == [ANY_MARK]


def test_metadata_is_the_first_name_and_gives_the_exact_sides():
    rng, view = world(7)
    features = {"shoulder": word(view, rng, noise=0.7)}
    (found,) = search(features, follows(view, rng), values={"view = AP": view}).found
    assert (found.finding.words, found.finding.named_by) == (["view = AP", "shoulder"], "metadata")
    assert (found.split.shown == view).all()


@pytest.mark.parametrize("step", [0.5, 3])
def test_a_measure_that_sorted_the_images_says_what_it_measured_and_no_cause(step):
    rng, wafer = world(8)
    measures = {"compression": step * wafer + rng.normal(0, 0.1, N)}
    (finding,) = search({}, follows(wafer, rng), measures=measures).findings
    assert (finding.concept, finding.named_by) == ("blockier", "measure")
    assert "when the image is blockier, and" in finding.sentence


def test_a_matter_of_degree_is_named_by_its_measure():
    rng = np.random.default_rng(8)
    light = rng.normal(-0.5, 0.3, N)
    (finding,) = search({}, sound_model(rng) - 4 * light, measures={"brightness": light}).findings
    assert (finding.concept, finding.class_, finding.halves) == ("darker", "class 1", True)


def test_a_measure_names_what_else_sorted_the_images_only_by_a_step_that_can_be_seen():
    rng, view = world(8)
    features, leaning = {"_view": word(view, rng, 0.2)}, follows(view, rng)
    for step, named_by in ((0.4, None), (1, "measure")):
        measures = {"contrast": step * (view + rng.normal(0, 0.3, N))}
        (finding,) = search(features, leaning, measures=measures).findings
        assert finding.named_by == named_by


def test_a_faint_mark_names_a_cluster_and_never_a_half():
    rng, marked = world(8)
    for thing, named_by in ((marked, "word"), (rng.normal(0.5, 0.6, N), None)):
        features = {"watermark": word(thing, rng) / 3 - 0.2, "_mark": word(thing, rng)}
        found = search(features, follows(thing, rng), kinds={"watermark": "marks"})
        assert found.findings[0].named_by == named_by


def test_a_mark_names_its_images_before_a_measure_names_those_without_it():
    """Red letters on grey scans. Only the other scans are far from an ordinary photo."""
    rng, marked = world(8)
    features = {"watermark": word(marked, rng) / 3 - 0.2}
    measures = {"colourfulness": 5.0 * marked - 5 + rng.normal(0, 0.1, N)}
    found = search(features, follows(marked, rng), kinds={"watermark": "marks"}, measures=measures)
    assert (found.findings[0].concept, found.findings[0].class_) == ("watermark", "class 1")


def test_a_forbidden_concept_is_never_cleared_on_a_faint_name():
    rng, dim = world(8)
    leaning, noise = follows(dim, rng), rng.normal(0, 0.1, N)
    faint, plain = (
        search({}, leaning, measures={"brightness": noise - step * dim}).forbidden("darkness")
        for step in (0.5, 3)
    )
    assert faint.not_assessed
    assert plain.effect.low > 0.2


def test_a_forbidden_concept_does_not_pass_beside_a_finding_that_it_faintly_names():
    rng, marked = world(8)
    stamped = rng.random(N) < 0.1
    features = {"watermark": 5.0 * stamped + 1.2 * marked + rng.normal(0, 0.15, N) - 0.3}
    features |= {"_mark": word(marked, rng)}
    found = search(features, follows(marked, rng), kinds={"watermark": "marks"})
    assert found.findings[0].concept == "watermark"
    assert found.forbidden("watermark").effect.low > 0.2


def test_a_faint_name_does_not_make_something_else_expected():
    rng, view = world(8)
    features = {"_view": word(view, rng, 0.2), "brighter": np.zeros(N), "darker": np.zeros(N)}
    measures = {"brightness": view + rng.normal(0, 0.3, N)}
    found = search(features, follows(view, rng), measures=measures, expected=["brighter", "darker"])
    (finding,) = found.findings
    assert (finding.named_by, finding.pattern.source) == ("measure", "patterns")
    assert not finding.expected


@pytest.mark.parametrize("listed", ["darkness", "darker"])
def test_expected_knows_a_measure_by_either_name(listed):
    rng, dark = world(8)
    measures = {"brightness": rng.normal(0, 0.1, N) - 3 * dark}
    given = {listed: np.zeros(N)}, follows(dark, rng)
    (finding,) = search(*given, measures=measures, expected=[listed]).findings
    assert (finding.concept, finding.expected) == ("darker", True)


@pytest.mark.parametrize("is_tie", [False, True])
def test_a_finding_stored_as_darkness_keeps_its_id(is_tie):
    rng, dark = world(8)
    dark = LABELS == 1 if is_tie else dark
    given = {"_lamp": word(dark, rng, 2)}, follows(dark, rng)
    measures = {"brightness": rng.normal(0, 0.1, N) - 3 * dark}
    (finding,) = search(*given, measures=measures).findings
    assert (finding.concept, bool(finding.tie)) == ("darker", is_tie)
    assert finding.id == f"F-{digest_bytes(b'class 1' + bytes(1) + b'darkness')[:8]}"
    stored = finding.model_copy(update={"id": "F-1", "concept": "darkness", "words": ["darkness"]})
    assert search(*given, measures=measures, earlier=[stored]).findings[0].id == "F-1"


def test_a_word_of_medical_imaging_names_nothing_on_photos():
    rng, wires = world(9)
    given = {"sternal wires": word(wires, rng)}, follows(wires, rng)
    kinds = {"sternal wires": "medical imaging"}
    assert [*search(*given, kinds=kinds, field="medical").named] == ["sternal wires"]
    assert search(*given, kinds=kinds).findings[0].named_by is None


def test_a_sound_model_that_follows_nothing_has_no_finding():
    rng, tree = world(5)
    assert search({"tree": word(tree, rng)}, sound_model(rng)).findings == []


def test_neither_expected_nor_the_tolerance_changes_the_list():
    rng, first = world(10)
    second = rng.random(N) < 0.5
    given = (
        {"logo": word(first, rng), "lake": word(second, rng)},
        follows(first, rng) + 0.7 * second,
    )
    ids = {finding.id for finding in search(*given).findings}
    assert len(ids) == 2
    for options in ({"tolerance": 0.06}, {"tolerance": 0.9}, {"expected": ["logo"]}):
        assert {finding.id for finding in search(*given, **options).findings} == ids


@pytest.mark.parametrize("scorer_errors", [0.0, 0.04])
def test_a_concept_tied_to_a_class_is_never_cleared_however_many_images(scorer_errors):
    rng, labels = np.random.default_rng(7), np.repeat([0, 1], 1500)
    seen = (labels == 1) ^ (rng.random(len(labels)) < scorer_errors)
    found = search({"logo": word(seen, rng)}, sound_model(rng, labels), labels=labels)
    assert (found.named["logo"].status, found.named["logo"].effect.value) == ("inconclusive", None)
    assert found.forbidden("logo").effect.high == 1


def test_a_tie_with_no_word_stays_open_unless_the_classes_own_words_explain_it():
    rng = np.random.default_rng(8)
    (finding,) = search({"_view": word(LABELS, rng)}, sound_model(rng)).findings
    assert (finding.named_by, finding.status, bool(finding.tie)) == (None, "inconclusive", True)
    features = {"grass": word(1 - LABELS, rng), "gravel": word(LABELS, rng)}
    own_words = {0: "grass", 1: "gravel"}
    found = search(features, 9 * (LABELS - 0.5) + rng.normal(size=N), own_words=own_words)
    assert found.findings == []


def test_a_column_with_one_value_a_class_is_a_tie():
    rng = np.random.default_rng(9)
    found = search({}, sound_model(rng), values={"site = north": LABELS == 1})
    assert found.named["site = north"].status == "inconclusive"
    assert "every class from the same sources" in found.named["site = north"].collect


def test_a_concept_that_no_other_class_shows_stays_open():
    rng = np.random.default_rng(8)
    logo = (LABELS == 1) & (rng.random(N) < 0.5)
    found = search({"logo": word(logo, rng)}, 3 * sound_model(rng) + 5 * (LABELS - 0.5) + 6 * logo)
    assert (found.named["logo"].status, found.named["logo"].effect.high) == ("inconclusive", 1.0)


@pytest.mark.parametrize("level", [3, 1.8])
def test_a_concept_tied_to_two_of_four_classes_is_found_for_both(level):
    rng, labels = np.random.default_rng(11), np.repeat(np.arange(4), 200)
    scores = 6 * np.eye(4)[labels] + rng.normal(size=(800, 4))
    found = search({"man": level * (labels < 2) + rng.normal(0, 0.4, 800)}, scores, labels=labels)
    tied = {f.class_ for f in found.findings if "man" in (f.concept, *f.guesses)}
    assert tied == {"class 0", "class 1"}
    assert {finding.status for finding in found.findings} == {"inconclusive"}


def test_an_expected_finding_hides_no_other_cause():
    rng, scrubs = world(9)
    woman = scrubs ^ (rng.random(N) < 0.2)
    leaning = follows(scrubs, rng) + 2 * (woman - 0.5)
    features = {"scrubs": word(scrubs, rng), "woman": word(woman, rng)}
    finding = search(features, leaning, expected=["scrubs"]).named["woman"]
    assert (finding.status, finding.expected) == ("confirmed", False)


@pytest.mark.parametrize("seed", range(3))
def test_an_expected_word_does_not_stand_in_for_its_near_twin(seed):
    rng, woman = world(seed)
    scrubs = woman ^ (rng.random(N) < 0.08)
    features = {"woman": word(woman, rng, 0.9), "scrubs": word(scrubs, rng, 0.3)}
    found = search(features, follows(woman, rng, 2), expected=["scrubs"])
    assert any(f.status == "confirmed" and not f.expected for f in found.findings)


def test_decisions_that_flip_against_the_main_trend_are_found():
    rng, haze = world(12)
    leaning = np.where(LABELS == 1, 9 - 4 * haze, -2 + 1.8 * haze) + rng.normal(size=N)
    finding = search({"haze": word(haze, rng)}, leaning).named["haze"]
    assert (finding.class_, finding.status) == ("class 1", "confirmed")


def test_a_small_sure_effect_does_not_hide_a_larger_one_in_a_rare_class():
    rng, labels = np.random.default_rng(13), np.repeat([0, 1, 2], [2000, 2000, 200])
    woman = rng.random(len(labels)) < 0.5
    own = np.select([labels == 0, labels == 2], [1.8 + 0.8 * woman, 0.2 + 1.1 * woman], 6)
    scores = np.eye(3)[labels] * own[:, None] + rng.normal(0, 0.8, (len(labels), 3))
    finding = search({"woman": word(woman, rng)}, scores, labels=labels).named["woman"]
    assert finding.effect.high > 0.2
    assert "class 2" in (finding.class_, *finding.other_classes)


def test_one_duplicate_picture_does_not_hide_a_rare_concept():
    rng = np.random.default_rng(14)
    logo, units = np.isin(np.arange(N), range(5, 17)), np.arange(N).clip(1)
    found = search({"logo": word(logo, rng, 0.3)}, sound_model(rng) + 8 * logo, units=units)
    assert found.named["logo"].effect.low > 0.2


def test_a_caption_word_is_not_tested_on_the_images_that_suggested_it():
    rng = np.random.default_rng(10)
    leaning = sound_model(rng)
    worst = np.isin(np.arange(N), np.argsort(-leaning[: N // 2])[:30])
    features = {"said": word(worst, rng) / 30} | {f"_{i}": rng.normal(size=N) for i in range(30)}
    assert [f.sources for f in search(features, leaning).findings] == [["captions"]]
    assert search(features, leaning, captioned=worst).findings == []


def test_a_forbidden_concept_and_its_finding_agree():
    rng, corners = world(15)
    found = search(
        {"corners": word(corners, rng), "giraffe": rng.normal(size=N) / 3}, follows(corners, rng)
    )
    assert found.forbidden("corners").effect.value == found.named["corners"].effect.value
    assert found.forbidden("giraffe").not_assessed


def test_a_pattern_keeps_its_id_with_new_weights_and_more_images_but_not_for_another_class():
    rng, hidden = world(16, 0.4)
    features = {f"_{i}": word(hidden, rng, noise=2) / 5 for i in range(20)}
    fewer = np.arange(N) % 3 > 0
    first = {name: values[fewer] for name, values in features.items()}
    earlier = search(first, follows(hidden, rng)[fewer], labels=LABELS[fewer]).findings[:1]
    ids = [finding.id for finding in earlier]
    assert [f.id for f in search(features, follows(hidden, rng), earlier=earlier).findings] == ids
    (opposite,) = search(features, follows(~hidden, rng), earlier=earlier).findings
    assert opposite.id not in ids


def test_another_pattern_never_takes_a_reviewed_ones_id():
    rng, old = world(17, 0.4)
    new = rng.random(N) < 0.4
    features = {"_old": word(old, rng), "_new": word(new, rng)}
    earlier = search(features, follows(old, rng)).findings[0]
    (finding,) = search(features, follows(new, rng), earlier=[earlier]).findings
    assert finding.id != earlier.id


def test_a_reviewed_tie_is_new_again_once_something_else_is_tied_too():
    rng = np.random.default_rng(18)
    features = {"_view": word(LABELS, rng), "_logo": rng.normal(0, 0.4, N)}
    (earlier,) = search(features, sound_model(rng)).findings
    assert search(features, sound_model(rng), earlier=[earlier]).findings[0].id == earlier.id
    features["_logo"] = word(LABELS, rng)
    assert search(features, sound_model(rng), earlier=[earlier]).findings[0].id != earlier.id
