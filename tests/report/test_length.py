"""Many attributes must not bury the decision."""

import io

import numpy as np
from pypdf import PdfReader

from auditor.analyses.groups.grouping import Grouping
from auditor.analyses.groups.measures import measure_attributes
from auditor.analyses.performance.answered import Answered
from auditor.record.evidence import Altered, BeforeAndAfter
from auditor.report import gallery, output_limits, pdf
from auditor.report.render import render_html
from auditor.spec.settings import GroupSettings
from tests import factories, needs
from tests.bundles import make_bundle


def six_attributes(intersections=None, images=2000):
    random = np.random.default_rng(0)
    labels = np.arange(images) % 2
    return measure_attributes(
        Answered(
            labels=labels,
            predictions=labels ^ (random.random(images) < 0.1),
            units=np.arange(images),
            classes=list(factories.CLASSES),
        ),
        [
            Grouping(f"trait{n}", [f"kind {k}" for k in random.integers(10, size=images)])
            for n in range(6)
        ],
        GroupSettings(intersections=intersections),
    )


def test_six_attributes_of_ten_groups_fit_twenty_pages(tmp_path, real_pdfs):
    needs.font("Noto Sans")
    attributes = six_attributes([["trait0", "trait1"]])
    page = render_html(make_bundle(tmp_path, attributes=attributes), output_limits.PDF)
    pages = PdfReader(io.BytesIO(pdf.to_pdf(page, undrawable=set()))).pages
    assert len(pages) <= 20
    assert page.count('<th scope="row">kind 7</th>') == 6
    assert "which no rule judges" in page


def test_an_intersection_that_a_rule_judges_keeps_its_table(tmp_path, read):
    rule = {"id": "gaps", "check": "gap", "max": 0.2, "intersections": True}
    attributes = six_attributes([["trait0", "trait1"]], images=400)
    bundle = make_bundle(tmp_path, attributes=attributes, policy=factories.make_policy(rule))
    groups = read(bundle, "groups", output_limits.PDF)
    assert f"Groups by “{attributes[-1].name}”" in groups
    assert "which no rule judges" not in groups


def test_a_strip_of_changed_pictures_is_shown_whole_or_not_at_all(tmp_path, monkeypatch):
    bundle = make_bundle(tmp_path)
    picture = next(iter(bundle.evidence.findings.values())).with_concept[0]
    after = Altered(file=picture.file, predicted=picture.predicted)
    strip = [BeforeAndAfter(before=picture, after=after, control=None)] * 3
    # There is room for the first strip and two thirds of the second.
    monkeypatch.setattr(gallery, "_BUDGET", 10 * len(gallery.Gallery(bundle).source(picture.file)))
    shown = gallery.Gallery(bundle)
    shown.fill_changes({"blur": strip, "noise": strip}, share=1)
    assert [len(shown.changes(name)) for name in ("blur", "noise")] == [3, 0]


def test_a_crowded_page_one_gives_up_its_pictures_and_counts_what_it_leaves(tmp_path, real_pdfs):
    needs.font("Noto Sans")
    warnings = [f"Warning {n} is {'very ' * 110}long." for n in range(5)]
    bundle = make_bundle(tmp_path, warnings=warnings, **factories.FAILING)
    on_screen, on_paper = (
        render_html(bundle, edition).partition("</header>")[0]
        for edition in (output_limits.HTML, output_limits.PDF)
    )
    assert ("<img" in on_screen, "<img" in on_paper) == (True, False)
    left = 5 - on_paper.count("very long.")
    assert f"And {left} more warning" in on_paper
    assert len(PdfReader(io.BytesIO(pdf.to_pdf(on_paper, undrawable=set()))).pages) == 1


def test_a_measure_is_explained_once_and_given_for_each_attribute(tmp_path, read):
    attributes = [factories.make_attribute(name) for name in ("lighting", "season")]
    groups = read(make_bundle(tmp_path, attributes=attributes), "groups")
    assert groups.count("Average gap") == 2
    assert groups.count("Does the model make mistakes equally often in each group?") == 1
