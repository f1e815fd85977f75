import csv
import gzip
import io
import shutil
from pathlib import Path

import numpy as np

from auditor.analyses.image_rows import write_image_rows
from auditor.data.dataset import Dataset
from auditor.models.interface import Outputs
from auditor.tasks.interface import task_of
from tests.end_to_end.project import GREEN, RED, colour_model
from tests.factories import make_record
from tests.signoff.helpers import erase, run

OLD = Path(__file__).parents[1] / "signoff" / "fixtures" / "0.1.0" / "bundle"
STORED = "evidence/images.csv.gz"


def export(project, *options, bundle=None):
    return project.command("export", bundle or project.out, "--format", "images", *options)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def written(tmp_path, probabilities, sides):
    count, classes = probabilities.shape
    names, zeros = [*map(str, range(count))], np.zeros(count, int)
    model = make_record().model.model_copy(update={"classes": [*map(str, range(classes))]})
    images = Dataset(names, names, names, zeros, zeros, {})
    write_image_rows(
        tmp_path / "t.gz", images, Outputs(np.log(probabilities), None), task_of(model), sides
    )
    return rows_of(gzip.decompress((tmp_path / "t.gz").read_bytes()).decode())


def test_each_finding_has_the_images_that_the_record_counts(project, stand_ins):
    rows = [("ant", RED, "day")] * 25 + [("ant", GREEN, "dusk")] * 25
    rows += [("bee", RED, "day")] * 25 + [("bee", GREEN, "dusk")] * 25
    data = project.grouped(rows) | {"subject": "Insects"}
    outcome = project.run(model=colour_model(["ant", "bee"]), data=data, analyses=["shortcuts"])
    table, findings = rows_of(export(project).console), outcome.record["findings"]
    ids = [finding["id"] for finding in findings]
    assert list(table[0]) == ["path", "label", "prediction", "score_ant", "score_bee", *ids]
    assert [row["prediction"] for row in table] == (["ant"] * 25 + ["bee"] * 25) * 2
    first = findings[0]
    with_it = {row["prediction"] for row in table if row[first["id"]] == "yes"}
    without = {row["prediction"] for row in table if row[first["id"]] == "no"}
    assert (with_it, without) == ({first["class"]}, {"ant", "bee"} - with_it)
    assert "As the provider states it: an insect" in outcome.words


def test_images_that_were_not_searched_are_on_no_side(tmp_path):
    sides = {"f1": (np.arange(4) == 0, np.arange(4) == 3)}
    table = written(tmp_path, np.full((4, 2), 0.5), sides)
    assert [row["f1"] for row in table] == ["yes", "", "", "no"]


def test_many_classes_take_little_room(tmp_path):
    probabilities = np.random.default_rng(0).dirichlet([0.003] * 1000, size=600).clip(1e-30)
    table = written(tmp_path, probabilities, sides={})
    scores = np.array([[*row.values()][3:] for row in table], dtype=float)
    np.testing.assert_allclose(scores, probabilities, rtol=0, atol=5.1e-5)
    assert (tmp_path / "t.gz").stat().st_size < probabilities.size / 5


def test_names_stay_text_and_go_with_the_annex(project, tmp_path_factory):
    project.picture("=1+1, é.png", RED)
    project.picture("b.png", GREEN)
    table = project.table("t.csv", [["path", "label"], ["=1+1, é.png", "-a"], ["b.png", "@b"]])
    bundle = project.run(model=colour_model(["-a", "@b"]), data={"audit": table}).bundle
    assert export(project, "--out", project.folder / "rows.csv").code == 0
    rows = rows_of((project.folder / "rows.csv").read_text("utf-8"))
    assert [[*row.values()][:3] for row in rows] == [
        ["'=1+1, é.png", "'-a", "'-a"],
        ["b.png", "'@b", "'@b"],
    ]

    key = tmp_path_factory.mktemp("keys") / "key"
    run("keygen", "--name", "Example", "--out", key, "--no-passphrase")
    run("sign", bundle, "--key", f"{key}.key", "--role", "owner", "--decision", "approve")
    cut = shutil.copytree(bundle, project.folder / "cut")
    (cut / STORED).write_bytes((bundle / STORED).read_bytes()[:-9])
    assert STORED in project.command("verify", cut, "--trust", f"{key}.pub").console
    erase(bundle, key)
    assert not (bundle / STORED).exists()
    for folder, cause in ((cut, "is damaged"), (bundle, "erased"), (OLD, "An earlier release")):
        refused = export(project, "--out", project.folder / "none.csv", bundle=folder)
        assert (refused.code, cause in refused.console) == (2, True)
    assert not (project.folder / "none.csv").exists()
