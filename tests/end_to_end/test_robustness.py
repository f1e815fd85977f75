import re

import numpy as np
import pytest
from PIL import Image, ImageEnhance

from auditor.analyses.inputs import read_inputs
from auditor.analyses.robustness import answers
from auditor.analyses.robustness.analysis import ANALYSIS
from auditor.models import torch_model
from auditor.models.kinds import python as python_kind
from auditor.models.outputs.identity import identify
from auditor.spec.loading import load_policy, load_spec
from auditor.spec.robustness import CHANGES
from tests.end_to_end.project import BLUE, GREEN, RED, colour_model
from tests.signoff import helpers as signoff

PALE = (120, 90, 90)
# It says "lit" when the mean of the red channel is above 0.4.
NETWORK = """
from torch import nn

def build(outputs):
    network = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 2))
    network[-1].weight.data.zero_()[0, 0] = 9
    network[-1].bias.data.zero_()[1] = 3.6
    return network.eval()
"""
OWN = """
def dim(image, strength):
    return image.point(lambda value: max(value - strength, 0))

def same(image, strength):
    return image

def nothing(image, strength):
    pass
"""


@pytest.fixture
def audit(project, monkeypatch):
    # The outputs of a user's own code are never cached, and those of a library's model are.
    monkeypatch.setattr(torch_model, "identify", lambda *given: (*identify(*given)[:2], "fixed"))
    (project.folder / "net.py").write_text(NETWORK)
    (project.folder / "own.py").write_text(OWN)
    rows = [("lit", RED, "day")] * 36 + [("lit", PALE, "dusk")] * 12 + [("lit", PALE, "eclipse")]
    keys = {
        "model": colour_model(["lit", "unlit"]),
        "data": project.grouped(rows + [("unlit", BLUE, "day")] * 40),
        "analyses": [],
    }

    def run(*rules, **more):
        rules = [{"id": str(n), "check": "robustness", **rule} for n, rule in enumerate(rules)]
        return project.run(**keys | ({"policy": {"rules": rules}} if rules else {}) | more)

    run.keys = keys
    return run


def trials(outcome, name="lit"):
    return next(row for row in outcome.record["robustness"] if row["class"] == name)["trials"]


def test_falls_equal_a_direct_count_and_rules_have_three_values(project, audit, monkeypatch):
    mild = {"changes": ["brightness"], "strengths": {"brightness": [0.05]}}
    rules = [
        {"changes": ["brightness"], "max": 0.1},
        mild | {"max": 0.1},
        mild | {"max": 0.05},
        {"changes": ["brightness"], "class": "unlit", "max": 0.1},
        {"changes": ["brightness"], "strengths": {"brightness": [0.3]}, "max": 0.5},
    ]
    outcome = audit(*rules)
    statuses = [rule["status"] for rule in outcome.record["rules"]]
    assert (outcome.code, statuses) == (1, ["fail", "pass", "inconclusive", "pass", "pass"])
    assert outcome.rule("2")["more_images"]
    assert "“dusk” (lighting), the recall of “lit” falls by 100" in outcome.rule("4")["sentence"]

    pictures = [Image.open(project.folder / f"images/shot-{n}.png") for n in range(49)]
    assert len(trials(outcome)) == 8
    for trial in trials(outcome):
        factor = 1 + trial["strength"] * (1 if trial["way"] == "brighter" else -1)
        after = [ImageEnhance.Brightness(image).enhance(factor) for image in pictures]
        missed = np.array([np.asarray(image)[..., 0].mean() / 255 < 0.4 for image in after])
        assert trial["fall"]["value"] == trial["changed"]["value"] == pytest.approx(missed.mean())
        by_group = {group["group"]: group["fall"]["value"] for group in trial["groups"]}
        # "day" is withheld, or the total would give away the one picture of "eclipse".
        assert by_group == pytest.approx({"dusk": missed[36:48].mean()})
    assert outcome.record["robustness"][0]["too_small"] == [
        {"attribute": "lighting", "group": "eclipse", "n": 1}
    ]
    assert "A larger group may be withheld too" in outcome.words
    assert "not a security test" in outcome.words
    assert re.search(r"Art. 15\(4\)[^.]*\. Partial", outcome.words)

    first = outcome.record["robustness"]
    monkeypatch.setattr(answers, "_run", lambda *_: pytest.fail("it was not cached"))
    assert audit(*rules).record["robustness"] == first


def test_own_changes_and_the_sentence_for_the_instructions(project, audit):
    own = {
        "dusk": {"function": "own.py:dim", "strengths": [2, 6, 150]},
        "idle": {"function": "own:same", "strengths": [1]},
    }
    rules = {"changes": ["dusk"], "max": 0.1}, {"changes": ["idle"], "max": 0.1}
    outcome = audit(*rules, robustness={"own": own})
    assert [rule["status"] for rule in outcome.record["rules"]] == ["fail", "not_assessed"]
    assert (
        "Neither “lit” nor “unlit” loses more than 10 points of recall when images are changed "
        "by “dusk” at "
        "strength 6, or at the milder strengths tried. The model gets clearly worse when images "
        "are changed by “dusk” at strength 150"
    ) in outcome.words
    (project.folder / "own.py").write_text(OWN.replace("- strength", "- strength // 50"))
    assert audit(*rules, robustness={"own": own}).rule("0")["status"] == "pass"


def test_grey_scans_pass_without_colour_unless_a_rule_names_it(project, audit):
    for path in (project.folder / "images").iterdir():
        Image.open(path).getchannel("R").save(path)
    rules = {"max": 1}, {"changes": ["colour"], "max": 1}
    outcome = audit(*rules, robustness={"images": 3}, data={"audit": "audit.csv"})
    assert [rule["status"] for rule in outcome.record["rules"]] == ["pass", "not_assessed"]
    assert "colour does not apply" in outcome.rule("0")["sentence"]
    assert len(trials(outcome)) == 39
    assert "a random sample of 6 of the 89 images" in outcome.words


def test_a_predictions_table_is_not_assessed(project, audit):
    rows = [[f"images/shot-{n}.png", n < 49, n >= 49] for n in range(89)]
    table = project.table("p.csv", [["path", "lit", "unlit"], *([p, +a, +b] for p, a, b in rows)])
    outcome = audit({"max": 0.1}, model={"kind": "predictions", "file": table})
    assert (outcome.code, outcome.rule("0")["status"]) == (3, "not_assessed")
    assert "table" in outcome.rule("0")["sentence"]


def test_it_runs_only_when_asked_for_and_counts_its_work(project, audit):
    assert not load_spec(project.spec(**audit.keys | {"analyses": None})).wants("robustness")
    keys = {"analyses": ["robustness"], "robustness": {"changes": ["blur"]}}
    spec = load_spec(project.spec(**audit.keys | keys))
    assert spec.wants("robustness")
    assert ANALYSIS.work(spec, read_inputs(spec)).classified == 3 * 89


def test_the_high_risk_policy_gives_reasons_and_states_the_mildest_strengths():
    policy = load_policy("high-risk")
    assert all(rule.reason for rule in policy.rules)
    mild, strong = policy.on_robustness
    assert mild.strengths == {name: [change.standard[0]] for name, change in CHANGES.items()}
    assert (strong.changes, strong.strengths) == ([], {})


def test_bad_input_is_refused_with_its_cause(audit):
    audit({"changes": ["color"], "max": 0.1}).assert_refused("Did you mean 'colour'?")
    audit({"strengths": {"brightness": [30]}, "max": 0.1}).assert_refused("at most 1")
    for function, cause in (("own:nothing", "returned NoneType"), ("own:gone", "cannot be loaded")):
        own = {"mine": {"function": function, "strengths": [1]}}
        audit({"max": 0.1}, robustness={"own": own}).assert_refused("own.mine.function", cause)


def test_cached_answers_do_not_outlive_the_threshold_that_gave_them(project, monkeypatch):
    def load(spec, load=python_kind.load):
        model = load(spec)
        model.fingerprint = "a file's"  # Your own code is otherwise never cached.
        return model

    monkeypatch.setattr(python_kind, "load", load)
    project.class_folders({"ant": RED, "bee": GREEN})

    def recall_after(threshold):
        decision = {"positive": "ant", "threshold": threshold}
        model = colour_model(["ant", "bee"]) | {"decision": decision}
        done = project.run(model=model, analyses=["robustness"], robustness={"changes": ["blur"]})
        counted = done.read("run.log").count("Classifying audit images: 8 cached")
        return done.record["robustness"][0]["trials"][0]["recall_after"], counted

    assert [recall_after(0.5), recall_after(0.999)] == [(1, 0), (0, 1)]


def test_a_waiver_does_not_cover_a_fall_that_added_images_have_made_worse(project, audit):
    key = project.folder / "reviewer"
    rule = {"changes": ["brightness"], "strengths": {"brightness": [0.3]}, "max": 0.1}
    keys = audit.keys | {"policy": {"rules": [{"id": "dim", "check": "robustness", **rule}]}}
    first = project.run("signed", **keys)
    signed = first.bundle
    signoff.run("keygen", "--name", "Example Reviewer", "--out", key, "--no-passphrase")
    signoff.review(signed, signoff.waive("dim") | {"margin": 0.15})
    signoff.sign(signed, key)

    def pull_request():
        spec = project.spec(**keys, previous="signed")
        return project.command("run", spec, "--out", project.out, "--trust", f"{key}.pub")

    assert pull_request().code == 0
    with (project.folder / "audit.csv").open("a", encoding="utf-8") as table:
        for number in range(50):
            project.picture(name := f"images/added-{number}.png", PALE)
            table.write(f"{name},lit,dusk\n")
    held = pull_request()
    assert held.rule("dim")["value"] > first.rule("dim")["value"] + 0.3
    assert (held.code, "50 added images" in held.console) == (1, True), held.console
