"""A person's slips on the review page lose no text and decide nothing."""

import json

import pytest
from playwright.sync_api import expect

from auditor.record.bundle import open_bundle
from auditor.signoff import keys
from auditor.signoff.decisions import read_decisions
from tests.bundles import make_bundle
from tests.factories import make_policy
from tests.signoff import on_the_page
from tests.signoff.helpers import (
    ACCURACY,
    days,
    gate,
    on,
    review,
    snapshot,
)
from tests.signoff.on_the_page import (
    ask_to_sign,
    decide,
    make_key,
    press,
    public_key,
    says,
    standing,
)
from tests.signoff.reviewing import serving


@pytest.fixture
def unhurried(monkeypatch):
    """A person pauses before a click, and the page's own requests end meanwhile."""
    monkeypatch.setattr(on_the_page, "PAUSE_MS", 300)


def test_a_second_tab_never_silently_replaces_a_decision(page, draft):
    with serving(draft) as server:
        other = page.context.new_page()
        for tab in (page, other):
            tab.goto(f"{server.url}finding/0")
        other.get_by_label("What you would call it").fill("Lawn")
        decide(other, "Bias", "Cats live indoors too.")
        decide(page, "Legitimate feature", "Looks fair.")
        says(page, "Nothing was saved", "Cats live indoors too.")
        assert standing(draft) == {"finding cat-grass": "bias"}
        press(page, "Legitimate feature")
    assert read_decisions(open_bundle(draft))[-1].reason == "Looks fair."
    assert open_bundle(draft).names()["cat-grass"].name == "Lawn"


def test_typed_text_survives_a_reload_a_stop_and_a_restart(page, draft):
    typed = {"Your name": "Zoë", "Your reason": "\nOne\nتقرير", "call it": "Lawn", "Last day": "20"}
    before = snapshot(draft)

    def filled():
        return {label: page.get_by_label(label).input_value() for label in typed}

    with serving(draft) as server:
        page.goto(f"{server.url}finding/0")
        for label, text in typed.items():
            page.get_by_label(label).fill(text)
        page.evaluate("keeping")
        page.reload()
        assert filled() == typed
        page.get_by_label("Last day").press("End")
        page.keyboard.type("90-0")
        press(page, "Stop for now")
    with serving(draft) as server:
        page.goto(f"{server.url}finding/0")
        assert filled() == typed | {"Last day": "2090-0"}
    page.get_by_label("Your reason").fill("With the server gone")
    expect(page.get_by_text("is not being kept")).to_be_visible()
    assert snapshot(draft) == before


def test_date_errors_name_the_fault_and_back_works_after_one(page, draft):
    with serving(draft) as server:
        page.goto(f"{server.url}finding/0")
        decide(page, "Accepted risk", "A long thought", "2090-02-30")
        expect(page.locator("#problem")).to_contain_text("no day 30 in February 2090")
        expect(page.locator("#problem")).to_be_in_viewport()
        press(page, "Overview", "link")
        page.go_back()
        assert page.get_by_label("Your reason").input_value() == "A long thought"
        decide(page, "Legitimate feature", until="")
        decide(page, "Accepted risk", "For now", "2090/2/3")
        page.go_back()
        assert page.get_by_label("Your reason").input_value() == "For now"
        assert page.get_by_label("Last day").input_value() == "2090-02-03"
        assert page.locator("[aria-current]").inner_text() == "Accepted risk"
    assert list(standing(draft).values()) == ["legitimate", "accepted"]


def double_click(page, target, gap):
    """Two clicks on one spot of the screen. Return the button that has come to lie there.

    The page's clock stands still while it loads, so that a slow machine acts as a quick one.
    """
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    spot = [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    with page.expect_navigation():
        page.mouse.click(*spot)
    page.clock.run_for(gap)
    buttons = "at => document.elementsFromPoint(...at).filter(e => e.matches('button'))"
    under = page.evaluate(f"{buttons}.map(e => e.innerText).join()", spot)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.clock.resume()
    page.wait_for_timeout(1000)
    page.wait_for_load_state()
    return under


def entries(bundle):
    saved = json.loads((bundle / "decisions.json").read_bytes())
    return [entry.get("decision", "withdrawn") for entry in saved]


@pytest.mark.parametrize("gap", [150, 300, 450])
def test_a_double_click_withdraws_and_decides_nothing(page, draft, gap):
    review(draft, on("cat-grass"))
    with serving(draft) as server:
        page.goto(f"{server.url}finding/0")
        page.get_by_label("Your reason").fill("Second thoughts")
        # Put the button where the reloaded page has "Bias".
        page.set_viewport_size({"width": 1280, "height": 820})
        withdraw = page.get_by_role("button", name="Withdraw")
        withdraw.evaluate("button => scrollBy(0, button.getBoundingClientRect().top - 756)")
        under = double_click(page, withdraw, gap)
        assert (under, entries(draft)) == ("Bias", ["legitimate", "withdrawn"])
        press(page, "Bias")  # A click that is meant still counts.
    assert entries(draft) == ["legitimate", "withdrawn", "bias"]


def test_a_double_click_answers_for_one_picture(page, draft):
    with serving(draft) as server:
        page.goto(f"{server.url}check/0")
        assert "indoors" in double_click(page, page.get_by_role("button", name="indoors"), 300)
        expect(page.get_by_text("Picture 2 of")).to_be_visible()


@pytest.mark.parametrize("button", [None, "Save only the name", "Accepted risk"])
@pytest.mark.usefixtures("unhurried")
def test_a_second_browser_erases_no_text(browser, page, draft, button):
    with serving(draft) as server, browser.new_context() as elsewhere:
        other = elsewhere.new_page()
        for tab in (page, other):
            tab.goto(f"{server.url}finding/0")
        page.get_by_label("Your reason").fill("A long thought")
        expect(page.get_by_text("Your text is kept")).to_be_visible()
        other.get_by_label("Your name").press_sequentially("Z")
        other.evaluate("keeping")
        if button:
            other.locator("#answer").evaluate("form => { form.noValidate = true }")
            press(other, button)
        page.reload()
        assert page.get_by_label("Your reason").input_value() == "A long thought"
        assert page.get_by_label("Your name").input_value() == "Z"


def test_a_second_tab_adds_to_the_text_of_the_first(page, draft):
    with serving(draft) as server:
        other = page.context.new_page()
        for tab in (page, other):
            tab.goto(f"{server.url}finding/0")
        page.get_by_label("Your reason").fill("A long thought")
        expect(other.get_by_label("Your reason")).to_have_value("A long thought")


@pytest.mark.parametrize("withdrawn", [False, True])
@pytest.mark.usefixtures("unhurried")
def test_a_reason_and_a_date_go_only_with_their_own_decision(page, draft, withdrawn):
    with serving(draft) as server:
        page.goto(f"{server.url}finding/0")
        decide(page, "Bias", "Cats live\nindoors too.")
        page.goto(f"{server.url}finding/0")
        if withdrawn:
            press(page, "Withdraw")
            assert page.get_by_label("Your reason").input_value() == ""
            page.get_by_label("Your reason").fill("Cats live\nindoors too.")
        before = entries(draft)
        press(page, "Legitimate feature")
        says(page, "that reason was given for another decision")
        decide(page, "Legitimate feature", "Only for garden photos.", until=days(9))
        says(page, "you typed a last day")
        assert entries(draft) == before
        press(page, "Accepted risk")
        made = read_decisions(open_bundle(draft))[-1]
        assert (made.reason, made.until) == ("Only for garden photos.", days(9))
        page.goto(f"{server.url}finding/0")
        decide(page, "Bias", "It is worse than I thought.")  # Nobody typed the date that is shown.
    assert entries(draft)[-1] == "bias"


@pytest.mark.usefixtures("unhurried")
def test_a_wrong_passphrase_leads_to_no_second_key(page, draft, tmp_path):
    review(draft, on("cat-grass"))
    folder = tmp_path / "config/auditor/keys"
    keys.generate_key("Example Reviewer", folder / "mine", "another passphrase")
    with serving(draft) as server:
        page.goto(f"{server.url}sign")
        ask_to_sign(page, "Approve", "compliance")
        expect(page.get_by_label("New passphrase")).to_be_hidden()
        expect(page.locator("#sign #problem")).to_contain_text("passphrase")
        page.get_by_text("Make a new key").click()
        make_key(page, "example  reviewer")
        says(page, "already has one on this computer")
        assert len(list(folder.glob("*.key"))) == 1
        page.get_by_label("I have lost the passphrase").check()
        make_key(page, "Example Reviewer")
        assert len(list(folder.glob("*.key"))) == 2


@pytest.mark.usefixtures("unhurried")
def test_one_person_cannot_approve_in_both_roles(page, tmp_path, monkeypatch):
    bundle = make_bundle(
        tmp_path / "b", policy=make_policy(ACCURACY, roles=["legal", "owner"])
    ).path
    trusted = []
    for role in ("legal", "owner"):
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / role))
        with serving(bundle) as server:
            page.goto(f"{server.url}sign")
            make_key(page, "First Reviewer")
            ask_to_sign(page, "Approve", role)
            warned = "fills none of the roles still needed" in page.inner_text("main")
            for box in page.get_by_role("checkbox").all():
                box.check()
            press(page, "Approve and sign")
            trusted.append(public_key(page, "First Reviewer"))
    gate(bundle, *trusted, code=3)
    gate(bundle, code=3)
    assert (warned, page.inner_text("h1")) == (True, "The release is held")
