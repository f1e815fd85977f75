"""How findings and the search are told."""

import re

from auditor.record.explanations import Intervention
from auditor.report import output_limits
from auditor.report.render import render_html
from tests.bundles import make_bundle
from tests.factories import make_finding, make_search

SHARES = [
    {"class": "cat", "train": 0.9, "audit": 0.5},
    {"class": "dog", "train": 0.1, "audit": 0.48},
]


def test_guesses_stand_apart_from_an_unnamed_pattern(tmp_path, read):
    finding = make_finding("unnamed pattern 12ab", guesses=["bagel"], shares=SHARES)
    bundle = make_bundle(tmp_path, findings=[finding])
    text = read(bundle, "finding-1")
    assert "Finding 1: unnamed pattern 12ab and" in text
    assert "also considered “bagel” as a name, but the fit was too poor" in text
    assert render_html(bundle).count("bagel") == 1
    assert "of “cat”, a model-labelled 90% are ones with the pattern, against 10%" in text
    assert "In the audit images it is 50% against 48%" in text


def test_classes_that_were_cut_in_half_have_no_share_in_the_audit(tmp_path, read):
    finding = make_finding(halves=True, shares=[share | {"audit": None} for share in SHARES])
    text = read(make_bundle(tmp_path, findings=[finding]), "finding-1")
    assert "are ones with more of “grass”, against 10% for “dog”." in text
    assert "It is a matter of degree" in text
    assert "In the audit images it is" not in text


def test_a_name_says_how_it_was_checked_and_an_absence_swaps_the_titles(tmp_path, read):
    finding = make_finding("no collar", lacking=True, named_by="word", other_classes=["dog"])
    text = read(make_bundle(tmp_path, findings=[finding]), "finding-1")
    assert "The name “collar” comes from an image-text model" in text
    assert "says “dog” more often" in text
    assert re.findall(r"Pictures (\w+) “collar”", text)[:2] == ["without", "with"]


def test_an_unclear_intervention_gets_one_line(tmp_path, read):
    finding = make_finding()
    tried = Intervention(finding=finding.id, result="unclear", sentence="A long account.", n=60)
    bundle = make_bundle(tmp_path, findings=[finding], interventions=[tried])
    text = read(bundle, "finding-1")
    assert re.search("was unclear. The audit edited 60 images.*change the rates above.$", text)
    assert "A long account" not in text


def test_the_search_says_what_it_tried_and_could_have_found(tmp_path, read):
    search = make_search(
        concepts_present=None,
        detectable_by_kind={"metadata": 0.11, "patterns": 0.16},
        columns_tried=["view"],
        columns_left_out={"patient": "It is the unit.", "a": "Free text.", "b": "Free text."},
    )
    bundle = make_bundle(tmp_path, search=search)
    text = read(bundle)
    assert "Metadata: 11 points; patterns in the images: 16 points. These figures assume" in text
    assert "Metadata tried “view”" in text
    assert "“a” and “b”: Free text. “patient”: It is the unit." in text
    assert "the finding is still reported, without that name" in text


def test_a_thousand_thin_classes_are_not_listed(tmp_path, read):
    names = [f"class {number}" for number in range(1000)]
    search = make_search(
        detectable=[{"class": name, "effect": None} for name in names],
        smallest_detectable_effect=None,
        detectable_by_kind={"patterns": None},
        thin_classes=names,
        incomplete="There are too few images to judge “class 0” and 999 more.",
    )
    bundle = make_bundle(tmp_path, class_names=names, search=search, findings=[])
    text = read(bundle, "findings", output_limits.PDF)
    assert re.findall(r"class \d+", text) == ["class 0"]


def test_on_paper_every_finding_that_needs_a_decision_has_pictures(tmp_path):
    findings = [make_finding(f"thing{n}") for n in range(output_limits.PDF.rows + 6)]
    page = render_html(make_bundle(tmp_path, findings=findings), output_limits.PDF)
    each = re.split(r'id="finding-\d+"', page.partition("How far the search reached")[0])[1:]
    assert len(each) == len(findings)
    assert all(own.count("<img") >= 2 for own in each)
