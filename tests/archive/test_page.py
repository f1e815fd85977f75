"""index.html, in a browser and with the outside tools that its steps name."""

import json
import shutil
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
from playwright.sync_api import expect

from auditor.record.digests import digest_bytes
from tests.archive.helpers import Archive, follow_the_page
from tests.browsers import chromium, misfits
from tests.bundles import make_bundle
from tests.factories import make_policy
from tests.signoff.helpers import (
    ACCURACY,
    days,
    gate,
    litter,
    run,
    sign,
    snapshot,
    through_git,
    trusting,
)

FIXTURES = sorted(file.parent for file in Path(__file__).parent.glob("fixtures/*/head.txt"))


def test_a_browser_shows_each_audit_and_every_link_leads_somewhere(folder, made):
    folder.put(made.twice, made.reviewer)
    folder.put(made.second, made.reviewer)
    with chromium() as browser:
        page = browser.new_page()
        page.goto((folder.place / "index.html").as_uri())
        newest, oldest = page.locator("#audits tbody tr").all_inner_texts()
        links = page.evaluate("[...document.links].map(link => link.href)")
        assert misfits(page) == []
    assert "sorter 2 <b>β</b>" in newest
    assert "Example Owner approved as owner" in oldest
    assert "not trusted" in oldest
    assert len(links) == 10
    assert all(Path(unquote(urlparse(link).path)).is_file() for link in links)


def test_the_report_with_pictures_shows_a_later_rejection(folder, made, tmp_path):
    policy = make_policy(ACCURACY, roles=["owner", "compliance"])
    bundle, trust = make_bundle(tmp_path / "b", policy=policy).path, trusting(made.reviewer)
    run("sign", bundle, "--key", f"{made.reviewer}.key", "--role", "owner", "--decision", "approve")
    sign(bundle, made.stranger, "compliance", "reject")
    id_, head = folder.put(bundle, made.reviewer)
    with chromium() as browser:
        page = browser.new_page()
        page.goto((folder.place / "index.html").as_uri())
        page.get_by_role("link", name="Report with pictures").click()
        expect(page.locator(".verdict .word").first).to_contain_text("Rejected")
        assert "Waiting for" not in page.inner_text("body")
        assert page.locator("img").count()
    assert "Warning" not in folder("verify", *trust, "--head", head)
    (report,) = folder.place.glob("annexes/*/*.html")
    folder.write(report, report.read_bytes().replace(b"Rejected", b"Approved"))
    assert f"changed: annexes/{id_}/{report.name}" in folder("verify", code=4)
    folder("erase", id_, "--reason", "Ended", "--key", f"{made.reviewer}.key", *trust)
    assert not list(folder.place.glob("annexes/*/*"))
    assert "Warning" not in folder("verify", *trust, "--head", head)


def test_the_steps_work_without_auditor(folder, made, tmp_path):
    id_, _ = folder.put(made.twice, made.reviewer)
    _, head = folder.put(made.second, made.reviewer)
    before = snapshot(folder.place)
    said = follow_the_page(folder.place, tmp_path, id_)
    assert (said.count("Verified OK"), "FAILED" in said, head in said) == (2, False, True), said
    assert all(f"Fingerprint: {key.stem}" in said for key in folder.place.glob("keys/*"))
    assert snapshot(folder.place) == before
    key = f"{made.reviewer}.key"
    folder("erase", id_, "--reason", "Ended", "--key", key, *trusting(made.reviewer))
    said = follow_the_page(folder.place, tmp_path)
    assert (said.count("Verified OK"), "FAILED" in said, "Ended" in said) == (3, False, True), said


@pytest.mark.parametrize("harm", ["file", "file and entry", "added", "key", "annex", "chain"])
def test_the_steps_see_harm(folder, made, tmp_path, harm):
    folder.put(made.second, made.reviewer)
    folder.put(made.first, made.reviewer)
    entry = json.loads(dict(folder.contents())["index/000002.json"])
    if harm.startswith("file"):
        folder.write(f"{entry['folder']}/decisions.json", b"[]")
    if harm == "file and entry":
        entry["files"]["decisions.json"] = digest_bytes(b"[]")
    elif harm == "added":
        folder.write(f"{entry['folder']}/better-report.pdf", b"")
    elif harm == "key":
        other = Path(f"{made.stranger}.pub").read_bytes()
        folder.write(f"keys/{entry['signers'][0]['key']}.pub", other)
    elif harm == "annex":
        entry["annex"] = None
    elif harm == "chain":
        folder.write("index/000001.json", None)
    folder.write("index/000002.json", json.dumps(entry).encode())
    assert "FAILED" in follow_the_page(folder.place, tmp_path)


def test_the_steps_leave_litter_out_of_the_checked_copy(folder, made, tmp_path):
    folder.put(made.first, made.reviewer)
    litter(folder.place)
    said = follow_the_page(folder.place, tmp_path)
    assert ("Verified OK" in said, "FAILED" in said) == (True, False), said
    checked = Path(said.rpartition("The checked copy is in ")[2].strip())
    assert (checked / "record.pdf").is_file()
    assert not [*checked.glob("._*"), *checked.glob("desktop.ini")]


def test_there_is_a_fixture():
    assert FIXTURES


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda folder: folder.name)
def test_an_old_archive_through_git_and_a_mac(fixture, made, tmp_path):
    archive = Archive(litter(through_git(fixture / "archive", tmp_path)))
    assert b"\r\n" in (archive.place / "index" / "000001.json").read_bytes()
    head, key = (fixture / "head.txt").read_text(encoding="utf-8"), fixture / "reviewer.pub"
    assert "Verified: 2 audits" in archive("verify", "--head", head, *trusting(key))
    id_ = archive("list").split()[0]
    archive("get", id_, "--out", tmp_path / "got")
    assert "line ends" not in gate(tmp_path / "got", key, code=0)
    archive.put(tmp_path / "got", key, "--retain-until", days(36000))
    assert "Warning" not in archive("verify", "--head", head, *trusting(key))


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda folder: folder.name)
def test_an_archive_of_an_earlier_release(fixture, made, tmp_path):
    archive = Archive(shutil.copytree(fixture / "archive", tmp_path / "archive"))
    head, key = (fixture / "head.txt").read_text(encoding="utf-8"), fixture / "reviewer.pub"
    said = archive("verify", "--head", head, *trusting(key))
    assert ("Verified: 2 audits" in said, "Warning" in said) == (True, False)
    page = (archive.place / "index.html").read_bytes()
    archive.write("index.html", page.replace(b"FAILED", b"OK"))
    assert "changed: index.html" in archive("verify", code=4)
    archive.write("index.html", page)
    assert "FAILED" not in follow_the_page(archive.place, tmp_path)
    *signed, pending, _head = (line.split()[0] for line in archive("list").splitlines())
    for id_ in signed:
        archive("get", id_, "--out", tmp_path / id_)
        gate(tmp_path / id_, key, code=0)
    archive("get", pending, "--pending", "--out", tmp_path / pending)
    archive.put(made.third, made.reviewer)
    assert "Warning" not in archive("verify", "--head", head, *trusting(key, made.reviewer))
