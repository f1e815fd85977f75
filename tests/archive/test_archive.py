"""Each test that takes `archive` runs on a folder and on a real S3 server."""

import json
import os
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.archive.entry import plain_name
from auditor.archive.packing import pack, unpack
from auditor.errors import VerificationError
from auditor.signoff.manifest import read_manifest
from tests.archive.helpers import Archive
from tests.bundles import CAPTION
from tests.signoff.helpers import TODAY, clock_at, days, erase, gate, sign, trusting, verify


def test_from_pending_to_a_green_gate(archive, made, tmp_path):
    id_ = archive.hold(made.draft)
    assert archive.hold(made.draft) == id_
    assert "Listing photo sorter 1.4: undecided; pending" in archive("list")
    assert "still pending" in archive("get", id_, "--out", tmp_path / "early", code=4)
    archive("get", id_, "--pending", "--out", tmp_path / "draft")
    assert read_manifest(tmp_path / "draft") == read_manifest(made.draft)

    same, head = archive.put(made.first, made.reviewer, "--retain-until", days(3650))
    assert same == id_
    assert "already signed" in archive("put", made.draft, "--pending")
    assert not [name for name, _ in archive.contents() if name.startswith("pending")]
    listing = archive("list")
    assert f"Example Reviewer approved as compliance; keep until {days(3650)}" in listing
    assert "pending" not in listing
    archive("get", id_[:6].upper(), "--out", tmp_path / "got", *trusting(made.reviewer))
    assert read_manifest(tmp_path / "got") == read_manifest(made.first)
    gate(tmp_path / "got", made.reviewer, code=0)
    assert "Warning" not in archive("verify", *trusting(made.reviewer), "--head", head)
    assert "no trusted signature" in archive("verify", *trusting(made.stranger), code=4)
    archive("get", id_, "--out", tmp_path / "no", *trusting(made.stranger), code=4)
    assert not (tmp_path / "no").exists()


def test_only_what_verifies_goes_in(folder, made, tmp_path):
    changed = shutil.copytree(made.first, tmp_path / "changed")
    (changed / "run.log").write_bytes(b"")
    assert "unsigned draft" in folder("put", made.draft, *trusting(made.reviewer), code=4)
    assert "not trusted" in folder("put", made.first, *trusting(made.stranger), code=4)
    assert "changed: run.log" in folder("put", changed, *trusting(made.reviewer), code=4)
    assert "is signed" in folder("put", made.first, "--pending", code=2)
    assert not folder.place.exists()


def test_nothing_is_overwritten(archive, made, tmp_path):
    id_, head = archive.put(made.first, made.reviewer)
    before = sorted(archive.contents())
    assert archive.put(made.first, made.reviewer) == (id_, head)
    assert "other signatures" in archive("put", made.rival, *trusting(made.owner), code=2)
    assert sorted(archive.contents()) == before

    _, later = archive.put(made.twice, made.reviewer)
    assert archive.put(made.first, made.reviewer) == (id_, later)
    assert {item for item in before if item[0] != "index.html"} < set(archive.contents())
    assert "Example Owner (not trusted) approved" in archive("verify", "--head", head)
    archive("get", id_, "--out", tmp_path / "got")
    assert read_manifest(tmp_path / "got") == read_manifest(made.twice)
    assert "in use" in archive("get", id_, "--out", tmp_path / "got", code=2)


def test_a_late_rejection_reaches_the_gate(folder, made, tmp_path):
    id_, _ = folder.put(made.first, made.reviewer)
    sign(shutil.copytree(made.first, tmp_path / "late"), made.owner, "owner", "reject")
    folder.put(tmp_path / "late", made.owner)
    folder.put(made.first, made.reviewer)
    folder("get", id_, "--out", tmp_path / "got")
    gate(tmp_path / "got", made.reviewer, made.owner, code=1)
    folder.write("index/000002.json", None)
    assert "the last entries" in folder("get", id_, "--out", tmp_path / "old", code=4)


def test_any_changed_or_removed_file_shows(folder, made):
    folder.put(made.first, made.reviewer)
    folder.put(made.second, made.reviewer)
    for name, content in folder.contents():
        middle = len(content) // 2
        flipped = content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]
        for damage in (flipped, None) if name != "index.html" else (flipped,):
            folder.write(name, damage)
            output = folder("verify", code=4)
            assert name in output or (name.startswith("index/") and "entr" in output)
        folder.write(name, content)
    folder("verify")
    record = next(folder.place.glob("records/*"))
    (record / ".DS_Store").write_bytes(b"")
    folder("verify")
    (record / "note.txt").write_bytes(b"")
    assert f"added: records/{record.name}/note.txt" in folder("verify", code=4)


def test_put_does_not_call_a_damaged_copy_archived(folder, made):
    folder.put(made.first, made.reviewer)
    next(folder.place.glob("records/*/record.pdf")).unlink()
    assert "missing: records/" in folder("put", made.first, *trusting(made.reviewer), code=4)


def test_a_removed_or_swapped_entry_shows(archive, made):
    heads = [archive.put(b, made.reviewer)[1] for b in (made.first, made.second, made.third)]
    kept = dict(archive.contents())
    one, two, three = (f"index/00000{number}.json" for number in (1, 2, 3))
    archive.write(two, None)
    assert f"missing: {two}" in archive("verify", code=4)
    archive("put", made.twice, *trusting(made.reviewer), code=4)
    archive.write(one, kept[two])
    archive.write(two, kept[one])
    assert f"swapped: {one}" in archive("verify", code=4)
    archive.write(one, kept[one])
    archive.write(two, kept[two])
    archive.write(three, None)
    archive.write("index.html", None)
    assert "No entry lists" in archive("verify", "--head", heads[1])
    assert "no entry has the head" in archive("verify", "--head", heads[2], code=4)


def test_an_entry_must_describe_its_bundle(folder, made):
    folder.put(made.rival, made.owner)
    entry = json.loads(dict(folder.contents())["index/000001.json"])
    entry["signers"][0]["act"] = "approve"
    folder.write("index/000001.json", json.dumps(entry).encode())
    folder.write("index.html", None)
    assert "does not describe the bundle" in folder("verify", code=4)


def traces(archive, bundle):
    picture = next((bundle / "evidence").glob("*.jpg")).read_bytes()
    marks = (picture, CAPTION.encode(), b"IMG_0")
    return [name for name, content in archive.contents() if any(m in content for m in marks)]


def test_erasure_leaves_a_record_that_verifies_six_years_on(archive, made, tmp_path):
    archive.hold(made.draft)
    id_, head = archive.put(made.first, made.reviewer, "--retain-until", days(3650))
    archive.put(made.twice, made.reviewer)
    assert sorted(name.rpartition(".")[2] for name in traces(archive, made.first)) == [
        "html",
        "zip",
    ]
    erasing = ("erase", id_, "--reason", "Retention ended", *trusting(made.reviewer), "--key")
    assert "Nothing was erased" in archive(*erasing, f"{made.stranger}.key", code=4)
    assert traces(archive, made.first)
    archive(*erasing, f"{made.reviewer}.key")
    assert "erased the pictures" in archive(*erasing, f"{made.reviewer}.key")
    archive.put(made.twice, made.reviewer)
    archive.hold(made.draft)
    assert not traces(archive, made.first)
    with clock_at(days(6 * 366)):
        output = archive("verify", *trusting(made.reviewer), "--head", head)
        assert f"keep until {days(3650)}" in output
        archive("get", id_, "--out", tmp_path / "got")
        assert "has been erased" in verify(tmp_path / "got", made.reviewer)
        gate(tmp_path / "got", made.reviewer, code=0, more=["--as-of", TODAY])


def test_an_erasure_that_was_cut_short_shows_and_can_be_finished(folder, made):
    id_, _ = folder.put(made.first, made.reviewer)
    name, content = next(item for item in folder.contents() if item[0].startswith("annexes/"))
    folder.write(name, b"damage must not stand in the way")
    erasing = ("erase", id_, "--reason", "Ended", "--key", f"{made.reviewer}.key")
    folder(*erasing, *trusting(made.reviewer))
    (folder.place / name).parent.mkdir()
    folder.write(name, content)
    assert "not erased" in folder("verify", code=4)
    folder(*erasing, *trusting(made.reviewer))
    folder("verify")


def test_an_erased_copy_does_not_erase_the_archive(folder, made, tmp_path):
    erase(copy := shutil.copytree(made.first, tmp_path / "copy"), made.reviewer)
    folder.put(made.first, made.reviewer)
    assert "archive erase" in folder("put", copy, *trusting(made.reviewer), code=2)
    assert traces(folder, made.first)
    other = Archive(tmp_path / "other")
    other.put(copy, made.reviewer)
    assert "erased the pictures" in other("verify")


def test_a_pending_bundle_can_be_discarded_but_not_swapped(archive, made, tmp_path):
    id_ = archive.hold(made.draft)
    (shutil.copytree(made.draft, tmp_path / "other") / "run.log").write_bytes(b"other")
    assert "Another copy" in archive("put", tmp_path / "other", "--pending", code=2)
    archive.write(f"pending/{id_}/bundle.zip", pack({"audit.json": b"{}"}))
    assert "another audit" in archive("get", id_, "--pending", "--out", tmp_path / "got", code=4)
    archive("discard", id_)
    assert [name for name, _ in archive.contents()] == ["archive.json"]


def test_bad_input_names_the_fix(folder, made, tmp_path, monkeypatch):
    put = ("put", made.first, *trusting(made.reviewer))
    for command in (["list"], ["verify"], ["get", "abcd", "--out", tmp_path / "out"]):
        assert "not an archive" in folder(*command, code=2)
    assert "has passed" in folder(*put, "--retain-until", days(-1), code=2)
    assert "Check the year" in folder(*put, "--retain-until", "3036-01-01", code=2)
    assert "Give --trust" in folder("put", made.first, code=2)
    (tmp_path / "index.html").write_bytes(b"mine")
    for place, cause in (
        (tmp_path, "holds other files"),
        (tmp_path / "index.html", "is a file"),
        (made.first / "archive", "is a bundle"),
        ("gs://bucket", "a folder or s3://"),
        ("s3:/bucket", "a folder or s3://"),
        ("", "a folder or s3://"),
    ):
        assert cause in Archive(place)(*put, code=2)
    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, "auditor.archive.s3", raising=False)
        patch.setitem(sys.modules, "boto3", None)
        assert "`s3` extra" in Archive("s3://bucket")("list", code=2)
    id_, _ = folder.put(made.first, made.reviewer, "--retain-until", days(9))
    assert "cannot be shortened" in folder(*put, "--retain-until", days(8), code=2)
    assert "has no audit" in folder("get", "nothing", "--out", tmp_path / "out", code=2)
    assert "no longer pending" in folder("discard", id_, code=2)
    assert "64 characters" in folder("verify", "--head", "", code=2)
    folder.write("archive.json", b'{"auditor-archive": 2}\n')
    assert "Upgrade auditor" in folder("list", code=2)


def test_a_drive_without_links_will_do(folder, made, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    folder.put(made.first, made.reviewer)
    folder("verify", *trusting(made.reviewer))


@given(st.text("a./\\:", max_size=8), st.binary(max_size=20))
def test_a_name_is_refused_or_stays_inside_its_folder(name, content):
    try:
        plain_name(name)
    except ValueError:
        with pytest.raises(VerificationError):
            unpack(pack({name: content}), "a file")
    else:
        assert os.path.normpath(f"/out/{name}") == f"/out/{name}"
        assert unpack(pack({name: content}), "a file") == {name: content}


def test_verify_does_not_depend_on_reading_the_whole_record(folder, made, monkeypatch):
    """One archive holds the work of many releases, some newer than the one that checks it."""
    folder.put(made.first, made.reviewer)
    monkeypatch.setattr("auditor.record.bundle.SCHEMA_VERSION", 0)
    assert "Verified: 1 audit" in folder("verify", *trusting(made.reviewer))
