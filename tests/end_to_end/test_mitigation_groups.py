"""Which findings `auditor mitigate` trains against, and how it sorts the training images."""

import json
import shutil

import numpy as np
import pytest

from auditor.record.digests import digest_file
from auditor.record.naming import WITHHELD, Keyword
from tests.bundles import make_bundle
from tests.end_to_end.shady import (
    CLASSES,
    audited,
    by_column,
    drop_the_training_column,
    figures,
    mitigate,
    read,
    unnamed,
    write_images,
    write_spec,
)
from tests.factories import make_class_naming, make_finding
from tests.signoff.helpers import on, review


def has_it(done, column):
    assert figures(done)["light"] == ("1.0", "0.0")
    return [row[column] == "with" for row in read(done.bundle / "groups.csv")]


DARK = [(position == 0) != (number < 6) for position in (0, 1) for number in range(40)]


def test_a_pattern_is_found_again_in_the_training_images_and_its_echo_is_not(project, stand_ins):
    write_spec(project)
    audited(project, [unnamed(), make_finding("darkness", "ant")])
    done = mitigate(project)
    assert has_it(done, "unnamed pattern 0001 (model-labelled)") == DARK
    assert "Trained against ant: unnamed pattern 0001\n\n" in done.console
    assert "“darkness” is left alone: it picks much the same" in done.console


def test_an_unreviewed_pattern_behind_a_named_finding_is_left_alone(project, stand_ins):
    write_spec(project)
    audited(project, [make_finding("darkness", "ant"), unnamed()])
    done = mitigate(project)
    assert has_it(done, "darkness (model-labelled)") == DARK
    assert "left alone: ant-unnamed pattern 0001" in done.console
    assert "The bundle gives no advice" in done.console


def test_metadata_is_read_from_the_training_table_or_else_from_the_images(project, stand_ins):
    write_spec(project)
    audited(project, [by_column("light = bright", -1, lacking=True)])
    assert has_it(mitigate(project), "light = bright (labelled)") == [not dark for dark in DARK]

    drop_the_training_column(project)
    audited(project, [by_column()])
    done = mitigate(project, out="unseen")
    assert has_it(done, "light = dark (model-labelled)") == DARK

    audited(project, [by_column("site = north")])
    mitigate(project, out="none").assert_refused("Add it to `data.train`")


def test_audit_images_that_sort_alike_give_the_same_weights(project, stand_ins):
    """The others' labels mean the opposite, and they give the pattern another direction."""
    write_spec(project)
    audited(project, [unnamed()])
    first = mitigate(project)
    write_images(project, "held", 30, 15, CLASSES[::-1])
    audited(project, [unnamed((3, 2, 2) * 4)])
    second = mitigate(project, out="other")
    assert (first.code, second.code) == (0, 1)
    assert len({digest_file(done.bundle / "model.safetensors") for done in (first, second)}) == 1


def test_the_advice_chooses_the_findings_and_parts_are_left_out(project):
    write_spec(project)
    shortcut = make_finding("darkness", "ant", "inconclusive", advice="shortcut")
    part = by_column(advice="shortcut", part_of=shortcut.id)
    audited(project, [shortcut, part, make_finding("blur", "ant", advice="follows the labels")])
    done = mitigate(project)
    assert done.console.count("Trained against") == 1
    assert has_it(done, "darkness (model-labelled)") == DARK
    assert "left alone: ant-blur (blur). " in done.console
    assert "light = dark" not in done.console


@pytest.mark.parametrize("advice", ["follows the labels", "unclear"])
def test_what_may_be_a_fair_sign_is_trained_against_only_once_it_is_called_a_bias(project, advice):
    write_spec(project)
    findings = [make_finding("darkness", "ant", advice=advice), make_finding("blur", "ant")]
    bundle = audited(project, findings)
    mitigate(project).assert_refused("ant-darkness", "fair sign", "`auditor review`")
    review(bundle.path, on("ant-darkness", "bias"))
    done = mitigate(project)
    assert has_it(done, "darkness (model-labelled)") == DARK
    assert "gives no advice" not in done.console


def test_mitigate_sorts_the_training_images_as_the_audit_counted_them(project, stand_ins):
    """The column is neither declared nor in the training table, and the annex is then erased."""
    write_spec(project, analyses=["shortcuts"], data={"audit": "held.csv", "train": "train.csv"})
    drop_the_training_column(project)
    bundle = project.folder / "audit"
    first = project.command("run", project.folder / "audit.yaml", "--out", bundle, bundle=bundle)
    first = first.record["findings"][0]
    shutil.rmtree(bundle / "evidence")
    done = mitigate(project)
    assert figures(done)["balanced_accuracy"] == ("0.5", "1.0")
    sides = [[*row.values()][2] == "with" for row in read(done.bundle / "groups.csv")]
    shares = {share["class"]: share["train"] for share in first["shares"]}
    counted = [1 - shares[name] if first["lacking"] else shares[name] for name in CLASSES]
    assert [np.mean(sides[:40]), np.mean(sides[40:])] == pytest.approx(counted)


def test_an_empty_group_is_told_with_the_images_to_collect(project):
    write_spec(project, against=0)
    audited(project)
    mitigate(project).assert_refused(
        "reweighting cannot help", "of ant without “darkness”", "of =bee with “darkness”"
    )


def test_keywords_become_groups(project):
    write_spec(project)
    words = {"ant": ["ant", "darkness"], "=bee": ["brightness", WITHHELD]}
    classes = [
        make_class_naming(name).model_copy(
            update={
                "keywords": [
                    Keyword(
                        word=word,
                        score=0.5,
                        flagged=True,
                        role="class" if word == name else "suspect",
                        withheld=word == WITHHELD,
                    )
                    for word in words[name]
                ]
            }
        )
        for name in CLASSES
    ]
    make_bundle(project.folder / "audit", class_names=CLASSES, classes=classes, findings=[])
    done = mitigate(project, "--from", "keywords")
    assert "ant: darkness\n" in done.console
    assert "=bee: brightness\n" in done.console
    assert figures(done)["light"] == ("1.0", "0.0")
    groups = [row["keywords (model-labelled)"] for row in read(done.bundle / "groups.csv")]
    assert groups.count("conflicting") == 12


def test_a_reviewers_decisions_choose_the_findings(project):
    write_spec(project)
    unsure = make_finding("darkness", "ant", "inconclusive", None)
    others = [make_finding("blur", "ant"), make_finding("sharpness", "ant", expected=True)]
    bundle = audited(project, [unsure, *others])

    def decide(finding, decision):
        entry = {"finding": finding, "decision": decision, "reason": "Seen", "reviewer": "QA"}
        entries = [entry | {"time": "2026-11-20T09:30:00Z"}]
        (bundle.path / "decisions.json").write_text(json.dumps(entries), encoding="utf-8")

    decide("ant-blur", "legitimate")
    mitigate(project).assert_refused("no confirmed finding", "inconclusive: ant-darkness")
    decide("ant-darkness", "bias")
    done = mitigate(project)
    assert "Trained against ant: darkness\n\n" in done.console
    assert "left alone: ant-blur" in done.console
