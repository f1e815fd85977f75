import dataclasses
import datetime
import re
import shutil

import numpy as np
import pytest

from auditor.analyses.groups.grouping import Grouping
from auditor.analyses.groups.measures import measure_attributes
from auditor.analyses.performance.answered import Answered
from auditor.errors import InputError
from auditor.record.bundle import open_bundle
from auditor.record.decisions import ReviewDecision
from auditor.report import output_limits
from auditor.report.render import render_html
from auditor.report.signoff_block import Signer, SignOff
from auditor.report.summary import blind_spots
from auditor.spec.settings import GroupSettings
from tests import factories
from tests.bundles import CAPTION, make_bundle
from tests.factories import make_class_naming, make_finding, make_performance

SIGNED = datetime.datetime(2026, 11, 23, 10, tzinfo=datetime.UTC)
SIGNER = Signer("Example Reviewer", "compliance", "approve", SIGNED)


def decide(decision, **subject):
    return ReviewDecision(
        decision=decision, reason="Seen.", reviewer="Example Reviewer", time=SIGNED, **subject
    )


def measured(values, wrong=(), labels=None, order=None, **grouping):
    labels = np.arange(len(values)) % 2 if labels is None else np.array(labels)
    predictions = labels.copy()
    predictions[list(wrong)] ^= 1
    return measure_attributes(
        Answered(
            labels=labels,
            predictions=predictions,
            units=np.arange(len(values)),
            classes=list(factories.CLASSES),
        ),
        [Grouping("lighting", values, **grouping)],
        GroupSettings(four_fifths=True),
        order=order,
    )


def test_page_one_gives_the_verdict_its_reasons_and_the_next_step(bundle, read):
    page = read(bundle, "summary")
    for words in ("Verdict Undecided", "Draft: not signed", "over 20 points", "2 findings need"):
        assert words in page
    assert re.search("held for a person's decision.*Next:.*auditor review.*Points are", page)
    assert "To be decided What the model" in page
    assert "2,447 possible causes" in page
    assert "under 16 points" in page
    assert "not legal advice, a certificate or a conformity assessment" in page


def test_a_pass_claims_no_more_than_the_policy(tmp_path, read):
    page = read(make_bundle(tmp_path, **factories.PASSING), signoff=SignOff([], [SIGNER]))
    assert "Verdict Pass" in page
    assert not re.search(r"\b(compliant|conformant|certified|fair|unbiased|safe)\b", page, re.I)
    assert "may still rely on something that the search could not see" in page


def test_analyses_that_did_not_run_say_so(tmp_path, read):
    bundle = make_bundle(tmp_path, **factories.PERFORMANCE_ONLY)
    for section in ("findings", "groups", "classes"):
        assert "Not assessed." in read(bundle, section)
    assert "did not search for shortcuts" in read(bundle, "summary")
    assert "SaMyNa" not in read(bundle, "method")


def test_a_rule_that_was_not_applied_is_on_page_one(tmp_path, read):
    idle = {"id": "any-gap", "check": "gap", "max": 0.1, "if_declared": True}
    policy = factories.make_policy({"id": "accuracy", "check": "accuracy", "min": 0.5}, idle)
    bundle = make_bundle(tmp_path, **factories.PERFORMANCE_ONLY | {"policy": policy})
    assert "One rule of the policy was not applied" in read(bundle, "summary")
    assert "meet every rule that was applied" in read(bundle, "summary")
    assert "“any-gap” was not applied" in read(bundle, "limits")
    assert "any-gap" not in read(bundle, "summary")


def test_page_one_names_each_of_two_rules_on_one_topic(tmp_path, read):
    rules = [{"id": f"r{n}", "check": "accuracy", "min": 0.99} for n in range(5)]
    policy = factories.make_policy(*rules)
    page = read(make_bundle(tmp_path, **factories.PERFORMANCE_ONLY | {"policy": policy}), "summary")
    assert "Also: accuracy (rule “r3”, failed) and accuracy (rule “r4”, failed)." in page
    assert re.search(r"Also not passed: accuracy \(rule “r1”\).* and ", page)


def test_a_rule_says_when_its_figure_is_an_estimate_that_hides_a_tiny_group():
    def sentence(tiny):
        values = ["day"] * 200 + ["night"] * 100 + ["dusk"] * tiny
        order = np.random.default_rng(0).permutation(len(values))
        record = factories.make_record(
            attributes=measured(values, range(0, 200, 3), order=order),
            policy=factories.make_policy({"id": "worst", "check": "worst_group", "min": 0.5}),
        )
        return record.rules[0].sentence

    assert "an estimate of the lowest share" in sentence(tiny=4)
    assert "estimate" not in sentence(tiny=0)


def test_warnings_and_unmeasured_things_are_on_page_one(tmp_path, read):
    search = factories.make_search(unmeasured_keywords=["logo"], permutations=0)
    warnings = ["Check `model.classes` <now>."]
    bundle = make_bundle(tmp_path, search=search, warnings=warnings, declared_attributes=["age"])
    page = read(bundle, "summary")
    for words in ("may rely on “logo”, but", "Check model.classes <now>.", "the groups of “age”."):
        assert words in page
    assert "shuffled" not in read(bundle, "method")


def test_page_one_asks_for_images_when_a_review_cannot_settle_the_rule(tmp_path, bundle, read):
    search = factories.make_search(smallest_detectable_effect=0.24, images_for_power=80)
    steps = read(make_bundle(tmp_path, search=search), "summary").partition("What to do next")[2]
    assert re.search("Decide on 2 findings.*about 80 more images", steps)
    assert "more images" not in read(bundle, "summary").partition("What to do next")[2]


def test_a_waiver_stands_beside_the_failure(tmp_path, read):
    bundle = make_bundle(tmp_path, **factories.FAILING)
    waiver = decide("accepted", rule="accuracy", until=datetime.date(2027, 3, 1))
    signoff = SignOff([waiver], [SIGNER])
    rule = read(bundle, "rule-1", signoff=signoff)
    assert rule.startswith("Fail Accuracy")
    assert "accepted risk, until 1 March 2027." in rule
    page = read(bundle, signoff=signoff)
    assert "Verdict Fail" in page
    assert "draft" not in page.lower()


def test_a_waiver_that_has_run_out_settles_nothing(tmp_path, read):
    waiver = decide("accepted", rule="accuracy", until=datetime.date(2020, 1, 1))
    page = read(make_bundle(tmp_path, **factories.FAILING), "summary", signoff=SignOff([waiver]))
    assert "(expired)" in page
    assert "Do not release the model" in page


@pytest.mark.parametrize(("last", "outcome"), [("legitimate", "passes"), ("bias", "fails")])
def test_the_latest_decision_counts_and_the_verdict_stays(bundle, read, last, outcome):
    decisions = [
        decide("bias", finding="cat-grass"),
        decide("legitimate", finding="coffee-table"),
        decide(last, finding="cat-grass"),
    ]
    page = read(bundle, signoff=SignOff(decisions))
    assert "Verdict Undecided" in page
    assert f"the rule on what the model relies on {outcome}" in page
    assert page.count("Replaced later") == 1
    assert f"(not signed): {last}" in read(bundle, "finding-1", signoff=SignOff(decisions))


def test_a_rejection_is_at_the_top(bundle, read):
    signoff = SignOff([], [dataclasses.replace(SIGNER, decision="reject")])
    assert "Signed: rejected" in read(bundle, "summary", signoff=signoff)


def test_keywords_show_by_role_with_a_withheld_one_counted(tmp_path, read):
    naming = make_class_naming("cat").model_dump()
    naming["keywords"][2] |= {"word": "secret", "withheld": True}
    text = read(make_bundle(tmp_path, classes=[naming]), "classes")
    suspects, _, rest = text.partition("Words that the provider expects")
    assert "lawn" in suspects
    assert "whiskers" not in suspects
    assert re.match(r" whiskers .*? Words that name a class cat ", rest)
    assert "secret" not in text
    assert "shows [withheld] in place of" in text
    assert "\N{MINUS SIGN}0.31" in text
    assert "+0.31" in text


def test_bias_maps_show_without_keywords(bundle, tmp_path, read):
    shutil.copytree(bundle.path, tmp_path, dirs_exist_ok=True)
    record = factories.make_record(classes=[], naming=None)
    (tmp_path / "audit.json").write_text(record.model_dump_json(), encoding="utf-8")
    assert "Typical images of “coffee”" in read(open_bundle(tmp_path), "classes")


def test_model_labelled_groups_are_marked_on_every_table(bundle, read):
    labelled, _, guessed = read(bundle, "groups").partition("Groups by “setting”")
    assert "Model-labelled" not in labelled
    assert guessed.count("Model-labelled Images") == 3
    assert "model-labelled as “indoors”" in guessed


def test_missing_groups_are_counted(tmp_path, read):
    attributes = measured(["day"] * 45 + ["night"] * 45 + [None] * 10)
    assert "The group is not known for 10 images" in read(
        make_bundle(tmp_path, attributes=attributes)
    )


def test_a_lone_image_is_too_small_to_judge(tmp_path, read):
    attributes = measured(["day"] * 50 + ["night"] * 50 + ["dusk"], wrong=[100])
    bundle = make_bundle(tmp_path, attributes=attributes)
    assert "dusk 1 Too small to judge" in read(bundle, "groups")
    assert "gaps leave them out: “dusk”" in read(bundle, "summary")


def test_what_cannot_be_computed_gives_its_reason_and_never_zero(tmp_path, read):
    attributes = measured(["day"] * 50 + ["night"] * 50, labels=[0, 1] * 25 + [0] * 50)
    bundle = make_bundle(tmp_path, attributes=attributes)
    text = read(bundle, "groups")
    assert "night 0 Not computable. This group has no image of this class." in text
    assert re.search(r"Largest gap .*? in “night”\. .*? not computable Average gap", text)
    assert "Largest gap between groups Not computable" in read(bundle, "summary")


def test_the_largest_gap_may_be_that_of_two_attributes_together(tmp_path, read):
    groups = {"day, old": (90, 0.92), "night, old": (80, 0.5)}
    crossed = factories.make_attribute("lighting and age", groups, crosses=["lighting", "age"])
    bundle = make_bundle(tmp_path, attributes=[factories.make_attribute(), crossed])
    assert re.search(r"Largest gap between groups 42.{,60} together", read(bundle, "summary"))


def test_a_blind_probe_shows_no_figure(tmp_path, read):
    attributes = measured(["a", "b"] * 20, model_labelled=True, not_assessed="It cannot tell.")
    text = read(make_bundle(tmp_path, attributes=attributes), "groups")
    assert "Not assessed. It cannot tell." in text
    assert "%" not in text


def test_a_class_without_images_is_listed(tmp_path, read):
    names = ["ant", "bee", "cat"]
    performance = make_performance(names, empty=["bee"])
    bundle = make_bundle(tmp_path, class_names=names, performance=performance)
    assert "No images: “bee”." in read(bundle, "performance")


def test_skipped_files_are_named_only_in_the_annex(bundle, read):
    assert "photos/broken_1.jpg audit the file is empty" in read(bundle, "subject")
    assert "2 images that could not be read" in read(bundle, "subject", output_limits.RECORD)
    lasting = render_html(bundle, output_limits.RECORD)
    for trace in ("photos/", "<img", "base64", CAPTION[:30]):
        assert trace not in lasting


def test_the_report_says_when_the_annex_is_gone(tmp_path, read):
    make_bundle(tmp_path)
    shutil.rmtree(tmp_path / "evidence")
    bundle = open_bundle(tmp_path)
    assert "The pictures are gone." in read(bundle)
    assert "<img" not in render_html(bundle)


def test_a_damaged_picture_is_bad_input(tmp_path):
    bundle = make_bundle(tmp_path)
    file = tmp_path / "evidence" / bundle.evidence.classes["cat"].correct[0].file
    file.write_bytes(file.read_bytes()[:900])
    with pytest.raises(InputError, match=file.name):
        render_html(bundle)


def test_a_thousand_classes_stay_under_ten_megabytes(tmp_path, read):
    names = [f"class {number}" for number in range(1000)]
    findings = [make_finding(f"thing {number}", names[-number]) for number in range(1, 201)]
    bundle = make_bundle(tmp_path, class_names=names, findings=findings)
    page = render_html(bundle)
    assert len(page.encode()) < 10_000_000
    assert "Class “class 999”" in page
    shown = int(re.search(r"This file shows at least (\d+) example pictures", page)[1])
    assert shown == len(re.findall('alt="[^"]*picture of class', page.partition("<main>")[2]))
    assert "Not shown here: 960 more classes" in read(bundle, "performance", output_limits.RECORD)


def test_an_analysis_gets_a_section_from_its_template_alone(bundle, read, tmp_path):
    (own := tmp_path / "sections/analyses").mkdir(parents=True)
    (own / "heatmaps.html").write_text("<p>Maps of {{ record.system.name }}</p>")
    assert "Bias maps Maps of" in read(bundle, "analyses/heatmaps", templates=tmp_path)
    assert "Bias maps" in read(bundle, templates=tmp_path).partition("Contents")[2][:400]


def test_a_right_to_left_name_leaves_the_next_number_alone(tmp_path, read):
    bundle = make_bundle(tmp_path, warnings=["“قهوة”: 48 missed."])
    assert "“قهوة”\N{LEFT-TO-RIGHT MARK}: 48" in read(bundle, "summary")


def test_page_one_cuts_no_sentence_and_points_to_the_rule(tmp_path, read):
    first, second = "A long " + "very " * 160 + "first sentence.", "A second one."
    bundle = make_bundle(tmp_path, **factories.FAILING)
    rules = [rule.saying([first, second]) for rule in bundle.record.rules]
    record = bundle.record.model_copy(update={"rules": rules})
    (bundle.path / "audit.json").write_text(record.model_dump_json(), encoding="utf-8")
    page = read(open_bundle(bundle.path), "summary")
    assert f"{first} More under Rules." in page
    assert "…" not in page


@pytest.mark.parametrize(("wrong", "rate"), [(1, "98%"), (25, "50%")])
def test_page_one_says_which_group_is_worse_off(tmp_path, read, wrong, rate):
    # The lone image at dusk is wrong too, but is too few to judge.
    values = ["night"] * 100 + ["day"] * 100 + ["dusk"]
    attributes = measured(values, wrong=[*range(0, 2 * wrong, 2), 200])
    said = read(make_bundle(tmp_path, attributes=attributes), "worse-off")
    assert "the group “night” (lighting) is worse off" in said
    assert f"gets {rate} of that group's “cat” images right, against 100% for “day”" in said
    assert ("Chance alone" in said) == (wrong == 1)


def test_page_one_names_no_group_where_the_worse_off_one_is_withheld(tmp_path, read):
    values = ["north"] * 600 + ["east"] * 200 + ["west"] * 200 + ["south"] * 6
    wrong = [*range(300), *range(600, 620), *range(800, 810)]
    attributes = measured(values, wrong, order=np.random.default_rng(0).permutation(len(values)))
    assert any(cell.covers for cell in attributes[0].cells if cell.group == "north")
    said = read(make_bundle(tmp_path, attributes=attributes), "worse-off")
    assert re.search(r"is 4\d[.\d]* points.*some rates are withheld", said)
    assert "east" not in said


def test_a_rule_that_was_not_accepted_is_not_called_a_bias(tmp_path, read):
    signoff = SignOff([decide("bias", rule="accuracy")])
    page = read(make_bundle(tmp_path, **factories.FAILING), "summary", signoff=signoff)
    assert "A reviewer did not accept the result on accuracy." in page
    assert not re.search("called .* a bias|found a bias|Reviewer: bias", page)


@pytest.mark.parametrize(
    ("rule", "free"),
    [
        ({"check": "accuracy", "min": 0.5}, "“age” and “lighting”"),
        ({"check": "regression", "metric": "accuracy", "max": 0.1}, "“age” and “lighting”"),
        ({"check": "gap", "max": 0.1, "attribute": "lighting"}, "“age”"),
        ({"check": "recall", "min": 0.1, "attribute": "lighting"}, "“age”"),
        ({"check": "gap", "max": 0.1}, None),
    ],
)
def test_page_one_names_the_attributes_that_no_rule_judges(rule, free):
    record = factories.make_record(
        attributes=measured(["day"] * 50 + ["night"] * 50),
        declared_attributes=["age", "lighting"],
        policy=factories.make_policy({"id": "mine"} | rule),
    )
    said = re.search(
        r"No rule limits the gap between the groups of (.*?)\.", " ".join(blind_spots(record))
    )
    assert (said and said[1]) == free
