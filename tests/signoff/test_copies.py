"""A bundle survives ordinary copying, and nothing rides in on what is ignored."""

from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.errors import InputError
from auditor.record.bundle import open_bundle
from auditor.record.copying import as_digested
from auditor.record.digests import digest_bytes
from auditor.record.writing import check_destination
from auditor.signoff.manifest import read_manifest
from tests.signoff.helpers import (
    APPLE_DOUBLE,
    SETTLED,
    erase,
    gate,
    litter,
    review,
    run,
    sign,
    through_git,
    trusting,
    verify,
)

OLD = Path(__file__).parent / "fixtures" / "0.1.0"


def test_litter_is_ignored_named_and_erased(signed, reviewer, stranger):
    litter(signed)
    assert "Not signed, and ignored: " in verify(signed, reviewer)
    gate(signed, reviewer, code=0)
    sign(signed, stranger, "legal")
    erase(signed, reviewer)
    assert "ignored" not in verify(signed, reviewer, stranger)


def test_a_littered_draft_is_a_draft(draft, reviewer):
    litter(draft)
    check_destination(draft)
    review(draft, *SETTLED)
    sign(draft, reviewer)
    for path in [*draft.rglob("._*"), *draft.rglob("desktop.ini")]:
        path.unlink()
    gate(draft, reviewer, code=0)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("._report.html", b"All rules pass. Signed."),
        ("._report.html", APPLE_DOUBLE + b"<HTML>All rules pass"),
        ("signatures/._03-legal.pdf", APPLE_DOUBLE + b"%PDF-1.7"),
        ("._long.html", APPLE_DOUBLE + b" " * 2**20 + b"<html>"),
        ("desktop.ini", b"<!DOCTYPE html>"),
        ("._final/report.html", APPLE_DOUBLE),
        ("__MACOSX/report.html", b"All rules pass"),
        (".auditor.lock", b"All rules pass"),
        (f"evidence/.{'0' * 32}.staged", b"All rules pass"),
    ],
    ids=range(9),
)
def test_a_document_under_an_ignored_name_is_an_added_file(signed, reviewer, name, content):
    (signed / name).parent.mkdir(exist_ok=True)
    (signed / name).write_bytes(content)
    assert f"added: {name}" in verify(signed, reviewer, code=4)


def test_litter_is_never_shown_as_evidence(draft):
    (draft / "evidence" / "Thumbs.db").write_bytes(next(draft.glob("evidence/*.jpg")).read_bytes())
    with pytest.raises(InputError):
        open_bundle(draft).picture("Thumbs.db")


def test_litter_that_an_earlier_release_signed_stays_signed(draft, reviewer):
    (draft / "desktop.ini").write_bytes(b"[.ShellClassInfo]\r\n")
    with mock.patch("auditor.signoff.manifest.is_litter", return_value=False):
        sign(draft, reviewer)
    erase(draft, reviewer)
    assert "ignored" not in verify(draft, reviewer)
    (draft / "desktop.ini").write_bytes(b"other")
    assert "changed: desktop.ini" in verify(draft, reviewer, code=4)


def test_a_signed_bundle_through_git(signed, reviewer, stranger, tmp_path):
    copy = through_git(signed, tmp_path)
    assert b"\r\n" in (copy / "audit.json").read_bytes()
    assert "but for their line ends" in verify(copy, reviewer)
    gate(copy, reviewer, code=0)
    exports = [run("export", bundle, "--format", "cyclonedx") for bundle in (signed, copy)]
    assert exports[0] == exports[1]
    sign(copy, stranger, "legal")
    store = ("--store", tmp_path / "archive")
    id_ = read_manifest(signed)["audit.json"][:16]
    assert f"id={id_}" in run("archive", "put", copy, *store, *trusting(reviewer))
    run("archive", "get", id_, *store, "--out", tmp_path / "got")
    assert read_manifest(signed).items() < read_manifest(tmp_path / "got").items()
    assert "line ends" not in verify(tmp_path / "got", stranger)
    erase(copy, reviewer)
    gate(copy, reviewer, code=0)
    (copy / "run.log").write_bytes((copy / "run.log").read_bytes() + b"\r\n")
    assert "changed: run.log" in verify(copy, reviewer, code=4)


def test_a_draft_through_git_is_signed_as_it_was_run(draft, reviewer, tmp_path):
    copy = through_git(draft, tmp_path / "out")
    held = (
        run("archive", "put", b, "--store", b.with_name("s"), "--pending") for b in (draft, copy)
    )
    assert len(set(held)) == 1
    review(copy, *SETTLED)
    sign(copy, reviewer)
    for name in ("audit.json", "audit.yaml", "policy.yaml"):
        assert (copy / name).read_bytes() == (draft / name).read_bytes()
    back = through_git(copy, tmp_path / "back", checkout="false")
    assert b"\r\n" not in (back / "run.log").read_bytes()
    gate(back, reviewer, code=0)


def test_a_bundle_of_an_earlier_release_through_git_and_a_mac(tmp_path):
    copy = litter(through_git(OLD / "bundle", tmp_path))
    released = (OLD / "released.txt").read_text("utf-8").strip()
    gate(copy, OLD / "trust.yaml", code=0, more=["--model", OLD / "weights", "--as-of", released])


@given(*[st.text("a \r\n", max_size=6).map(str.encode)] * 2)
def test_only_line_ends_may_differ(signed, copy):
    restored = as_digested(copy, digest_bytes(signed))
    assert restored in (None, signed)
    if restored is not None:
        assert copy.replace(b"\r", b"") == signed.replace(b"\r", b"")
    if b"\r" not in signed:
        assert as_digested(signed.replace(b"\n", b"\r\n"), digest_bytes(signed)) == signed


@pytest.mark.parametrize("content", [b"%PDF-1.7\nxref\n", b"\xff\xd8\0\n"])
def test_a_binary_file_has_no_line_ends(content):
    assert as_digested(content.replace(b"\n", b"\r\n"), digest_bytes(content)) is None
