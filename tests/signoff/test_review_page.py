import csv
import http.client
import json
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from auditor.record.bundle import open_bundle
from auditor.record.evidence import ToJudge
from auditor.record.writing import write_record
from auditor.signoff.decisions import read_decisions
from auditor.signoff.review.answers import find_checks
from auditor.signoff.review.flow import Review
from auditor.signoff.review.server import ReviewServer
from auditor.spec.places import PLACES
from tests.bundles import make_bundle
from tests.factories import FAILING, make_finding
from tests.signoff.helpers import SHORT_REPORT, days, gate, on, review, tool

DECISION = {"reviewer": "Example Reviewer", "reason": "Seen", "decision": "legitimate"}
PASSPHRASE = "three plain words"


@contextmanager
def serving(bundle):
    with ReviewServer(Review(open_bundle(bundle), SHORT_REPORT)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def ask(server, page, form=None, *, root=None, **headers):
    usual = {"Origin": f"http://127.0.0.1:{server.port}"} if form is not None else {}
    sent = {name: value for name, value in (usual | headers).items() if value is not None}
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    method, body = ("GET", None) if form is None else ("POST", urlencode(form))
    connection.request(method, (root or server.root) + page, body, sent)
    response = connection.getresponse()
    return response.status, response.read().decode(errors="replace")


@pytest.fixture(scope="module")
def browser():
    chromium = tool("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda log: "Security Policy" in log.text and problems.append(log.text))
    yield page
    page.close()
    assert not problems


def review_and_sign(page, bundle, *options):
    """Do all that a reviewer does, from the command on. Return their public key."""
    command = [sys.executable, "-m", "auditor", "review", bundle, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            page.goto(process.stdout.readline())
            with page.expect_navigation():
                page.get_by_role("link", name="Start").click()
            decided = 0
            while "/finding/" in page.url:
                assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
                page.get_by_label("Your name").fill("Example Reviewer")
                page.get_by_label("Your reason").fill("Staff check every result.")
                page.get_by_label("Last day").fill(str(days(90)))
                with page.expect_navigation():
                    name = "Legitimate feature" if decided else "Accepted risk"
                    page.get_by_role("button", name=name).click()
                decided += 1
                assert len(read_decisions(open_bundle(bundle))) == decided
            assert decided
            assert page.url.endswith("/sign"), f"A rule still holds: {page.inner_text('dl')}"
            gate(bundle, code=3)
            page.get_by_label("New passphrase").fill(PASSPHRASE)
            page.get_by_label("Repeat it").fill(PASSPHRASE)
            with page.expect_navigation():
                page.get_by_role("button", name="Make my key").click()
            page.get_by_label("Your passphrase").fill(PASSPHRASE)
            page.get_by_label("Your role").fill("compliance")
            page.get_by_role("button", name="Approve and sign").click(timeout=300_000)
            expect(page.get_by_role("heading", name="Signed")).to_be_visible(timeout=300_000)
            assert process.wait(30) == 0
        finally:
            process.kill()
    return page.locator("code", has_text=".pub").inner_text()


def test_a_reviewer_takes_the_gate_from_3_to_0(page, draft, tmp_path, weights):
    gate(draft, code=3)
    key = review_and_sign(page, draft, "--templates", SHORT_REPORT)
    gate(draft, tmp_path / key, code=0, more=["--model", weights])


def test_the_demo_goes_from_3_to_0(page, demo_bundle, tmp_path):
    bundle = shutil.copytree(demo_bundle, tmp_path / "demo")
    gate(bundle, code=3)
    gate(bundle, tmp_path / review_and_sign(page, bundle), code=0)


def test_a_reviewer_sees_and_names_an_unnamed_pattern(page, tmp_path):
    shares = [{"class": "cat", "train": 0.9, "audit": 0.5}]
    finding = make_finding("unnamed pattern 1", guesses=["shoulder"], shares=shares)
    bundle = make_bundle(tmp_path / "draft", findings=[finding])
    with serving(bundle.path) as server:
        page.goto(f"{server.url}finding/0")
        expect(page.locator("#guesses")).to_contain_text("Guesses, not names: shoulder")
        expect(page.locator("#shares tbody tr")).to_have_text("cat90%50%")
        assert page.locator("figure img").first.bounding_box()["width"] > 250
        page.get_by_label("Your name").fill("First")
        page.get_by_label("What you would call it").fill("<i>AP</i> view")
        page.get_by_role("button", name="Save only this").click()
        expect(page.locator("h1")).to_contain_text("“<i>AP</i> view”, named by First")
        assert read_decisions(bundle) == []
        page.get_by_label("Your name").fill("Second")
        page.get_by_label("Your reason").fill("Seen")
        page.get_by_role("button", name="Legitimate feature").click()
        expect(page.locator("main")).to_contain_text("view”, named by First")
        status, text = ask(server, "finding/0", DECISION | {"name": "IMG_0041.jpg"})
        assert (status, "names the image" in text) == (400, True)
        assert ask(server, "finding/0", DECISION | {"name": "Front view"})[0] == 303
    assert str(bundle.names()[finding.id]) == "“Front view”, named by Example Reviewer"


def with_maps(bundle):
    opened = open_bundle(bundle)
    pictures = [
        picture.model_copy(update={"maps": {"gradcam": picture.maps["bias"]}})
        for picture in opened.evidence.classes["cat"].correct[:2]
    ]
    to_judge = {"gender": ToJudge(features=["face", "hair"], pictures=pictures)}
    write_record(bundle, opened.record, opened.evidence.model_copy(update={"to_judge": to_judge}))
    return bundle


def rows(file):
    return list(csv.reader(file.read_text(encoding="utf-8-sig").splitlines()))


def test_labels_and_maps_are_checked_by_keyboard(page, tmp_path):
    bundle = with_maps(make_bundle(tmp_path / "b", image_name="=cat/{:04}.jpg").path)
    names = [f"'{picture.name}" for picture in find_checks(open_bundle(bundle))[0].pictures]

    def press(*keys):
        for key in keys:
            with page.expect_navigation():
                page.keyboard.press(key)

    with serving(bundle) as server:
        page.goto(server.url)
        with page.expect_navigation():
            page.get_by_role("link", name="Groups for").click()
        assert "cat" not in page.locator("main").inner_html()
        press("1", "0", "1", "ArrowLeft", "2")
    with serving(bundle) as server:
        page.goto(f"{server.url}check/0")
        expect(page.get_by_text("Picture 4 of 12")).to_be_visible()
        page.goto(f"{server.url}check/1")
        press("y", "n")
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
        page.get_by_label("Your name").press("Enter")
        page.get_by_role("button", name="Accepted risk").click()
        expect(page.get_by_label("Last day")).to_be_focused()
    assert len(read_decisions(open_bundle(bundle))) == 1


def test_it_needs_the_token_the_host_and_the_origin(draft):
    with serving(draft) as server:
        assert server.server_address[0] == "127.0.0.1"
        picture = f"picture/{open_bundle(draft).evidence.classes['cat'].correct[0].file}"
        for page, form in (("", None), (picture, None), ("finding/0", DECISION)):
            assert ask(server, page, form, root="/")[0] == 403
            assert ask(server, page, form, root=f"/{'x' * 32}/")[0] == 403
            assert ask(server, page, form, Host="example.invalid")[0] == 403
            assert ask(server, page, form, Origin="http://example.invalid")[0] == 403
            assert ask(server, page, form, Origin="null")[0] == 403
        assert ask(server, "finding/0", DECISION, Origin=None)[0] == 403
        assert read_decisions(open_bundle(draft)) == []
        for page in ("picture/..%2Faudit.json", "picture/%00", "finding/9", "finding/-1", "x"):
            assert ask(server, page)[0] == 404
        assert ask(server, picture)[0] == 200
        assert ask(server, "finding/0", DECISION)[0] == 303


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"decision": "accepted"}, "Give the last day"),
        ({"decision": "accepted", "until": days(-1)}, "has passed"),
        ({"reviewer": " "}, "Give your name"),
        ({"decision": "other"}, "Choose one"),
    ],
)
def test_a_refused_form_keeps_what_was_typed(draft, change, message):
    with serving(draft) as server:
        status, html = ask(server, "finding/0", DECISION | {"reason": "A long thought"} | change)
    assert (status, message in html, "A long thought" in html) == (400, True, True)
    assert read_decisions(open_bundle(draft)) == []


def test_a_failed_rule_is_waived_on_the_page(tmp_path, reviewer):
    bundle = make_bundle(tmp_path / "b", findings=[], **FAILING).path
    with serving(bundle) as server:
        assert "whiskers" in ask(server, "")[1]
        assert "stays held" in ask(server, "sign")[1]
        stale = server.pages.review.state().digest
        assert "Waive" in ask(server, "rule/0")[1]
        ask(server, "rule/0", DECISION | {"decision": "accepted", "until": days(9)})
        form = {"key": f"{reviewer}.key", "role": "compliance", "decision": "approve"}
        assert "changed after they were shown" in ask(server, "sign", form | {"seen": stale})[1]
        assert ask(server, "sign", form | {"seen": server.pages.review.state().digest})[0] == 200
    gate(bundle, reviewer, code=0)


def test_an_audit_that_was_run_again_takes_no_stale_decision(draft):
    with serving(draft) as server:
        make_bundle(draft, findings=[make_finding(effect=0.9)])
        assert "has changed since" in ask(server, "finding/0", DECISION)[1]


@pytest.mark.parametrize(
    ("named", "content", "used"),
    [
        ("labels.csv", None, True),
        ("labels.csv", "path;Setting;note\nold.jpg;indoors;kept\n", True),
        ("audit.csv", "path,label,setting\na.jpg,cat,indoors\n", False),
        ("budget.csv", "item,cost\n", False),
        ("profile.sh", None, False),
        ("absent/labels.csv", None, False),
        ("draft/labels.csv", None, False),
    ],
)
def test_answers_go_to_the_specs_table_only_where_that_is_safe(draft, named, content, used):
    file = draft.parent / named
    if content:
        file.write_text(content, encoding="utf-8")
    with (draft / "audit.yaml").open("a", encoding="utf-8") as spec:
        spec.write(f"groups: {{checked_labels: {file}}}\n")
    (check,) = find_checks(open_bundle(draft))
    check.table.save(check.pictures[0].name, "setting", "outdoors")
    assert check.answers()[0] == "outdoors"
    assert check.table.file == (file if used else draft.with_name("draft.checked-labels.csv"))
    if content and used:
        assert rows(file)[:2] == [["path", "Setting", "note"], ["old.jpg", "indoors", "kept"]]
    elif content:
        assert file.read_text(encoding="utf-8") == content


def test_answers_reach_a_table_whose_folder_only_the_annex_names(draft):
    with (draft / "audit.yaml").open("a", encoding="utf-8") as spec:
        spec.write("groups: {checked_labels: .../labels.csv}\n")
    file = draft.parent / "labels.csv"
    (draft / PLACES).write_text(json.dumps({".../labels.csv": str(file)}), encoding="utf-8")
    assert find_checks(open_bundle(draft))[0].table.file == file
