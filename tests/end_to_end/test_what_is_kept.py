"""What outlives an erasure gives away no tiny group's result and none of the machine's folders."""

import base64
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from pypdf import PdfReader

from auditor.analyses.withholding import withhold
from auditor.record.bundle import open_bundle
from auditor.record.explanations import Explanation, GradCamMetrics
from auditor.runtime.journal import journal, log
from auditor.signoff.previous import load_previous
from auditor.spec.loading import load_spec
from auditor.spec.places import Places, without_folders
from tests.end_to_end.project import GREEN, RED, colour_model
from tests.factories import make_record
from tests.needs import tool
from tests.signoff.helpers import erase, run, snapshot

OLD = Path(__file__).parents[1] / "signoff" / "fixtures" / "0.1.0" / "bundle"


def tiny_parts(node):
    """Everything in a record's JSON that is marked too small and has an image."""
    if isinstance(node, dict):
        if node.get("too_small") and node.get("n", 1):
            yield node
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from tiny_parts(child)


def results(part):
    about = {"class", "group", "name", "n", "units", "examined", "too_small", "covers", "reason"}
    figures = part.get("accuracy", part)
    return {value for key, value in figures.items() if key not in about}


def test_a_signed_and_erased_bundle(project, real_pdfs, tmp_path_factory):
    rows = [("ant", RED, "day")] * 11 + [("ant", RED, "night")] * 11 + [("ant", GREEN, "dusk")]
    elsewhere = tmp_path_factory.mktemp("home of Jo Doe")
    shutil.move(project.folder / "net.py", elsewhere)
    model = colour_model() | {"name": f"{elsewhere}/net.py:build"}
    groups = {"checked_labels": str(elsewhere / "checked.csv")}
    outcome = project.run(model=model, data=project.grouped(rows), groups=groups)
    bundle = outcome.bundle
    assert [part["n"] for part in tiny_parts(outcome.record)] == [1, 1]
    assert [cell["recall"] for cell in outcome.record["attributes"][0]["cells"]] == [None, None, 1]
    assert "audit: ./audit.csv" in outcome.read("audit.yaml")
    assert load_spec(bundle / "audit.yaml") == load_spec(project.folder / "audit.yaml")

    run("keygen", "--name", "Example", "--out", elsewhere / "key", "--no-passphrase")
    signer = ("--key", elsewhere / "key.key", "--role", "owner", "--decision", "approve")
    run("sign", bundle, *signer)
    erase(bundle, elsewhere / "key")
    records = [(bundle / "audit.json").read_bytes()]
    texts = [run("export", bundle, "--format", f) for f in ("sarif", "cyclonedx", "markdown")]
    for path, content in snapshot(bundle).items():
        if path.suffix == ".pdf":
            records += PdfReader(path).attachments["audit.json"]
            content = subprocess.check_output([tool("pdftotext"), "-raw", path, "-"])
        elif path.name.endswith(".dsse.json"):
            content = base64.b64decode(json.loads(content)["payload"])
        texts.append(content.decode())
    assert len(records) == 3
    assert {
        r for record in records for p in tiny_parts(json.loads(record)) for r in results(p)
    } == {None}
    everything = "".join("".join(texts).split())
    for folder in (project.folder.name, project.folder.parent.name, "JoDoe"):
        assert folder not in everything


def test_an_earlier_releases_results_are_not_carried_on(project):
    project.class_folders()
    declared = [a.name for a in open_bundle(OLD).record.attributes]
    data = {"audit": "images", "quote": declared}
    previous = load_previous(load_spec(project.spec(previous=str(OLD), data=data)))
    (first, *rest) = previous.attributes
    cells = [first.cells[0].model_copy(update={"too_small": True}), *first.cells[1:]]
    attributes = [first.model_copy(update={"cells": cells}), *rest]
    record = make_record().model_copy(
        update={"previous": previous.model_copy(update={"attributes": attributes})}
    )
    before, after = (list(tiny_parts(r.previous.model_dump())) for r in (record, withhold(record)))
    assert any(results(part) != {None} for part in before)
    assert [results(part) for part in after] == [{None}] * len(before)


def test_a_tiny_cells_maps_change_nothing_that_is_kept():
    def kept(wrong):
        counts = {"day": (50, 40, 4), "night": (50, 20, 6), "dusk": (1, 1, wrong)}
        cells = [
            {"class": "cat", "group": group, "examined": n, "too_small": n < 10}
            | {"on_features": on, "wrong_on_features": missed, "features_found": on}
            for group, (n, on, missed) in counts.items()
        ]
        maps = GradCamMetrics(m1=(10 + wrong) / 101, m2=61 / 101, m3=0.3 + 0.6 * wrong, cells=cells)
        explained = {"lighting": Explanation(gradcam=maps, tcav=None)}
        record = make_record().model_copy(update={"explanations": explained})
        return withhold(record).explanations["lighting"].gradcam

    assert kept(0) == kept(1)
    assert (kept(1).m1, kept(1).m2, kept(1).m3) == pytest.approx((0.1, 0.6, 0.2))


def test_the_log_names_no_folder(tmp_path, capsys):
    (cache := tmp_path / "Jo Doe" / "cache").mkdir(parents=True)
    with journal(tmp_path / "run.log"):
        log.warning("The cache %s was damaged, as was '%s'.", cache / "a.sqlite", cache / "b")
    assert str(cache) in capsys.readouterr().err
    line = (tmp_path / "run.log").read_text("utf-8")
    assert line.endswith("The cache .../a.sqlite was damaged, as was '.../b'.\n")


@pytest.mark.parametrize(
    "text", ["/m/01g317", "and/or 1/2", "https://example.org/usr/bin", "timm/resnet18", "a / b/c"]
)
def test_what_only_looks_like_a_path_stays(text):
    assert without_folders(text) == text


def test_files_of_one_name_stay_apart():
    places = Places(Path("/project"))
    paths = [Path(f"/{folder}/labels.csv") for folder in ("a", "b", "a", "project")]
    short = [places.shorten(path) for path in paths]
    assert short == [".../labels.csv", ".../.../labels.csv", ".../labels.csv", "./labels.csv"]
    assert [Path(places.real[name]) for name in short] == paths
