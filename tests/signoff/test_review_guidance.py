"""The review page says what was saved, what is left and what comes next."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from auditor.record.bundle import open_bundle
from auditor.record.groups import CellMeasures
from auditor.signoff.review.figures import group_tables
from tests.browsers import misfits
from tests.bundles import make_bundle
from tests.factories import around, make_attribute, make_finding, make_policy, make_record
from tests.signoff.helpers import ACCURACY, SHORTCUTS, days, on, review, sign
from tests.signoff.on_the_page import PASSPHRASE, aside, decide, press, says, standing
from tests.signoff.reviewing import serving

GAP = {"id": "gap", "check": "gap", "attribute": "lighting", "max": 0.05}


def enter(page, label, text):
    page.get_by_label(label).fill(text)
    with page.expect_navigation():
        page.get_by_label(label).press("Enter")


def confirms(page, text):
    expect(page.locator("#saved")).to_contain_text(text)
    expect(page.locator("#saved")).to_be_in_viewport()


def test_each_save_is_confirmed_once_and_a_refusal_is_not(page, draft):
    with serving(draft) as server:
        page.goto(f"{server.url}finding/0")
        decide(page, "Accepted risk", "For now", "soon")
        assert not page.locator("#saved").count()
        decide(page, "Accepted risk", "For now", days(9))
        confirms(page, f"“grass” and the answer “cat” is: Accepted risk until {days(9)}")
        page.goto(f"{server.url}finding/0")
        press(page, "Withdraw")
        confirms(page, "withdrawn")
        page.reload()
        assert not page.locator("#saved").count()
        page.goto(f"{server.url}check/0")
        with page.expect_navigation():
            page.keyboard.press("1")
        confirms(page, "picture 1 is “indoors”")


def test_the_count_includes_a_rule_that_no_finding_settles(page, tmp_path):
    bundle = make_bundle(
        tmp_path / "b", findings=[make_finding()], policy=make_policy(SHORTCUTS), search=None
    ).path
    with serving(bundle) as server:
        page.goto(server.url)
        assert page.locator(".badge.to_decide").count() == 2
        press(page, "Start: 2 decisions to make", "link")
        says(page, "2 decisions left to make, including this one")
        decide(page, "Legitimate feature")
        says(page, "A rule of the policy · 1 decision left to make, including this one")
        decide(page, "Waive", until=days(9))
        assert page.url.endswith("/sign")
        assert not re.search("to decide|to make", page.inner_text("main").lower())


def test_the_policys_roles_are_a_list(page, tmp_path, reviewer, owner):
    bundle = make_bundle(tmp_path / "b", policy=make_policy(ACCURACY, roles=["legal", "owner"]))
    aside(sign, bundle.path, reviewer, "legal")
    with serving(bundle.path) as server:
        page.goto(f"{server.url}sign")
        roles = page.get_by_label("Your role")
        listed = roles.locator("option").all_inner_texts()
        assert listed == ["Choose a role", "legal", "owner (still needed)"]
        assert roles.input_value() == "owner"
        page.get_by_label("Key file").fill(f"{owner}.key")
        page.get_by_text("My role is not in the list").click()
        enter(page, "Another role", "nurse")
        says(page, "You sign as nurse", "fills none of the roles")


def test_a_rules_page_shows_each_groups_figures(page, tmp_path):
    groups = {"day": (200, 0.9), "night": (100, 0.6), "dusk": (3, 2 / 3)}
    attributes = [make_attribute(groups=groups)]
    bundle = make_bundle(tmp_path / "b", policy=make_policy(GAP, ACCURACY), attributes=attributes)
    page.set_viewport_size({"width": 390, "height": 700})
    with serving(bundle.path) as server:
        page.goto(f"{server.url}rule/0")
        says(page, "for “cat”, in the groups of “lighting”", "Images of “cat”")
        assert page.locator(".figures").first.locator("tbody tr").all_inner_texts() == [
            "day\t200\t90% (85.1 to 93.4)",
            "night\t100\t60% (50.2 to 69.1)",
            "dusk\t3\tToo few to judge",
        ]
        assert misfits(page) == []
        page.goto(f"{server.url}rule/1")
        assert not page.locator("#groups").count()


@pytest.mark.parametrize(
    ("rule", "figures"),
    [
        ({"check": "accuracy", "min": 0.5}, [0.9]),
        ({"check": "worst_group", "min": 0.5, "class": "cat"}, [0.9]),
        ({"check": "equalized_odds", "max": 0.1, "class": "cat"}, [0.9, 0.25]),
        ({"check": "four_fifths", "class": "cat"}, [0.4]),
        ({"check": "precision", "min": 0.5, "class": "cat"}, [0.7]),
        ({"check": "calibration", "max": 0.1, "class": "cat"}, [None]),
    ],
)
def test_the_figures_are_those_that_the_rule_judges(rule, figures):
    attribute = make_attribute(groups={"day": (200, 0.9)})
    given = round(0.4 * attribute.groups[0].n)
    measures = CellMeasures(precision=around(0.7), specificity=around(0.75), predicted=given)
    cells = [cell.model_copy(update={"measures": measures}) for cell in attribute.cells]
    record = make_record(
        policy=make_policy({"id": "r", "attribute": "lighting"} | rule),
        attributes=[attribute.model_copy(update={"cells": cells})],
    )
    (table,) = group_tables(record, "r")
    assert [figure.value for figure in table.rows[0].figures] == figures


def test_a_second_signer_is_led_through_every_finding(page, tmp_path, reviewer):
    findings = [make_finding(), make_finding("sofa", effect=0.3)]
    bundle = make_bundle(tmp_path / "b", findings=findings, policy=make_policy(GAP)).path
    waiver = {"rule": "gap", "decision": "accepted", "until": days(9), "reason": "Rare at night"}
    review(bundle, on("cat-grass", reason="On grass"), on("cat-sofa", reason="On sofas"), waiver)
    aside(sign, bundle, reviewer)
    with serving(bundle) as server:
        page.goto(f"{server.url}sign")
        assert page.locator("#unread li").count() == 3
        page.goto(server.url)
        press(page, "Start: 3 pages to read", "link")
        for n, reason in enumerate(["On grass", "On sofas", "Rare at night"], 1):
            says(page, f"{n} of 3 to read", reason)
            press(page, "Go on to", "link")
        assert page.url.endswith("/sign")
        assert not page.locator("#unread").count()


def test_a_draft_belongs_to_one_copy_of_a_bundle(page, draft, tmp_path):
    copy = shutil.copytree(draft, tmp_path / "copy")
    for bundle, kept in ((draft, ""), (copy, ""), (draft, "About draft")):
        with serving(bundle) as server:
            page.goto(f"{server.url}finding/0")
            assert page.get_by_label("Your reason").input_value() == kept
            page.get_by_label("Your reason").fill(f"About {bundle.name}")
            page.evaluate("keeping")


def test_enter_submits_a_form_and_never_signs(page, draft):
    with serving(draft) as server:
        page.goto(f"{server.url}finding/0")
        page.get_by_label("Your name").fill("First Reviewer")
        page.get_by_label("Your reason").fill("For now")
        enter(page, "What you would call it", "Lawn")
        confirms(page, "No decision was made")
        assert standing(draft) == {}
        enter(page, "Last day", str(days(9)))
        assert standing(draft) == {"finding cat-grass": "accepted"}
        page.goto(f"{server.url}sign")
        page.get_by_label("New passphrase").fill(PASSPHRASE)
        enter(page, "Repeat it", PASSPHRASE)
        confirms(page, "key is ready")
        page.get_by_label("Your role").fill("compliance")
        enter(page, "Your passphrase", PASSPHRASE)
        says(page, "Not signed yet", "Approve this audit")
        page.get_by_role("checkbox").check()
        with page.expect_navigation():
            page.keyboard.press("Enter")
        assert page.url.endswith("/sign")
    assert not open_bundle(draft).signed
