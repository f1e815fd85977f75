import pytest

from auditor.record.bundle import open_bundle
from auditor.report.wording import day
from auditor.signoff.decisions import read_decisions
from tests.bundles import make_bundle
from tests.factories import FAILING, make_finding, make_policy
from tests.signoff.helpers import days, erase, gate, run, sign, snapshot
from tests.signoff.reviewing import DECISION, answer, ask, hidden, request, serving


def test_it_needs_the_token_the_host_and_the_origin(draft):
    with serving(draft) as server:
        assert server.server_address[0] == "127.0.0.1"
        picture = f"picture/{open_bundle(draft).evidence.classes['cat'].correct[0].file}"
        for page, form in (
            ("", None),
            (picture, None),
            ("finding/0", DECISION),
            ("draft/finding/0", DECISION),
            ("report.html", None),
        ):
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
        assert answer(server, "finding/0", DECISION)[0] == 200


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"decision": "accepted"}, "Give the last day"),
        ({"decision": "accepted", "until": days(-1)}, "has passed"),
        ({"decision": "accepted", "until": "03/04/2090"}, "“03/04/2090” cannot be read"),
        ({"decision": "accepted", "until": "2090-30-06"}, "no month 30"),
        ({"reason": "A long thought on IMG_0041.jpg"}, "names the image"),
        ({"name": "IMG_0041.jpg"}, "names the image"),
        ({"reviewer": " "}, "Give your name"),
        ({"decision": "other"}, "Choose one"),
    ],
)
def test_a_refused_form_keeps_what_was_typed(draft, change, message):
    with serving(draft) as server:
        status, html = answer(server, "finding/0", DECISION | {"reason": "A long thought"} | change)
    assert (status, message in html, "A long thought" in html) == (400, True, True)
    assert read_decisions(open_bundle(draft)) == []


def test_a_signers_reason_that_names_an_image_is_refused_at_once(draft, reviewer):
    form = {"key_file": f"{reviewer}.key", "role": "compliance", "decision": "reject"}
    with serving(draft) as server:
        status, html = answer(server, "sign", form | {"reason": "See IMG_0041.jpg"})
    assert (status, "names the image" in html, "See IMG_0041.jpg" in html) == (400, True, True)


def test_a_failed_rule_is_waived_on_the_page(tmp_path, reviewer):
    bundle = make_bundle(tmp_path / "b", findings=[], **FAILING).path
    with serving(bundle) as server:
        assert "whiskers" in ask(server, "")[1]
        assert "stays blocked even if you approve" in ask(server, "sign")[1]
        stale = hidden(server, "sign")
        assert "Waive" in ask(server, "rule/0")[1]
        answer(server, "rule/0", DECISION | {"decision": "accepted", "until": days(9)})
        form = {"key_file": f"{reviewer}.key", "role": "compliance", "decision": "approve"}
        assert "changed after they were shown" in ask(server, "sign", form | stale)[1]
        answer(server, "sign", form)
        assert f"The release may go until {day(days(9))}" in answer(server, "confirm", {})[1]
    gate(bundle, reviewer, code=0)


def test_an_audit_that_was_run_again_takes_no_stale_decision(draft):
    with serving(draft) as server:
        make_bundle(draft, findings=[make_finding(effect=0.9)])
        assert "has changed since" in ask(server, "finding/0", DECISION)[1]


def prepare(server, key, role="compliance", decision="approve"):
    return answer(server, "sign", {"key_file": f"{key}.key", "role": role, "decision": decision})[1]


def test_a_confirmation_signs_only_what_it_showed(draft, reviewer, owner, monkeypatch):
    with serving(draft) as server:
        prepare(server, reviewer)
        assert "Tick the box" in answer(server, "confirm", {})[1]
        first = hidden(server, "confirm") | {"undecided": "on"}
        prepare(server, owner, decision="reject")
        assert "out of date" in ask(server, "confirm", first)[1]
        prepare(server, reviewer)
        answer(server, "finding/0", DECISION)
        assert "changed after they were shown" in answer(server, "confirm", {"undecided": "on"})[1]
        prepare(server, reviewer)
        late = hidden(server, "confirm") | {"undecided": "on"}
        monkeypatch.setattr("auditor.signoff.review.signing._OPEN_SECONDS", -1)
        assert "out of date" in ask(server, "confirm", late)[1]
    assert not open_bundle(draft).signed


def test_one_key_does_not_fill_two_roles(tmp_path, reviewer):
    bundle = make_bundle(tmp_path / "b", findings=[], policy=make_policy(roles=["a", "b"])).path
    sign(bundle, reviewer, "a")
    with serving(bundle) as server:
        assert "fills none of the roles" in prepare(server, reviewer, "b")
        assert "<h1>The release is held" in answer(server, "confirm", {})[1]
    gate(bundle, reviewer, code=3)


def test_a_signed_bundle_takes_no_answer_and_a_changed_one_does_not_open(signed, reviewer):
    before = snapshot(signed)
    with serving(signed) as server:
        for form in (DECISION, DECISION | {"withdraw": ""}):
            assert "can no longer change" in answer(server, "finding/0", form)[1]
        assert snapshot(signed) == before
        assert "sandbox" in request(server, "report.html")[2]["Content-Security-Policy"]
        erase(signed, reviewer)
        assert f"{server.root}record.pdf" in ask(server, "")[1]
        assert ask(server, "record.pdf")[1].startswith("%PDF")
    (signed / "decisions.json").write_bytes(b"[]")
    assert "changed: decisions.json" in run("review", signed, code=4)


def test_a_passphrase_is_never_kept(draft, tmp_path):
    secrets = {"passphrase": "first secret", "again": "second secret"}
    with serving(draft) as server:
        ask(server, "draft/sign", {"role": "legal"} | secrets)
        assert "differ" in ask(server, "key", {"owner": "Kept Name"} | secrets)[1]
        html = answer(server, "sign", {"decision": "approve"} | secrets)[1]
    kept = b"".join(snapshot(tmp_path / "config").values()).decode()
    for text in (html, kept):
        assert ("Kept Name" in text, "legal" in text, " secret" in text) == (True, True, False)


def test_a_picture_answered_in_another_tab_is_not_replaced_silently(draft):
    with serving(draft) as server:
        stale = hidden(server, "check/0/0")
        answer(server, "check/0/0", {"answer": "indoors"})
        assert "another tab" in ask(server, "check/0/0", stale | {"answer": "outdoors"})[1]
        assert server.pages.review.checks[0].answers()[0] == "indoors"
