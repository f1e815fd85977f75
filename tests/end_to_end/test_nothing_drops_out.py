"""A rule passes only on all that it claims to judge. Each case has a clean twin that passes."""

import json

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageEnhance

from auditor import engine, run_audit
from tests.data.scenes import scene
from tests.end_to_end.project import ANIMALS, BLUE, COLOURS, RED

TWO = ANIMALS[:2]
GAP = {"id": "gap", "check": "gap", "max": 0.2}
ACCURACY = {"id": "accuracy", "check": "accuracy", "min": 0.8}


def listed(project, groups):
    """Save tables for groups of so many images, of which the model gets such a share right."""
    rows, answers = [], [["path", *TWO]]
    for group, (count, share) in groups.items():
        for number in range(count):
            path, label = f"images/{len(rows)}.png", number % 2
            if not (project.folder / path).exists():
                project.picture(path, size=8)
            rows.append([path, TWO[label], group])
            said = label if number < share * count else 1 - label
            answers.append([path, *((0.1, 0.9) if said else (0.9, 0.1))])
    project.table("audit.csv", [["path", "label", "site"], *rows])
    project.table("answers.csv", answers)
    return rows


def keys(*rules, **data):
    return {
        "model": {"kind": "predictions", "file": "answers.csv", "classes": TWO},
        "data": {"audit": "audit.csv", "attributes": ["site"], **data},
        "policy": {"rules": list(rules)},
    }


@pytest.mark.parametrize(("blank", "code"), [((100, 0.3), 1), ((100, 1), 0), ((4, 0), 0)])
def test_images_with_no_value_are_judged(project, blank, code):
    listed(project, {"a": (100, 1), "b": (100, 1), "": blank})
    outcome = project.run(**keys(GAP))
    assert outcome.code == code
    assert ("count as a group" in outcome.rule("gap")["sentence"]) == (blank[0] > 4)


def test_a_few_blanks_in_each_class_hold_nothing_back(project):
    listed(project, {"a": (120, 1), "b": (120, 1), "": (12, 1)})
    assert project.run(**keys(GAP)).code == 0


@pytest.mark.parametrize(("lost", "code"), [(0, 0), (1, 0), (20, 3), (60, 3)])
def test_a_group_that_lost_its_files_holds_the_rule(project, lost, code):
    rows = listed(project, {"a": (120, 1), "c": (60, 1)})
    for path, *_ in rows[120 : 120 + lost]:
        (project.folder / path).unlink()
    spec = keys(GAP | {"max": 0.3})
    spec["policy"]["max_skipped"] = 0.01 if lost < 2 else 0.34 if lost == 60 else 0.12
    outcome = project.run(**spec)
    assert (outcome.code, outcome.rule("gap")["status"] == "pass") == (code, not code)
    assert not code or "“c”" in outcome.rule("gap")["sentence"]


def test_a_slip_in_a_conditional_rule_is_refused(project):
    listed(project, {"a": (40, 1), "b": (40, 1)})
    rule = GAP | {"if_declared": True}
    for slip in ("stie", "sites", "sitr"):
        project.run(**keys(ACCURACY, rule | {"attribute": slip})).assert_refused("mean 'site'?")
    assert project.run(**keys(ACCURACY, rule | {"attribute": "skin"})).code == 0


CHECKS = [{"check": check, "max": at} for check in ("gap", "equalized_odds") for at in (0.3, 0.5)]
CHECKS += [{"check": "demographic_parity", "max": 0.3}, {"check": "four_fifths", "min": 0.5}]
CHECKS += [
    {"check": check, "min": at}
    for check in ("accuracy", "recall", "precision", "worst_group")
    for at in (0.6, 0.85)
]
LOSSES = ["files", "half the files", "values", "rows", "rows with their labels"]


@settings(
    max_examples=25,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.lists(
        st.tuples(st.sampled_from([60, 150]), st.sampled_from([0.9, 1])), min_size=1, max_size=2
    ),
    st.tuples(st.sampled_from([20, 28, 80]), st.sampled_from([0, 0.3])),
    st.sampled_from(LOSSES),
    st.sampled_from([0.02, 1]),
    st.integers(0, 5),
)
def test_losing_a_group_never_turns_a_failure_into_a_pass(
    project, monkeypatch, strong, weak, loss, max_skipped, choice
):
    monkeypatch.setattr(engine, "write_reports", lambda *_: [])
    groups = dict(zip("ab", strong, strict=False)) | {"weak": weak}
    victim = list(groups)[choice] if choice < len(strong) - 1 else "weak"
    rows = listed(project, groups)

    def statuses(main, joined):
        project.table("audit.csv", main)
        project.table("more.csv", joined)
        rules = [{"id": str(n), **rule} for n, rule in enumerate(CHECKS)]
        spec = keys(*rules, join=["more.csv"])
        spec["policy"]["max_skipped"] = max_skipped
        return [rule.status for rule in run_audit(project.spec(**spec), project.out).record.rules]

    main, joined = [["path", "label"], *(r[:2] for r in rows)], [["path", "site"]]
    before = statuses(main, joined + [r[::2] for r in rows])
    if "files" in loss:
        gone = [path for path, _, group in rows if group == victim]
        for path in gone[len(gone) // 2 :] if "half" in loss else gone:
            (project.folder / path).unlink()
    elif loss == "values":
        rows = [[path, label, "" if group == victim else group] for path, label, group in rows]
    elif loss == "rows with their labels":
        main, joined = [["path", "note"], *([r[0], "x"] for r in rows)], [["path", "label", "site"]]
    kept = [r for r in rows if "rows" not in loss or r[2] != victim]
    after = statuses(main, joined + [r if "labels" in loss else r[::2] for r in kept])
    assert "fail" in before
    pairs = zip(CHECKS, before, after, strict=False)
    assert not [check for check, *change in pairs if change == ["fail", "pass"]]


@pytest.mark.parametrize("train", ["train", "gone.csv"])
def test_training_data_that_cannot_show_an_overlap_holds_the_verdict(project, train):
    listed(project, {str(person): (4, 1) for person in range(30)})
    project.picture("train/ant/0.png")
    head, first = ["path", "label", "site"], ["train/ant/0.png", "ant", "x"]
    project.table("gone.csv", [head, first, *([f"gone-{n}.png", "ant", "y"] for n in range(3))])
    project.table("whole.csv", [head, first])
    data = {"unit": "site", "attributes": []}
    outcome = project.run(**keys(ACCURACY, train=train, **data))
    assert (outcome.code, outcome.rule("data.train")["status"]) == (3, "not_assessed")
    assert project.run(**keys(ACCURACY, train="whole.csv", **data)).code == 0


def tinted(image, colour):
    pixels = np.asarray(image.resize((64, 64)), int)[..., None] // 3 + np.array(colour) * 0.7
    return Image.fromarray(pixels.astype(np.uint8))


@pytest.mark.parametrize(("limit", "code"), [(0.6, 3), (0.3, 0)])
def test_no_rule_passes_because_of_near_copies(project, stand_ins, limit, code):
    """The model is right on all 30 near copies, and on 21 of the 30 other images."""
    for number in range(60):
        name = ANIMALS[number % 3]
        colour = COLOURS[name] if number < 51 else COLOURS[ANIMALS[number % 3 - 1]]
        image = tinted(scene(number), np.array(colour) * (1 - number / 600))  # so scores differ
        project.save(f"images/{name}/{number}.png", image)
        if number < 30:
            project.save(f"train/{name}/{number}.png", ImageEnhance.Brightness(image).enhance(0.8))
    policy = {"rules": [ACCURACY | {"min": limit}]}
    outcome = project.run(data={"audit": "images", "train": "train"}, policy=policy, analyses=None)
    (recount,) = outcome.record["recounts"]
    assert (outcome.accuracy, recount["performance"]["accuracy"]["value"]) == (51 / 60, 21 / 30)
    assert outcome.rule("accuracy")["low"] > limit
    whole, apart = (part["performance"]["means"] for part in (outcome.record, recount))
    assert all(apart[name]["value"] < whole[name]["value"] for name in ("specificity", "f1", "auc"))
    assert outcome.code == project.command("gate", project.out).code == code
    annex = json.loads(outcome.read("evidence/index.json"))
    assert [pair["name"] for pair in annex["near_copies"]] == [
        pair["training_name"] for pair in annex["near_copies"]
    ]
    assert outcome.read("report.html").count('class="pair"') == 12
    assert "With them Without them Accuracy 85" in outcome.words
    sides = [
        f[side] for f in annex["findings"].values() for side in ("with_concept", "without_concept")
    ]
    shown = {picture["name"] for side in sides for picture in side}
    assert shown.isdisjoint(pair["name"] for pair in annex["near_copies"])


def test_the_other_reading_of_a_picture_is_tried(project):
    """Some bees are stored green, under a transparency that a viewer shows as white."""
    project.class_folders(each=20)
    for number in range(6):
        image = Image.open(project.picture(f"images/bee/clear-{number}.png", (120, 200, 20)))
        alpha = np.zeros((16, 16), np.uint8)
        image.putalpha(Image.fromarray(alpha))
        image.putpixel((number, 0), (*BLUE, 255) if number else (*RED, 255))
        image.save(project.folder / f"images/bee/clear-{number}.png")
    policy = {"rules": [ACCURACY | {"min": 0.7}]}
    unsaid = project.run(policy=policy)
    assert (unsaid.code, unsaid.accuracy) == (3, 60 / 66)
    assert "6 of 66 images" in unsaid.rule("data.decoding")["sentence"]
    assert "As viewed As stored" in unsaid.words
    for decoding, right in (("stored", 66), ("viewer", 60)):
        said = project.run(data={"audit": "images", "decoding": decoding}, policy=policy)
        assert (said.code, said.accuracy, said.record["recounts"]) == (0, right / 66, [])
