"""A card's four answers, and how questions lead page one, the rule, the console and exports."""

import re

import pytest

from auditor.cli._outcome import print_outcome
from auditor.policy.carry_over import _lost
from auditor.record.base import Estimate
from auditor.report import output_limits
from auditor.report.cards import card
from auditor.report.exports.markdown import to_markdown
from tests.bundles import make_bundle
from tests.factories import around, make_finding, make_record

QUESTIONS = "What is it\\?.*Whom does it hurt.*Did the model learn it.*What would fix it\\?"
RECORD = make_record()


def counts(rate_with, rate_without):
    return {"n_with": 100, "n_without": 110, "rate_with": rate_with, "rate_without": rate_without}


def women(**keys):
    fields = {
        "named_by": "metadata",
        "pattern": {"source": "metadata", "key": "gender = female"},
        "advice": "shortcut",
        "excess": around(0.12, 0.09),
        "amplification": {"n_with": 200, "n_without": 220, "true_with": 0.5, "true_without": 0.5}
        | {"said_with": 0.62, "said_without": 0.5},
        "skew": {"answer": "yes", "difference": around(0.5, 0.1), "model_labelled": False},
        "rates": [
            {"true_class": "coffee", **counts(0.26, 0.09)},
            {"true_class": "cat", **counts(0.98, 0.9)},
        ],
        "goes_with": [
            {"attribute": "skin", "group": "light", "share": 0.54, "others": 0.36}
            | {"model_labelled": True}
        ],
    }
    return make_finding("gender = female", effect=0.17, **fields | keys)


def whole(finding):
    return str(card(finding, RECORD))


def test_the_other_halves_are_explained_before_the_training_figures():
    first, training, _ = card(women(halves=True), RECORD).learned
    assert "halves of all the images together" in first
    assert "In training" in training


def test_another_label_is_not_called_metadata():
    model = RECORD.model.model_copy(update={"task": "multi-label"})
    record = RECORD.model_copy(update={"model": model, "labels": {"gender": None}})
    assert "comes from another label" in card(women(), record).what[0]
    assert "comes from the metadata" in card(women(), RECORD).what[0]


@pytest.mark.parametrize("edition", [output_limits.HTML, output_limits.RECORD])
def test_a_card_gives_four_answers_in_plain_figures(tmp_path, read, edition):
    text = read(make_bundle(tmp_path, findings=[women()]), "finding-1", edition)
    assert re.search(QUESTIONS, text)
    for words in (
        "Points to a shortcut",
        "“light” of “skin” (model-labelled): 54% of that group's images",
        "wrongly says “cat” for 26% of the 100 images of “coffee” where “gender” is “female”, "
        "against 9% of the 110 where “gender” is not “female”. The model is wrong on 10% of the "
        "110 images of “cat” where “gender” is not “female”, against 2% of the 100 where",
        "Probably. In training, it is more common in “cat” than in other classes.",
        "50% are truly “cat”, and the model says “cat” for 62%",
        "images of “cat” where “gender” is not “female”, and images of “coffee” where",
        "auditor mitigate",
        "If you cannot tell. Do not call it a legitimate feature.",
    ):
        assert words in text
    assert "sets are model-labelled" not in text
    assert ("More pictures" in text) == edition.annex


def test_to_follow_the_labels_is_never_to_be_fair(tmp_path, read):
    finding = women(advice="follows the labels", excess=around(-0.02, 0.05))
    text = read(make_bundle(tmp_path, findings=[finding]), "finding-1")
    for words in ("does not settle it", "How to decide", "Needs a decision", "It could have"):
        assert words in text
    mentions = re.findall(r"[^.?]*\blegitimate\b[^.?]*", text)
    assert mentions
    for said in mentions:
        assert re.search("Bias or legitimate|may be|Do not call it", said)


@pytest.mark.parametrize(
    ("answer", "difference", "said", "unsaid"),
    [
        ("no", around(0, 0.1), "`auditor mitigate` may not help", "Probably"),
        ("unknown", around(0.1, 0.2), "cannot show whether it is more common", "Probably"),
        ("unknown", Estimate.undefined("Not sorted."), "unknown. Not sorted.", "model-labelled, "),
        ("yes", around(0.5, 0.1), "figures are model-labelled", "unknown"),
    ],
)
def test_training_is_blamed_only_as_far_as_it_was_seen(answer, difference, said, unsaid):
    text = whole(women(skew={"answer": answer, "difference": difference, "model_labelled": True}))
    assert said in text
    assert unsaid not in text


def test_a_card_claims_nothing_that_its_record_lacks():
    old = card(make_finding(), RECORD)
    assert (old.gist, old.groups) == ("", [])
    assert old.harm[0].startswith("The model wrongly says “cat” for 44% of the images of other")
    assert [text.startswith("That is unknown") for text in old.learned] == [True]

    gone = Estimate.undefined("Withheld: too small.")
    blank = {"among": "own", **counts(None, None), "difference": gone}
    hidden = women(rates=[], comparisons=[blank], excess=gone, amplification=None, skew=None)
    said = card(hidden, RECORD)
    assert "the harm is unknown. Withheld" in said.harm[0]
    assert "%" not in str(said.harm + said.learned)

    lost = _lost(women(part_of="cat-grass"), RECORD)
    assert lost.part_of is None
    assert not re.search("%|points to", whole(lost))


def test_an_absence_swaps_the_sides_and_a_few_are_not_none():
    rates = [{"true_class": "coffee", **counts(0.3, 0.004)}]
    said = card(make_finding("no collar", lacking=True, rates=rates), RECORD)
    assert "“coffee” without “collar”, against 0.4% of the 110 with “collar”" in said.harm[0]
    assert "images of “cat” with “collar”, and images of “coffee” without" in said.remedy[0]


def test_the_rule_gives_an_unnamed_absence_its_own_rates(tmp_path):
    absent = make_finding("unnamed pattern 1", lacking=True)
    rules = make_bundle(tmp_path, findings=[absent]).record.rules
    (said,) = (rule.sentence for rule in rules if rule.check == "shortcuts")
    assert "linked to the absence of unnamed pattern 1" in said
    assert "wrongly calls 44% “cat” when the pattern is absent, and 2% otherwise" in said


def test_page_one_leads_with_a_confirmed_part_of_a_question_that_has_no_figure(tmp_path, read):
    tie = make_finding("unnamed pattern 1a2b", status="inconclusive", effect=None, tie="AA==")
    darker = make_finding("darker", halves=True, part_of=tie.id)
    page = read(make_bundle(tmp_path, findings=[darker, tie]), "summary")
    assert re.search("decision. Finding 1a: [^.]*42 points[^.]*darker", page)


def test_the_first_question_leads_everywhere_and_parts_are_not_counted(tmp_path, read, capsys):
    first = women()
    findings = [first, make_finding("skirt", effect=0.6, part_of=first.id), make_finding()]
    bundle = make_bundle(tmp_path, findings=findings)
    page = read(bundle, "summary")
    assert re.search("Finding 1: [^.]*26%[^.]*“female”[^.]*9%[^.]*. The evidence points to", page)
    for words in ("2 findings need a decision", "Decide on 2 findings", "It has 1 related finding"):
        assert words in page
    assert "skirt" not in page
    (rule,) = (rule for rule in bundle.record.rules if rule.check == "shortcuts")
    assert re.search("female.*grass.*these findings also covers 1 related", rule.sentence)
    assert rule.findings == [finding.id for finding in findings]
    assert "Finding 1a: “skirt”" in read(bundle, "finding-1", output_limits.PDF)
    print_outcome(bundle)
    assert re.search(
        "(?s)2 findings.*Finding cat-gender.*to a shortcut.*Related finding cat-skirt.*ing cat-gr",
        capsys.readouterr().out,
    )
    assert f"| {first.id} |\n| cat-grass" in to_markdown(bundle.record, {}, signed=False)


def test_a_shortcut_of_unsure_size_still_leads(tmp_path, read):
    findings = [women(status="inconclusive"), make_finding()]
    bundle = make_bundle(tmp_path, findings=findings)
    page = read(bundle, "summary")
    assert "could be small or large. The evidence points to a shortcut" in page
    assert "a shortcut of uncertain size, in the link from “gender = female”" in read(
        bundle, "rules"
    )
    assert "cannot show whether" not in page


@pytest.mark.parametrize(
    ("concept", "named_by"),
    [
        ("image size = 1024 x 1024", "metadata"),
        ("darker", "measure"),
        ("unnamed pattern 1", None),
        ("snow", "word"),
    ],
)
def test_a_class_that_is_tied_to_its_files_is_a_warning(tmp_path, read, capsys, concept, named_by):
    keys = {"tie": "AQID", "named_by": named_by, "collect": "Collect such images."}
    bundle = make_bundle(
        tmp_path, findings=[make_finding(concept, "cat", "inconclusive", None, **keys)]
    )
    print_outcome(bundle)
    exported = to_markdown(bundle.record, {}, signed=False)
    for text in (read(bundle, "summary"), capsys.readouterr().out, exported):
        warned = re.search("may come from different sources.*accuracy means nothing", text)
        assert bool(warned) == (named_by != "word")
    assert ("Collect such images" in read(bundle, "finding-1")) == (named_by == "word")
