"""Page one is true of the signed copy, as a browser shows it."""

import re

from playwright.sync_api import expect

from auditor.record.bundle import open_bundle
from tests.browsers import misfits
from tests.bundles import make_bundle
from tests.factories import make_attribute, make_policy, make_search
from tests.signoff.helpers import ACCURACY, SETTLED, SHORTCUTS, gate, on, review, run, waive
from tests.signoff.on_the_page import aside, press, says
from tests.signoff.reviewing import serving


def sign_and_open(page, bundle, key, decision="approve", *more):
    """Return page one, and the box at its head."""
    options = ("--key", f"{key}.key", "--role", "compliance", "--decision", decision)
    aside(run, "sign", bundle, *options, *more)
    return open_report(page, bundle)


def open_report(page, bundle):
    page.goto((bundle / "report.html").as_uri())
    whole, box = page.locator("#summary"), page.locator("#summary .verdict")
    expect(box).to_be_in_viewport()
    assert "to be decided" not in whole.inner_text().lower()
    return whole, box


def test_an_approved_page_shows_the_decisions_the_groups_and_the_gates_outcome(
    page, tmp_path, reviewer
):
    gap = {"id": "gap", "check": "gap", "attribute": "lighting", "max": 0.05}
    attributes = [
        make_attribute(groups={"day": (200, 0.9), "night": (100, 0.6)}),
        make_attribute("camera", {"phone": (200, 0.9), "film": (100, 0.88)}),
    ]
    policy = make_policy(ACCURACY, SHORTCUTS, gap)
    bundle = make_bundle(tmp_path / "b", policy=policy, attributes=attributes).path
    review(bundle, *SETTLED, waive("gap"))
    whole, box = sign_and_open(page, bundle, reviewer)
    assert "Approved" in box.locator(".word").inner_text()
    shown = whole.inner_text().lower()
    assert ("legitimate feature" in shown, "waived" in shown) == (True, True)

    worse_off = page.locator("#worse-off").inner_text()
    assert all(fact in worse_off for fact in ("“night”", "60%", "“day”", "90%"))
    assert re.search(r"“night”[^.“]*worse off", worse_off)
    (unjudged,) = re.findall(r"[^.\n]*no rule[^.\n]*", shown)
    assert ("“camera”" in unjudged, "“lighting”" in unjudged) == (True, False)

    last = gate(bundle, reviewer, code=0).splitlines()[-1]
    assert re.match("Outcome: approved.*1 rule waived", last)


def test_a_rejected_page_names_the_bias_and_the_reason(page, draft, reviewer):
    review(draft, on("cat-grass"), on("coffee-table", "bias"))
    _, box = sign_and_open(page, draft, reviewer, "reject", "--reason", "Too <b>weak</b> at night")
    shown = box.inner_text()
    assert all(
        fact in shown for fact in ("Rejected", "“table”", "bias", "Too <b>weak</b> at night")
    )
    assert "grass" not in shown
    with serving(draft) as server:
        page.goto(f"{server.url}done")
        expect(page.locator("#signers")).to_contain_text("Too <b>weak</b> at night")


def test_a_held_page_names_the_finding_that_nobody_decided(page, draft, reviewer):
    review(draft, on("cat-grass"))
    shown = sign_and_open(page, draft, reviewer)[1].inner_text().lower()
    assert ("held" in shown, "table" in shown, "grass" in shown) == (True, True, False)


def test_a_hold_for_too_few_images_blames_no_finding(page, tmp_path, reviewer):
    search = make_search(smallest_detectable_effect=0.24, images_for_power=80)
    bundle = make_bundle(tmp_path / "b", search=search).path
    review(bundle, *SETTLED)
    shown = sign_and_open(page, bundle, reviewer)[1].inner_text()
    assert ("Held" in shown, "24 points" in shown) == (True, True)
    assert not re.search("grass|“table”", shown)
    with serving(bundle) as server:
        page.goto(server.url)
        expect(page.locator(".outcome")).to_contain_text("could not show")
        expect(page.locator(".outcome")).not_to_contain_text("finding")


def test_enter_after_a_reason_rejects_and_page_one_shows_the_reason(page, draft, reviewer):
    def enter_in(label):
        with page.expect_navigation():
            page.get_by_label(label).press("Enter")
        expect(page.locator("h1")).to_contain_text("Reject this audit")
        assert not page.get_by_role("button", name="Approve").count()

    with serving(draft, None) as server:
        page.goto(f"{server.url}sign")
        assert misfits(page) == []
        page.get_by_label("Key file").fill(f"{reviewer}.key")
        page.get_by_label("Your role").fill("compliance")
        enter_in("Your reason")
        press(page, "Go back")
        page.get_by_label("Your reason").fill("It fails at night")
        enter_in("Your passphrase")
        press(page, "Go back")
        enter_in("Your reason")
        says(page, "It fails at night")
        assert misfits(page) == []
        assert not open_bundle(draft).signed
        press(page, "Reject and sign")
    shown = open_report(page, draft)[1].inner_text()
    assert ("Rejected" in shown, "It fails at night" in shown) == (True, True)
