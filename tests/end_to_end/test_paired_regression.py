"""`regression` and `diff` compare two models image by image."""

import csv
import io

import pytest

from auditor.record.bundle import CASES
from tests.end_to_end.project import colour_model
from tests.end_to_end.releases import LABELS, NO_WORSE, ROWS, WEST, N, spoiled
from tests.signoff.helpers import erase, gate, run, sign

FIRST = spoiled(ROWS >= 0, 40)
MENDED = FIRST & (ROWS >= 4)
SOME = ROWS[:300]
ANY_DATA = NO_WORSE | {"same_data": False}


def test_four_mended_and_none_broken_pass_and_the_gate_still_knows_after_an_erasure(versions):
    signed = versions.signed(FIRST, [NO_WORSE], rows=SOME).bundle
    second = versions.audit(MENDED, [NO_WORSE], rows=SOME[::-1], out="second")
    assert (second.code, second.rule("no-worse")["high"] < 0.005) == (0, True), second.console
    assert "fixes 4 mistakes and makes 0 new mistakes" in second.console
    assert "images/3.png bee ant bee fixed" in second.words
    assert "images/3.png" not in second.read("audit.json")
    listed = csv.DictReader(io.StringIO(run("diff", signed, second.bundle, "--format", "images")))
    assert sorted(row["path"] for row in listed) == [f"images/{n}.png" for n in range(4)]
    paired = "accuracy: 86.7% -> 88% (change 1.3 points, 95% interval -0.2 to 3.4)"
    assert paired in run("diff", signed, second.bundle)

    sign(second.bundle, versions.key)
    for bundle in (signed, second.bundle):
        erase(bundle, versions.key)
    gate(second.bundle, versions.key, code=0, more=("--model", signed.with_name("scores.csv")))
    assert paired in run("diff", signed, second.bundle)
    unpaired = versions.audit(MENDED, [NO_WORSE | {"max": 0.03}], rows=SOME)
    assert (unpaired.code, "was erased" in unpaired.rule("no-worse")["sentence"]) == (3, True)
    assert "independent samples" in run(
        "diff", second.bundle, versions.audit(FIRST, [NO_WORSE], rows=SOME).bundle
    )


def test_added_removed_or_relabelled_images_hide_no_loss(versions):
    versions.signed(FIRST, [ANY_DATA], rows=SOME)
    broken = spoiled(ROWS >= 100, 20)
    routes = {
        "as it is": {"rows": SOME},
        "easy images added": {"rows": ROWS},
        "removed": {"rows": SOME[~broken[:300]]},
        "most removed": {"rows": SOME[200:]},
        "replaced": {"rows": ROWS[:320][~broken[:320]]},
        "relabelled": {"rows": SOME, "labels": LABELS ^ broken},
    }
    for route, keys in routes.items():
        outcome = versions.audit(FIRST | broken, [ANY_DATA], **keys)
        assert (outcome.code, outcome.rule("no-worse")["high"] > 20 / 300) == (3, True), route
    assert versions.audit(MENDED, [ANY_DATA]).code == 0
    assert versions.audit(MENDED | (ROWS >= 300), [ANY_DATA]).code == 3
    assert versions.audit(MENDED, [ANY_DATA], rows=SOME[:-2]).code == 0
    other = versions.audit(FIRST, [ANY_DATA], rows=ROWS[300:])
    assert "independent samples" in other.rule("no-worse")["sentence"]


def test_a_loss_in_one_class_or_group_shows_though_the_other_gains(versions):
    rules = [NO_WORSE | {"id": metric, "metric": metric} for metric in ("recall", "gap", "auc")]
    keys = {"data": {"attributes": ["site"]}}
    versions.signed(FIRST, rules, **keys)
    assert versions.audit(MENDED, rules, **keys).code == 0
    worse = versions.audit(spoiled(LABELS & WEST, 80), rules, **keys)
    assert [worse.rule(id_)["status"] for id_ in ("recall", "gap")] == ["fail", "fail"]


def test_a_changed_annex_exits_4(versions):
    signed = versions.signed(FIRST, [NO_WORSE], rows=SOME).bundle
    second = versions.audit(MENDED, [NO_WORSE], rows=SOME, out="second").bundle
    (signed / CASES).write_bytes((second / CASES).read_bytes())
    assert versions.audit(MENDED, [NO_WORSE], rows=SOME).code == 4
    run("diff", signed, second, code=4)


@pytest.mark.parametrize("task", ["single-label", "multi-label"])
def test_an_annex_with_only_the_table_of_images_is_paired_by_name(versions, task):
    """As 0.2.0 wrote it."""
    model = {"kind": "predictions", "file": "scores.csv", "classes": ["ant", "bee"], "task": task}
    first = versions.audit(FIRST, [NO_WORSE], out="signed", model=model).bundle
    (first / CASES).unlink()
    sign(first, versions.key)
    second = versions.audit(MENDED, [NO_WORSE], model=model)
    assert second.code == 0, second.console
    assert "fixes 4 mistakes and makes 0 new mistakes" in second.console
    assert versions.audit(MENDED, [ANY_DATA], model=model, rows=ROWS[: N - 1]).record["unpaired"]


def test_diff_covers_robustness(project):
    project.class_folders(each=12)
    keys = {"analyses": ["robustness"], "robustness": {"changes": ["colour"]}}
    first = project.run("first", **keys)
    code = (
        (project.folder / "net.py").read_text("utf-8").replace("bias=False),\n    )", "),\n    )")
    )
    fragile = code.replace(
        "    return", "    network[-1].bias.data = torch.tensor([3.0, 0, 0])\n    return"
    )
    (project.folder / "fragile.py").write_text(fragile, encoding="utf-8")
    second = project.run("second", **keys, model=colour_model() | {"name": "fragile:build"})
    lines = run("diff", first.bundle, second.bundle).split("Robustness\n")[1].splitlines()
    assert "fall in the recall of" in lines[0]
    assert "not paired" not in lines[0]
    assert "both audits have" in run("diff", first.bundle, second.bundle)
