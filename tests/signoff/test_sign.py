"""Keys, trust lists, the decisions file and the act of signing."""

import base64
import json
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from auditor.errors import InputError
from auditor.record.bundle import open_bundle
from auditor.record.digests import digest_bytes
from auditor.signoff.decisions import append_decisions, read_decisions
from auditor.signoff.keys import load_signing_key
from auditor.signoff.pdf import sign_pdf
from auditor.signoff.sign import sign_bundle
from auditor.signoff.trust import load_trust
from auditor.signoff.verify import inspect_bundle
from tests.signoff.helpers import SETTLED, days, on, review, run, sign, snapshot, verify


def test_a_key_has_a_passphrase_by_default(draft, tmp_path, monkeypatch):
    key = tmp_path / "keys" / "zoe.v1"
    assert "--no-passphrase" in run("keygen", "--name", "Zoë 猫", "--out", key, code=2)
    assert "8 characters" in run("keygen", "--name", "Z", "--out", key, input="short\n", code=2)
    run("keygen", "--name", "Zoë 猫", "--out", key, input="a long phrase\n")
    private = key.with_name("zoe.v1.key")
    assert b"ENCRYPTED PRIVATE KEY" in private.read_bytes()
    assert stat.S_IMODE(private.stat().st_mode) == 0o600
    assert "not the passphrase" in sign(draft, key, input="another\n", code=2)
    monkeypatch.setenv("AUDITOR_PASSPHRASE", "a long phrase")
    sign(draft, key)
    assert "trusted: Zoë 猫" in verify(draft, key.with_name("zoe.v1.pub"))


def test_a_key_is_never_overwritten_or_kept_in_a_bundle(draft, reviewer):
    before = snapshot(reviewer.parent)
    for place in (reviewer, reviewer.parent, draft / "me"):
        run("keygen", "--name", "X", "--out", place, "--no-passphrase", code=2)
    assert snapshot(reviewer.parent) == before
    (draft / "me.txt").write_bytes(reviewer.with_suffix(".key").read_bytes())
    assert "private key" in sign(draft, reviewer, code=2)


def test_the_wrong_half_of_a_key(signed, reviewer):
    assert "Give the .pub" in verify(signed, reviewer.with_suffix(".key"), code=2)
    arguments = ("--key", f"{reviewer}.pub", "--role", "x", "--decision", "approve")
    assert "Give the .key" in run("sign", signed, *arguments, code=2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_public_key_saved_on_windows(signed, reviewer, tmp_path, encoding):
    text = reviewer.with_suffix(".pub").read_text(encoding="utf-8")
    (tmp_path / "key.txt").write_text(text, encoding=encoding, newline="\r\n")
    assert "trusted: Example Reviewer (" in verify(signed, tmp_path / "key.txt")


def test_a_trust_list_can_hold_the_key_itself(reviewer, tmp_path):
    pem = reviewer.with_suffix(".pub").read_text(encoding="utf-8").replace("\n", "\n      ")
    file = tmp_path / "trust.yaml"
    file.write_text(f"keys:\n  - name: A\n    roles: x\n    key: |\n      {pem}", encoding="utf-8")
    (listed,), (bare,) = load_trust([file]).keys, load_trust([reviewer.with_suffix(".pub")]).keys
    assert (listed.fingerprint, listed.roles) == (bare.fingerprint, ("x",))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("roles:", "line 4.*is blank"),
        ("role: owner", "line 4.*Did you mean 'roles'"),
        ("until: 01/02/2030", "line 4.*year-month-day"),
        ("from: 2030-01-01\n    until: 2029-01-01", "after `until`"),
        ("until: 2030-01-01\n  - {name: B, key: absent.pub}", "the key of B.*cannot be read"),
    ],
)
def test_a_slip_in_a_trust_list_never_widens_it(reviewer, tmp_path, line, message):
    file = tmp_path / "trust.yaml"
    file.write_text(f"keys:\n  - name: A\n    key: {reviewer}.pub\n    {line}\n", encoding="utf-8")
    with pytest.raises(InputError, match=message):
        load_trust([file])


@pytest.mark.parametrize(
    ("decision", "message"),
    [
        (on("grass"), "Its findings are: cat-grass"),
        (on("coffee-table", "accepted"), "needs an end date"),
        (on("coffee-table", until=days(3)), "Only an accepted risk"),
        (on("coffee-table", reason=" "), "Give a reason"),
        (on("coffee-table", "fine"), "is not one of"),
        (on("coffee-table", rule="accuracy"), "not both"),
        (on("cat-grass", "bias"), "a second time"),
        ({"rule": "acuracy", "decision": "bias"}, "Its rules are: accuracy"),
        ({"rule": "accuracy", "decision": "legitimate"}, "Waive it"),
    ],
)
def test_one_wrong_decision_records_none(draft, decision, message):
    output = review(draft, on("cat-grass"), decision, code=2)
    assert message in output
    assert "decisions.yaml, line" in output
    assert read_decisions(open_bundle(draft)) == []


def test_decisions_are_appended_and_change_nothing_else(draft):
    before = snapshot(draft)
    review(draft, on("cat-grass"))
    bundle = open_bundle(draft)
    (first,) = read_decisions(bundle)
    later = first.model_copy(update={"decision": "bias"})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: append_decisions(bundle, [later]), range(8)))
    assert read_decisions(bundle) == [first, *[later] * 8]
    changed = [path.name for path, content in snapshot(draft).items() if content != before[path]]
    assert changed == ["decisions.json"]


def test_the_first_signature_freezes_all_but_signatures(signed, stranger, reviewer):
    before = snapshot(signed)
    assert "is signed" in review(signed, *SETTLED, code=2)
    assert "already approved" in sign(signed, reviewer, code=2)
    sign(signed, stranger, "../legal 猫")
    after = snapshot(signed)
    assert before.items() <= after.items()
    assert {path.parent.name for path in after.keys() - before.keys()} == {"signatures"}


def test_the_statement_binds_files_model_decisions_and_signer(signed):
    (file,) = (signed / "signatures").glob("02-*.json")
    statement = json.loads(base64.b64decode(json.loads(file.read_bytes())["payload"]))
    assert {s["name"]: s["digest"]["sha256"] for s in statement["subject"]} == {
        path.relative_to(signed).as_posix(): digest_bytes(content)
        for path, content in snapshot(signed).items()
        if path != file
    }
    claim = statement["predicate"]
    assert claim["model"] == json.loads((signed / "audit.json").read_bytes())["model"]
    assert {"weights_digest", "classes", "preprocessing", "decision"} <= claim["model"].keys()
    assert claim["decisions"] == json.loads((signed / "decisions.json").read_bytes())
    assert (claim["name"], claim["role"], claim["decision"]) == (
        "Example Owner",
        "owner",
        "approve",
    )


@pytest.mark.parametrize("name", ["policy.yaml", "audit.yaml"])
def test_a_policy_or_spec_changed_after_the_run_cannot_be_signed(draft, reviewer, name):
    (draft / name).write_bytes((draft / name).read_bytes() + b"# changed\n")
    assert "needs a new run" in sign(draft, reviewer, code=4)


def test_what_changed_after_it_was_shown_is_not_signed(draft, reviewer):
    seen = {"decisions.json": inspect_bundle(draft).files["decisions.json"]}
    review(draft, *SETTLED)
    key = load_signing_key(reviewer.with_suffix(".key"), str)
    with pytest.raises(InputError, match="changed after they were shown"):
        sign_bundle(draft, key, role="compliance", decision="approve", seen=seen)


def test_repeating_the_last_signature_adds_nothing(signed, owner):
    before = snapshot(signed)
    assert "nothing was added" in sign(signed, owner, "owner")
    assert snapshot(signed) == before


def test_a_file_that_changes_while_signing_stops_it(draft, reviewer):
    def meddle(*arguments, **options):
        (draft / "run.log").write_bytes(b"synchronised from elsewhere")
        return sign_pdf(*arguments, **options)

    with mock.patch("auditor.signoff.sign.sign_pdf", meddle):
        assert "changed meanwhile" in sign(draft, reviewer, code=2)
    assert not (draft / "signatures").exists()


def test_the_reviewers_commands_import_only_what_their_install_holds():
    modules = "gate", "erase", "sign", "decisions_file", "review.server"
    code = "; ".join(f"import auditor.signoff.{module}" for module in modules)
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not {"torch", "scipy", "transformers", "skimage", "nltk"} & set(result.stdout.split())
    assert not result.stderr


def test_a_key_made_in_an_ascii_locale(tmp_path):
    phrase = "drei grüne Wörter"
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "AUDITOR_PASSPHRASE": phrase}
    command = [sys.executable, "-m", "auditor", "keygen", "--name", "Zoë", "--out", tmp_path / "k"]
    subprocess.run(command, env=os.environ | locale, check=True, capture_output=True)
    assert load_signing_key(tmp_path / "k.key", lambda: phrase).name == "Zoë"
