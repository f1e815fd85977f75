"""Each signer's PDF, the checked copy, the archive's index and the exports follow the gate."""

import base64
import html
import json
import re

import pytest

from auditor.report import pdf
from auditor.report.wording import day
from auditor.signoff import sign as signing
from tests import factories
from tests.archive.helpers import Archive
from tests.bundles import make_bundle
from tests.signoff.helpers import (
    ACCURACY,
    SHORTCUTS,
    clock_at,
    days,
    gate,
    on,
    review,
    run,
    trust_list,
    trusting,
    waive,
)
from tests.signoff.reviewing import answer, ask, serving


@pytest.fixture(autouse=True)
def _pdfs_stay_html(monkeypatch):
    """The real templates, without the seconds that a layout takes."""
    monkeypatch.setattr(pdf, "to_pdf", lambda page, **_: page.encode())
    monkeypatch.setattr(signing, "sign_pdf", lambda content, *_, **__: content)


@pytest.fixture
def two_roles(tmp_path):
    policy = factories.make_policy(ACCURACY, SHORTCUTS, roles=["compliance", "owner"])
    bundle = make_bundle(tmp_path / "bundle", policy=policy).path
    review(bundle, on("cat-grass"), on("coffee-table", "accepted", until=days(30)))
    return bundle


def sign(bundle, key, role, decision="approve", *more):
    run("sign", bundle, "--key", f"{key}.key", "--role", role, "--decision", decision, *more)
    return page_one(max((bundle / "signatures").glob("*.pdf")))


def page_one(file):
    text = file.read_text(encoding="utf-8").partition("<body>")[2].partition("</header>")[0]
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", text)).split())


def checked(bundle, *keys):
    run("report", bundle, "--out", bundle.with_name("copy"), *trusting(*keys))
    return page_one(bundle.with_name("copy") / "report.html")


def test_all_agree_at_each_signature(two_roles, reviewer, owner, stranger, tmp_path):
    archive, keys = Archive(tmp_path / "archive"), (reviewer, owner)
    for key, role, decision, outcome, code in [
        (reviewer, "compliance", "approve", "Waiting for owner", 3),
        (owner, "owner", "approve", f"Approved until {day(days(30))}", 0),
        (stranger, "legal", "reject", "Rejected", 1),
    ]:
        own, copy = sign(two_roles, key, role, decision), checked(two_roles, *keys)
        last = gate(two_roles, *keys, code=code).splitlines()[-1]
        assert last.startswith(f"Outcome: {outcome.split()[0].lower()}")
        for page in (own, copy):
            assert f"Outcome {outcome} Measured verdict, before decisions: undecided" in page
            assert "Approved by Example Reviewer" in page
            assert ("release may go" in page) == (code == 0)
        assert ("Later signatures may exist" in own, "Later signatures may exist" in copy) == (
            True,
            False,
        )
        archive.put(two_roles, reviewer, *trusting(owner))
        index = (archive.place / "index.html").read_text(encoding="utf-8")
        assert f">{outcome}</span>" in index
        assert page_one(archive.place / re.search('"([^"]+)">Current report', index)[1]) == own
    assert "Outcome Waiting" in page_one(two_roles / "report.html")
    for kind in ("junit", "sarif", "cyclonedx", "markdown"):
        assert "rejected this audit" in run("export", two_roles, "--format", kind)


def test_only_trusted_keys_and_their_dates_count(two_roles, reviewer, owner, tmp_path):
    sign(two_roles, reviewer, "compliance")
    sign(two_roles, owner, "owner")
    assert re.search("Outcome Waiting for owner.*does not count", checked(two_roles, reviewer))
    keys = trust_list(tmp_path, (reviewer, {}), (owner, {"until": days(5)}))
    assert f"Outcome Approved until {day(days(5))}" in checked(two_roles, keys)
    with clock_at(days(31)):
        page = checked(two_roles, reviewer, owner)
        assert re.search("Outcome Blocked.*risk ran out", page)
        assert "Nobody decided" not in page
        gate(two_roles, reviewer, owner, code=1)


def test_an_approval_settles_no_open_finding(draft, reviewer):
    assert re.search("Outcome Held.*release is held", sign(draft, reviewer, "compliance"))
    gate(draft, reviewer, code=3)


def test_no_checked_copy_of_what_does_not_verify(draft, reviewer, stranger, tmp_path):
    arguments = ("report", draft, "--out", tmp_path / "copy")
    run(*arguments, *trusting(reviewer), code=4)
    sign(draft, reviewer, "compliance")
    run(*arguments, *trusting(stranger), code=4)
    (draft / "run.log").write_bytes(b"changed")
    run(*arguments, *trusting(reviewer), code=4)
    assert not (tmp_path / "copy").exists()


def test_a_signed_page_shows_the_decisions(two_roles, reviewer):
    page = sign(two_roles, reviewer, "compliance")
    assert "to be decided" not in page.lower()
    assert re.search(r"(\d) rules: \1 passed. These are the results after", page)
    assert re.search(
        "PassWhat the model relies on: .*Before the decisions: needed a decision", page
    )
    assert "Reviewer: legitimate feature" in page


def test_a_waived_rule_is_not_shown_as_passed(tmp_path, reviewer):
    bundle = make_bundle(tmp_path / "bundle", **factories.FAILING).path
    review(bundle, waive("accuracy"))
    page = sign(bundle, reviewer, "compliance")
    assert re.search("1 waived.*WaivedAccuracy: .*Before the decisions: fail", page)
    ending = gate(bundle, reviewer, code=0).splitlines()[-2:]
    assert ending == [
        "Measured verdict, before decisions: fail",
        "Outcome: approved, with 1 rule waived",
    ]
    assert gate(bundle, code=1).endswith("Verdict: fail (before any decision)\n")


def test_the_bias_is_named(draft, reviewer):
    review(draft, on("cat-grass"), on("coffee-table", "bias"))
    page = sign(draft, reviewer, "compliance")
    assert re.search("Blocked.*called finding 2 .“table”, for “coffee”. a bias", page)
    assert page.index("Finding 2") < page.index("Finding 1")


def test_the_section_on_rules_agrees_with_page_one(draft, reviewer):
    review(draft, on("cat-grass", "bias"))
    sign(draft, reviewer, "compliance", "reject")
    rules = (draft / "report.html").read_text(encoding="utf-8").partition('id="rule-1"')[2]
    first = " ".join(re.sub("<[^>]+>", " ", rules.partition('id="rule-2"')[0]).split())
    assert re.search("Fail What the model.*After the decisions: .*a bias.*Before the", first)
    assert "Next step" not in first


def test_a_hold_names_the_finding_that_was_left(draft, reviewer):
    review(draft, on("cat-grass"))
    page = sign(draft, reviewer, "compliance")
    assert re.search("Held.*Nobody decided on finding 2. Finding 2: Table.*1 not decided", page)
    assert "to be decided" not in page.lower()


def test_a_hold_for_too_few_images_does_not_blame_a_finding(tmp_path, reviewer):
    search = factories.make_search(smallest_detectable_effect=0.24, images_for_power=80)
    bundle = make_bundle(tmp_path / "bundle", search=search).path
    review(bundle, on("cat-grass"), on("coffee-table"))
    reason = sign(bundle, reviewer, "compliance").partition("Next:")[0]
    assert "24 points" in reason
    assert "grass" not in reason


def stated(bundle):
    envelope = json.loads(max((bundle / "signatures").glob("*.dsse.json")).read_bytes())
    return json.loads(base64.b64decode(envelope["payload"]))["predicate"]


def test_a_rejections_reason_is_signed_and_stays_text(draft, reviewer, owner):
    sign(draft, owner, "owner", "approve", "--reason", " ")
    assert "reason" not in stated(draft)
    typed, kept = "<b>Too</b> `weak`\nOutcome: approved", "<b>Too</b> `weak` Outcome: approved"
    own = sign(draft, reviewer, "compliance", "reject", "--reason", typed)
    assert stated(draft)["reason"] == kept
    for page in (own, checked(draft, reviewer, owner)):
        assert f"Their reason: “{kept}”" in page
    assert kept in gate(draft, reviewer, code=1)
    # A repeat adds nothing, but another reason must not seem to have been kept.
    arguments = ("--key", f"{reviewer}.key", "--role", "compliance", "--decision", "reject")
    assert "already there" in run("sign", draft, *arguments, "--reason", typed)
    assert "is final" in run("sign", draft, *arguments, "--reason", "Another", code=2)


def test_a_reason_too_long_for_page_one_signs_nothing(draft, reviewer):
    arguments = ("--key", f"{reviewer}.key", "--role", "compliance", "--decision", "reject")
    assert "Shorten it" in run("sign", draft, *arguments, "--reason", "x" * 301, code=2)
    assert not list(draft.glob("signatures/*"))


def test_the_review_page_signs_the_reason(draft, reviewer):
    form = {"key_file": f"{reviewer}.key", "role": "compliance", "decision": "reject"}
    with serving(draft) as server:
        assert 'name="reason"' in ask(server, "sign")[1]
        assert "Shorten it" in answer(server, "sign", form | {"reason": "x" * 301})[1]
        assert "&lt;b&gt;Weak" in answer(server, "sign", form | {"reason": "<b>Weak"})[1]
        answer(server, "confirm", {})
    assert stated(draft)["reason"] == "<b>Weak"
