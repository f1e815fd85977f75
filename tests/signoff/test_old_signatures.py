"""A bundle that an earlier release signed still verifies, gates and renders."""

import datetime
import json
import shutil
from pathlib import Path

import pytest

from auditor.policy.evaluate import evaluate
from auditor.record.bundle import open_bundle
from auditor.report.render import render_html
from tests.signoff.helpers import gate, run, verify
from tests.signoff.stored_formats import outline

FIXTURES = sorted(file.parent for file in Path(__file__).parent.glob("fixtures/*/trust.yaml"))


def test_there_is_a_fixture():
    assert FIXTURES


@pytest.mark.parametrize("erased", [False, True])
@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda folder: folder.name)
def test_an_old_bundle(fixture, erased, tmp_path):
    bundle, trust = shutil.copytree(fixture / "bundle", tmp_path / "b"), fixture / "trust.yaml"
    if erased:
        shutil.copy(next(fixture.glob("*erasure*")), bundle / "signatures")
        shutil.rmtree(bundle / "evidence")
        for name in ("report.html", "report.pdf"):
            (bundle / name).unlink()
    released = datetime.date.fromisoformat((fixture / "released.txt").read_text("utf-8").strip())
    assert ("has been erased" in verify(bundle, trust)) == erased
    gate(bundle, code=1)
    gate(bundle, trust, code=0, more=["--model", fixture / "weights", "--as-of", released])
    later = released + datetime.timedelta(days=91)
    gate(bundle, trust, code=1, more=["--model", fixture / "weights", "--as-of", later])
    assert "Listing photo sorter" in render_html(open_bundle(bundle))
    (bundle / "run.log").write_bytes(b"")
    verify(bundle, trust, code=4)


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda folder: folder.name)
def test_no_stored_key_is_dropped_and_no_new_one_is_required(fixture):
    now = outline()
    for name, old in json.loads((fixture / "keys.json").read_bytes()).items():
        assert set(old["keys"]) <= set(now[name]["keys"]), name
        assert set(old["choices"]) <= set(now[name]["choices"]), name
        assert set(now[name]["required"]) <= set(old["required"]), name


@pytest.mark.parametrize("name", ["demo", "every-check"])
@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda folder: folder.name)
def test_an_old_record_is_judged_as_it_was(fixture, name):
    """The gate works each rule out again, so a changed check would change past releases."""
    folder = fixture / "records" / name
    record = open_bundle(folder).record
    assert {r.id: r.status for r in evaluate(record)} == {r.id: r.status for r in record.rules}
    assert record.system.name in run("export", folder, "--format", "cyclonedx")
