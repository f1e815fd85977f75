import base64
import json
import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.errors import VerificationError
from auditor.signoff.envelope import unseal
from auditor.signoff.verify import inspect_bundle
from tests.bundles import CAPTION, make_bundle
from tests.factories import PASSING
from tests.signoff.helpers import erase, gate, on, review, run, sign, snapshot, trust_list, verify


def test_a_changed_byte_in_any_file_is_named(signed, reviewer):
    files = snapshot(signed)
    assert len(files) > 50
    for path, content in files.items():
        middle = len(content) // 2
        path.write_bytes(content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :])
        name = path.relative_to(signed).as_posix()
        assert f"changed: {name}" in verify(signed, reviewer, code=4)
        if not name.startswith("evidence/"):
            assert f"changed: {name}" in gate(signed, reviewer, code=4)
        path.write_bytes(content)
    verify(signed, reviewer)


def test_any_removed_file_is_named(signed, reviewer):
    for path, content in snapshot(signed).items():
        path.unlink()
        name = path.relative_to(signed).as_posix().removesuffix(".dsse.json")
        assert name in gate(signed, reviewer, code=4)
        path.write_bytes(content)


@pytest.mark.parametrize(
    "name",
    [
        "notes.txt",
        ".hidden",
        "evidence/extra.jpg",
        "new/folder/file",
        "signatures/extra.pdf",
        "signatures/.hidden",
        "Thumbs.db/inside",
    ],
)
def test_an_added_file_is_named(signed, reviewer, name):
    (signed / name).parent.mkdir(parents=True, exist_ok=True)
    (signed / name).write_bytes(b"x")
    assert f"added: {name}" in verify(signed, reviewer, code=4)
    gate(signed, reviewer, code=4)


def test_all_problems_are_listed_at_once(signed, reviewer):
    (signed / "run.log").write_bytes(b"")
    (signed / "policy.yaml").rename(signed / "other.yaml")
    output = verify(signed, reviewer, code=4)
    for line in ("changed: run.log", "missing: policy.yaml", "added: other.yaml"):
        assert output.count(line) == 1


def test_links_and_pipes_are_not_followed(signed, reviewer, tmp_path):
    (signed / "run.log").rename(tmp_path / "run.log")
    (signed / "run.log").symlink_to(tmp_path / "run.log")
    os.mkfifo(signed / "signatures" / "pipe.dsse.json")
    output = verify(signed, reviewer, code=4)
    assert "changed: run.log (not a plain file)" in output
    assert "added: signatures/pipe.dsse.json" in output


def test_a_signature_moved_from_another_bundle(signed, reviewer, tmp_path):
    other = make_bundle(tmp_path / "other", **PASSING).path
    shutil.copytree(signed / "signatures", other / "signatures")
    assert "made for another bundle" in verify(other, reviewer, code=4)
    gate(other, reviewer, code=4)


def test_a_signature_copied_under_another_name(signed, reviewer):
    for file in list((signed / "signatures").glob("01-*")):
        shutil.copy(file, file.with_name(file.name.replace("01-", "03-")))
    assert "it was signed as signatures/01-" in verify(signed, reviewer, code=4)


def test_an_edited_statement(signed, owner):
    (file,) = (signed / "signatures").glob("02-*.json")
    envelope = json.loads(file.read_bytes())
    payload = base64.b64decode(envelope["payload"]).replace(b'"owner"', b'"legal"')
    envelope["payload"] = base64.b64encode(payload).decode()
    file.write_text(json.dumps(envelope) + "\n", encoding="utf-8")
    assert "does not match its content" in verify(signed, owner, code=4)


def test_no_byte_of_an_envelope_is_free(signed_once):
    content = next((signed_once / "signatures").glob("*.json")).read_bytes()
    unseal(content)
    for at in (*range(80), *range(len(content) - 220, len(content))):
        for other in {content[at] ^ 1, content[at] ^ 32, 9, 32} - {content[at]}:
            with pytest.raises(VerificationError):
                unseal(content[:at] + bytes([other]) + content[at + 1 :])


_JSON = st.recursive(
    st.none() | st.integers() | st.text("QUJD=", max_size=8),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["sig", "keyid"]), inner)
    ),
)


@given(st.fixed_dictionaries({"payload": _JSON, "payloadType": _JSON, "signatures": _JSON}))
def test_any_json_in_place_of_an_envelope_is_refused(envelope):
    with pytest.raises(VerificationError):
        unseal(json.dumps(envelope).encode() + b"\n")


def test_a_folder_that_is_no_bundle(tmp_path, reviewer):
    assert "not a bundle" in verify(tmp_path / "absent", reviewer, code=2)


def test_erasure_leaves_nothing_about_an_image(signed, reviewer, owner):
    (signed / "Thumbs.db").write_bytes(b"\xff\xd8\xff IMG_0001")
    assert "Warning" not in erase(signed, owner)
    for content in snapshot(signed).values():
        for trace in (b"IMG_0", b"broken_0", CAPTION[:40].encode(), b"JFIF", b"\xff\xd8\xff IMG"):
            assert trace not in content
    assert "has been erased" in verify(signed, reviewer, owner)
    gate(signed, reviewer, owner, code=0)
    (signed / "run.log").unlink()
    assert "missing: run.log" in verify(signed, reviewer, owner, code=4)


def test_a_missing_annex_needs_a_trusted_erasure(signed, reviewer, stranger):
    shutil.rmtree(signed / "evidence")
    for name in ("report.html", "report.pdf"):
        (signed / name).unlink()
    assert "missing: report.html" in verify(signed, reviewer, code=4)
    assert "must now trust it too" in erase(signed, stranger)
    assert "no trusted erasure" in gate(signed, reviewer, code=4)
    erase(signed, reviewer)
    gate(signed, reviewer, code=0)


def test_an_erasure_is_not_an_approval(signed, reviewer, stranger, tmp_path):
    erase(signed, stranger)
    gate(signed, stranger, code=4)
    gate(signed, trust_list(tmp_path, (reviewer, {}), (stranger, {"roles": []})), code=0)


def test_an_interrupted_erasure_shows_and_can_be_finished(signed, reviewer):
    report = (signed / "report.pdf").read_bytes()
    erase(signed, reviewer)
    (signed / "report.pdf").write_bytes(report)
    assert "missing: report.html" in verify(signed, reviewer, code=4)
    erase(signed, reviewer)
    verify(signed, reviewer)
    assert len(inspect_bundle(signed).erasures) == 1


def test_an_erasure_from_another_bundle(signed, reviewer, tmp_path):
    other = make_bundle(tmp_path / "other", **PASSING).path
    sign(other, reviewer)
    erase(other, reviewer)
    shutil.copy(next((other / "signatures").glob("*erasure*")), signed / "signatures")
    shutil.rmtree(signed / "evidence")
    for name in ("report.html", "report.pdf"):
        (signed / name).unlink()
    assert "made for another bundle" in verify(signed, reviewer, code=4)


def test_erase_refuses_a_draft_a_changed_record_and_no_reason(draft, signed, reviewer):
    assert "Nobody has signed" in erase(draft, reviewer, code=2)
    run("erase", signed, "--key", f"{reviewer}.key", "--reason", " ", code=2)
    (signed / "run.log").write_bytes(b"")
    erase(signed, reviewer, code=4)
    assert (draft / "evidence").is_dir()
    assert (signed / "evidence").is_dir()


def test_erase_follows_no_link(signed, reviewer, tmp_path):
    (signed / "evidence").rename(tmp_path / "pictures")
    (signed / "evidence").symlink_to(tmp_path / "pictures")
    erase(signed, reviewer)
    assert (tmp_path / "pictures" / "index.json").is_file()


def test_a_signers_reason_may_not_name_an_image(signed, reviewer, stranger):
    signer = (signed, stranger, "legal", "reject", "--reason")
    assert "names the image" in sign(*signer, "See IMG_0041.jpg", code=2)
    erase(signed, reviewer)
    sign(*signer, "Too few images")


def test_what_erasure_cannot_remove_is_told(draft, reviewer):
    (draft / "run.log").write_bytes(b"skipped photos/broken_0.jpg\n")
    (draft / "slides.pdf").write_bytes(b"x")
    for output in (sign(draft, reviewer), erase(draft, reviewer)):
        assert "run.log names the image photos/broken_0.jpg" in output
        assert "slides.pdf is not part of the annex" in output


@pytest.mark.parametrize(
    "name", ["final/report.html", ".report.pdf.0a1b2c3d.partial", "report (1).pdf", "report.html~"]
)
def test_a_copy_of_the_report_is_not_signed_in_for_good(draft, reviewer, name):
    (draft / name).parent.mkdir(exist_ok=True)
    (draft / name).write_bytes(b"pictures")
    assert "a copy of the report outside the annex" in sign(draft, reviewer, code=2)
    assert not (draft / "signatures").exists()


@pytest.mark.parametrize(
    ("name", "content"), [("worst.PNG", b"picture"), ("labels.csv", b"IMG_0003.jpg,female")]
)
def test_an_added_picture_or_table_is_not_signed_in_for_good(draft, reviewer, name, content):
    (draft / name).write_bytes(content)
    assert "outside the annex" in sign(draft, reviewer, code=2)
    (draft / name).rename(draft / "evidence" / name)
    sign(draft, reviewer)


def test_a_reason_cannot_name_an_image(draft, signed, reviewer):
    reason = "IMG_0003.jpg shows the patient's tattoo"
    assert "photos/IMG_0003.jpg" in review(draft, on("cat-grass", reason=reason), code=2)
    assert (draft / "decisions.json").read_bytes() == b"[]\n"
    run("erase", signed, "--key", f"{reviewer}.key", "--reason", reason, code=2)
    assert (signed / "evidence").is_dir()


def test_signing_after_an_erasure(signed, reviewer, stranger):
    erase(signed, reviewer)
    sign(signed, stranger, "assessor")
    verify(signed, reviewer, stranger)
