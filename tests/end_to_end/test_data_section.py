import json

from auditor.instruments.source import Source
from tests.end_to_end.project import GREEN
from tests.end_to_end.shady import write_spec

DATA = {"audit": "held.csv", "train": "train.csv", "quote": ["light"]}


def audited(project, analyses):
    write_spec(project, analyses=analyses, data=DATA)
    return project.command("run", project.folder / "audit.yaml", "--out", project.out)


def test_counting_loads_no_scorer(project, monkeypatch):
    monkeypatch.delattr(Source, "find")
    done = audited(project, ["data_quality"])
    (link,) = done.record["data_quality"]["links"]
    assert (link["concept"], link["train"]) == ("light = bright", [0.85, 0.15])
    assert "Not assessed. The audit did not look for patterns, unusual images or" in done.words


def test_suggestions_are_named_in_the_annex_alone_and_change_no_figure(project, stand_ins):
    project.class_folders(each=25)
    project.picture("images/ant/slip.png", GREEN)
    done = project.run(analyses=["data_quality", "shortcuts"])
    (noted,) = json.loads(done.read("evidence/index.json"))["data_quality"]["wrong_labels"]
    assert (noted["name"], noted["suggested"]) == ("ant/slip.png", "bee")
    assert "Likely wrong labels: 1 of 76 audit images" in done.words
    assert "ant, or bee? ant/slip.png" in done.words
    assert "slip.png" not in done.read("audit.json")
    assert done.accuracy == 75 / 76
