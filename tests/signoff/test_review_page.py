"""The review in a browser, from the first question to the last signature."""

import shutil
import subprocess
import sys
from urllib.parse import urljoin

from playwright.sync_api import expect

from auditor.record.bundle import open_bundle
from auditor.record.evidence import ToJudge
from auditor.record.writing import write_record
from auditor.report.wording import day
from auditor.signoff.decisions import read_decisions
from auditor.signoff.review.answers import find_checks
from auditor.signoff.review.server import ReviewServer
from tests.bundles import make_bundle
from tests.factories import make_finding, make_policy
from tests.needs import pango
from tests.signoff.helpers import (
    SHORT_REPORT,
    days,
    gate,
    on,
    review,
    run,
    sign,
    snapshot,
    trusting,
)
from tests.signoff.on_the_page import (
    PASSPHRASE,
    aside,
    ask_to_sign,
    decide,
    make_key,
    press,
    public_key,
    says,
    standing,
)
from tests.signoff.reviewing import DECISION, answer, ask, rows, serving
from tests.signoff.test_outcome import page_one
from tests.signoff.test_parts import FENCE, GRASS, LAWN


def review_and_sign(page, bundle, *options):
    """Do all that a reviewer does, from the command on. Return their public key."""
    pango()
    command = [sys.executable, "-m", "auditor", "review", bundle, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            page.goto(process.stdout.readline())
            press(page, "Start", "link")
            decided = 0
            while "/finding/" in page.url:
                assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
                if decided:
                    decide(page, "Legitimate feature")
                else:
                    decide(page, "Accepted risk", until=days(90))
                decided += 1
                findings = open_bundle(bundle).record.findings
                parts = {f"finding {finding.id}" for finding in findings if finding.part_of}
                assert len(standing(bundle).keys() - parts) == decided
            assert decided
            assert page.url.endswith("/sign"), f"A rule still holds: {page.inner_text('dl')}"
            gate(bundle, code=3)
            make_key(page, "First Reviewer")
            ask_to_sign(page, "Approve", "compliance")
            press(page, "Approve and sign")
            result = ("First Reviewer approved as compliance", f"may go until {day(days(90))}")
            page.reload()
            says(page, *result)
            key = public_key(page, "First Reviewer")
            # The terminal has it while the page is still open.
            told = "".join(process.stdout.readline() for _ in range(3))
            assert all(text in told for text in result)
            press(page, "Close the review")
            says(page, *result)
            assert process.wait(30) == 0
        finally:
            process.kill()
    return key


def test_the_result_of_signing_outlasts_a_reload_and_is_in_the_terminal(page, draft, monkeypatch):
    gate(draft, code=3)
    gate(draft, review_and_sign(page, draft, "--templates", SHORT_REPORT), code=0)
    monkeypatch.setattr(ReviewServer, "serve_forever", lambda *_, **__: None)
    assert f"The release may go until {day(days(90))}" in run("review", draft)


def test_the_demo_goes_from_3_to_0(page, demo_bundle, demo_cache, tmp_path):
    bundle = shutil.copytree(demo_bundle, tmp_path / "demo")
    gate(bundle, code=3)
    weights = demo_cache / "demo" / "planted" / "model.safetensors"
    gate(bundle, review_and_sign(page, bundle), code=0, more=("--model", weights))


def test_two_people_decide_sign_and_reject(page, tmp_path, monkeypatch):
    bundle = make_bundle(tmp_path / "b", policy=make_policy(roles=["compliance", "owner"])).path
    archive, copy, trusted = tmp_path / "archive", tmp_path / "copy", []

    def all_say(headline, outcome, code):
        page.reload()
        assert page.inner_text("h1") == headline
        gate(bundle, *trusted, code=code)
        run("report", bundle, "--out", copy, *trusting(*trusted))
        run("archive", "put", bundle, "--store", archive, *trusting(*trusted))
        assert f"Outcome {outcome} Measured" in page_one(copy / "report.html")
        assert f">{outcome}</span>" in (archive / "index.html").read_text(encoding="utf-8")

    with serving(bundle, None) as server:
        page.goto(server.url)
        press(page, "Start", "link")
        decide(page, "Accepted risk", until=days(90))
        decide(page, "Legitimate feature")
        make_key(page, "First Reviewer")
        ask_to_sign(page, "Approve", "compliance")
        press(page, "Approve and sign")
        trusted.append(public_key(page, "First Reviewer"))
        all_say("The release is held", "Waiting for owner", 3)
        says(page, "needs an approval as owner", "to the next signer")

    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "another computer"))
    with serving(bundle, None) as server:
        page.goto(server.url)
        says(
            page,
            "First Reviewer approved as compliance",
            "Still needed: owner",
            f"Accepted risk until {days(90)}",
        )
        report = page.get_by_role("link", name="full report").last.get_attribute("href")
        press(page, "“grass”", "link")
        says(page, "Staff check every result.", "can no longer change")
        assert not page.locator("main form").count()
        page.goto(urljoin(server.url, report))
        assert "Approved by First Reviewer" in page.inner_text("header")
        page.goto(server.url)
        press(page, "Add your signature", "link")
        assert page.get_by_label("Name on the key").input_value() == ""
        make_key(page, "Second Reviewer")
        ask_to_sign(page, "Approve")
        says(page, "in the name of Second Reviewer", "as owner")
        press(page, "Approve and sign")
        trusted.append(public_key(page, "Second Reviewer"))
        all_say(f"The release may go until {day(days(90))}", f"Approved until {day(days(90))}", 0)

        page.goto(f"{server.url}sign")
        page.get_by_label("Sign as").select_option(index=1)
        ask_to_sign(page, "Reject", "owner")
        says(page, "Reject this audit in the name of Second Reviewer", "a rejection is final")
        press(page, "Reject and sign")
        all_say("The release is blocked", "Rejected", 1)
        says(page, "Second Reviewer rejected as owner")


def test_approving_with_questions_open_needs_a_confirmation(page, draft):
    with serving(draft) as server:
        page.goto(f"{server.url}finding/0")
        page.get_by_label("Your reason").fill("Half a thought")
        press(page, "Sign", "link")
        make_key(page, "First Reviewer")
        ask_to_sign(page, "Approve", "compliance")
        says(page, "2 decisions still to make", "The release is held", "It will not be signed")
        page.get_by_role("button", name="Approve and sign").click()
        expect(page.get_by_role("checkbox")).to_be_focused()
        press(page, "Go back")
        assert not open_bundle(draft).signed
        ask_to_sign(page, "Approve")
        page.get_by_role("checkbox").check()
        press(page, "Approve and sign")
        says(page, "The release is held", "needs a new audit")
        gate(draft, public_key(page, "First Reviewer"), code=3)
    for content in snapshot(draft.parent).values():
        assert b"Half a thought" not in content
        assert PASSPHRASE.encode() not in content


def test_bias_is_asked_once_and_any_answer_can_be_withdrawn(page, draft, reviewer):
    with serving(draft) as server:
        page.goto(f"{server.url}rule/3")
        decide(page, "Do not accept")
        says(page, "The release is blocked")
        page.goto(f"{server.url}rule/3")
        press(page, "Withdraw")
        assert standing(draft) == {}
        page.goto(f"{server.url}finding/0")
        page.get_by_label("What you would call it").fill("Lawn")
        decide(page, "Bias")
        decide(page, "Legitimate feature")
        assert page.url.endswith("/sign")
        assert "finding 1 (“grass”, for “cat”) a bias" in page.inner_text(".outcome")
        assert "still to make" not in page.inner_text("main")
        page.goto(f"{server.url}rule/3")
        says(page, "needs no decision of its own")
        assert not page.locator("main form").count()
        waiver = {"decision": "accepted", "until": days(9)}
        seen = server.pages.review.question("rule/3", server.pages.review.state()).seen
        assert "called a bias" in ask(server, "rule/3", DECISION | waiver | {"seen": seen})[1]
        press(page, "“grass”", "link")
        press(page, "Withdraw")
        says(page, "1 decision left to make", "“Lawn”, named by")
    aside(sign, draft, reviewer)
    assert standing(draft) == {"finding coffee-table": "legitimate"}
    gate(draft, reviewer, code=3)


def test_tables_and_links_work_at_a_phones_width(page, draft, reviewer):
    review(draft, on("cat-grass", "accepted", until=days(9)))
    aside(sign, draft, reviewer)
    page.set_viewport_size({"width": 320, "height": 640})
    with serving(draft) as server:
        for name in ("", "finding/0", "rule/3", "sign", "done"):
            page.goto(server.url + name)
            assert page.evaluate("document.documentElement.scrollWidth") <= 320
            sizes = "all => all.map(one => [one.offsetWidth, one.offsetHeight])"
            assert min(height for _, height in page.locator("a").evaluate_all(sizes)) >= 24
            cells = page.locator("tbody th, td").evaluate_all(sizes)
            assert all(width >= 80 for width, _ in cells)
            assert "lighting-gap" not in page.inner_text("main")


def test_a_reviewer_sees_and_names_an_unnamed_pattern(page, tmp_path):
    shares = [{"class": "cat", "train": 0.9, "audit": 0.5}]
    shares += [{"class": "coffee", "train": 0.1, "audit": 0.5}]
    finding = make_finding("unnamed pattern 1", guesses=["shoulder"], shares=shares)
    bundle = make_bundle(tmp_path / "draft", findings=[finding])
    with serving(bundle.path) as server:
        page.goto(f"{server.url}finding/0")
        says(page, "considered “shoulder” as a name", "90% are ones with the pattern")
        assert page.locator("figure img").first.bounding_box()["width"] > 250
        page.get_by_label("Your name").fill("First")
        page.get_by_label("What you would call it").fill("<i>AP</i> view")
        page.get_by_role("button", name="Save only the name").click()
        expect(page.locator("h1")).to_contain_text("“<i>AP</i> view”, named by First")
        assert read_decisions(bundle) == []
        page.get_by_label("Your name").fill("Second")
        page.get_by_label("Your reason").fill("Seen")
        page.get_by_role("button", name="Legitimate feature").click()
        expect(page.get_by_role("heading", name="Read what you sign")).to_be_visible()
        says(page, "view”, named by First")
        answer(server, "finding/0", DECISION | {"name": "Front view"})
    assert str(bundle.names()[finding.id]) == "“Front view”, named by Example Reviewer"


def test_a_question_shows_its_parts_and_one_is_decided_by_itself(page, tmp_path, reviewer):
    bundle = make_bundle(tmp_path / "b", findings=[GRASS, LAWN, FENCE]).path
    with serving(bundle) as server:
        page.goto(server.url)
        says(page, "Related finding 1a: “lawn”", "Your decision on finding 1 will cover it")
        press(page, "Start: 1 decision to make", "link")
        says(page, "covers the 2 related findings shown above")
        fence = page.locator(".part", has_text="“fence”")
        expect(fence.locator("img").first).to_be_visible()
        expect(fence.locator("details img").first).to_be_hidden()
        fence.get_by_text("More pictures", exact=True).click()
        expect(fence.locator("details img").first).to_be_visible()
        with page.expect_navigation():
            fence.get_by_role("link", name="Decide finding 1b separately").click()
        says(page, "is about this related finding alone")
        decide(page, "Bias", "A fence is no sign of a cat.")
        says(page, "rely on “grass”", "covers the 1 related finding shown above")
        assert "fence" not in page.inner_text(".four-answers")
        decide(page, "Legitimate feature")
        says(page, "Read what you sign", "This decision was made on finding 1")
    assert standing(bundle) == {
        "finding cat-fence": "bias",
        "finding cat-grass": "legitimate",
        "finding cat-lawn": "legitimate",
    }
    aside(sign, bundle, reviewer)
    gate(bundle, reviewer, code=1)


def with_maps(bundle):
    opened = open_bundle(bundle)
    pictures = [
        picture.model_copy(update={"maps": {"gradcam": picture.maps["bias"]}})
        for picture in opened.evidence.classes["cat"].correct[:2]
    ]
    to_judge = {"gender": ToJudge(features=["face", "hair"], pictures=pictures)}
    write_record(bundle, opened.record, opened.evidence.model_copy(update={"to_judge": to_judge}))
    return bundle


def test_labels_and_maps_are_checked_by_keyboard(page, tmp_path):
    bundle = with_maps(make_bundle(tmp_path / "b", image_name="=cat/{:04}.jpg").path)
    names = [f"'{picture.name}" for picture in find_checks(open_bundle(bundle))[0].pictures]

    def type_(*letters):
        for key in letters:
            with page.expect_navigation():
                page.keyboard.press(key)

    with serving(bundle) as server:
        page.goto(server.url)
        with page.expect_navigation():
            page.get_by_role("link", name="Groups for").click()
        assert "cat" not in page.locator("main").inner_html()
        type_("1", "0", "1", "ArrowLeft", "2")
    with serving(bundle) as server:
        page.goto(f"{server.url}check/0")
        expect(page.get_by_text("Picture 4 of 12")).to_be_visible()
        page.goto(f"{server.url}check/1")
        type_("y", "n")
        expect(page.get_by_text("explain.judgements")).to_be_visible()
    labels = [["path", "setting"], [names[0], "indoors"], [names[2], "outdoors"]]
    assert rows(tmp_path / "b.checked-labels.csv") == labels
    assert [row[1] for row in rows(tmp_path / "b.judgements.csv")] == ["gender", "yes", "no"]


def test_text_stays_text_and_enter_decides_nothing(page, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    bundle = make_bundle(tmp_path / "b", findings=[make_finding(markup)]).path
    review(bundle, on(f"cat-{markup}", reason=f"</textarea>{markup}"))
    with serving(bundle) as server:
        page.set_viewport_size({"width": 360, "height": 700})
        for name in ("", "sign", "finding/0"):
            page.goto(server.url + name)
            assert markup in page.inner_text("main")
            assert not page.locator("img[src=x]").count()
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.get_by_label("Your reason").fill("Not sure yet")
        with page.expect_navigation():
            page.get_by_label("Your name").press("Enter")
        says(page, "No decision was saved yet")
        press(page, "Accepted risk")
        says(page, "Give the last day")
    assert len(read_decisions(open_bundle(bundle))) == 1
