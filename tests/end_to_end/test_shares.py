"""The model says ant for dark pictures, as 34 of 40 ants and 6 of 40 bees were in training."""

import pytest

from auditor.instruments.scorer import Scorer
from tests.end_to_end.shady import read, write_images, write_spec

pytestmark = pytest.mark.usefixtures("stand_ins")


def dark_shares(project):
    """By class: the shares of dark pictures in training and in the audit."""
    done = project.command("run", project.folder / "audit.yaml", "--out", project.out)
    first = done.record["findings"][0]
    return {
        share["class"]: [
            part if part is None or first["class"] == "ant" else 1 - part
            for part in (share["train"], share["audit"])
        ]
        for share in first["shares"]
    }


def rewrite(project, name, columns, rows=slice(None)):
    kept = read(project.folder / name)[rows]
    project.table(name, [columns, *([row[column] for column in columns] for row in kept)])


@pytest.mark.parametrize("columns", [["path", "label", "light"], ["path", "label"]])
def test_training_images_are_sorted_as_the_audits_were(project, columns):
    write_spec(project, analyses=["shortcuts"], data={"audit": "held.csv", "train": "train.csv"})
    for name in ("held.csv", "train.csv"):
        rewrite(project, name, columns)
    assert dark_shares(project) == {
        "ant": pytest.approx([0.85, 0.5]),
        "=bee": pytest.approx([0.15, 0.5]),
    }


def test_a_tie_has_shares_and_a_thin_class_has_none(project):
    write_spec(project, analyses=["shortcuts"], data={"audit": "held.csv", "train": "train.csv"})
    write_images(project, "held", 24, 0)
    rewrite(project, "held.csv", ["path", "label"])
    rewrite(project, "train.csv", ["path", "label"], slice(49))
    assert dark_shares(project) == {"ant": pytest.approx([0.85, 1]), "=bee": [None, 0]}


def test_only_a_sample_is_scored(project, monkeypatch):
    write_spec(project, analyses=["shortcuts"], data={"audit": "held.csv", "train": "train.csv"})
    write_images(project, "train", 90, 9)
    rewrite(project, "held.csv", ["path", "label"])
    embed, seen = Scorer.embed_images, set()
    monkeypatch.setattr(Scorer, "embed_images", lambda s, f: seen.update(f) or embed(s, f))
    assert dark_shares(project)["ant"] == pytest.approx([0.9, 0.5], abs=0.1)
    assert sum(file.path.parent.name == "train" for file in seen) <= 120


def test_a_tie_that_a_column_names_has_that_columns_shares(project):
    """One ant and one bee have the other class's light, so the pictures' own shares differ."""
    data = {"audit": "held.csv", "train": "train.csv", "quote": ["site"]}
    write_spec(project, analyses=["shortcuts"], data=data)
    for name, each in (("held", 24), ("train", 40)):
        rows = read(project.folder / write_images(project, name, each, 1))
        cells = ([r["path"], r["label"], "north" if r["label"] == "ant" else "south"] for r in rows)
        project.table(f"{name}.csv", [["path", "label", "site"], *cells])
    done = project.command("run", project.folder / "audit.yaml", "--out", project.out)
    (tie,) = (f for f in done.record["findings"] if f["named_by"] == "metadata")
    shares = {s["class"] == tie["class"]: (s["train"], s["audit"]) for s in tie["shares"]}
    assert shares == {True: (1, 1), False: (0, 0)}
