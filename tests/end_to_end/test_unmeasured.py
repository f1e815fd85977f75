"""A pull request is held if it no longer measures what a rule of the signed audit judged."""

import shutil

import pytest

from auditor.analyses.inputs import read_inputs
from auditor.analyses.methods import method_digests
from auditor.analyses.robustness.own import _load
from auditor.spec.loading import load_spec
from auditor.spec.robustness import OwnChange
from tests.end_to_end.project import BLUE, RED, colour_model
from tests.end_to_end.test_robustness import NETWORK, OWN
from tests.signoff.helpers import ACCURACY, SHORTCUTS, run, sign

pytestmark = pytest.mark.usefixtures("stand_ins")


def assert_held(project, keys, routes):
    """Each route is the spec's edited keys, and what the console says. Unedited, it passes."""
    key = project.folder / "reviewer"
    run("keygen", "--name", "Example Reviewer", "--out", key, "--no-passphrase")
    trusted = ("--trust", f"{key}.pub")
    project.command("run", project.spec(**keys), "--out", project.folder / "signed")
    sign(project.folder / "signed", key)
    outcomes = []
    for edits, said in [({}, "Verdict: pass"), *routes]:
        spec = project.spec(**keys | edits, previous="signed")
        outcome = project.command("run", spec, "--out", project.out, "--verdict-only", *trusted)
        outcomes.append((outcome.code, said if said in outcome.console else outcome.console))
    assert outcomes == [(0, "Verdict: pass"), *((3, said) for _, said in routes)]


def test_a_change_to_the_images_that_is_dropped_or_weakened(project):
    (project.folder / "net.py").write_text(NETWORK)
    (project.folder / "own.py").write_text(OWN)
    (project.folder / "mild.py").write_text(OWN.replace("- strength", "- 1"))
    dusk = {"function": "own.py:dim", "strengths": [2, 6]}
    rule = {"id": "robust", "check": "robustness", "changes": ["dusk"], "max": 0.5}
    keys = {
        "model": colour_model(["lit", "unlit"]),
        "data": project.grouped([("lit", RED, "day"), ("unlit", BLUE, "day")] * 10),
        "analyses": [],
        "policy": {"rules": [rule]},
        "robustness": {"own": {"dusk": dusk}},
    }
    routes = [
        ({"robustness": {"own": {"dusk": dusk | {"strengths": [2]}}}}, "“dusk” at strength 6"),
        ({"robustness": {"own": {"dusk": dusk | {"function": "mild.py:dim"}}}}, "own.dusk`"),
    ]
    assert_held(project, keys, routes)


def test_a_changes_code_is_followed_through_its_imports_whatever_its_line_ends(tmp_path):
    def code(folder, text=OWN, level="1", unused="", scale="1"):
        (package := tmp_path / folder / "dimming").mkdir(parents=True)
        (package / "__init__.py").write_text("from dimming.light import dim")
        (package / "light.py").write_bytes(b"import numpy; from . import lamp" + text.encode())
        (package / "lamp.py").write_text("import dimming.levels.low\nif False: import scales")
        (package / "levels").mkdir()
        (package / "levels/__init__.py").write_text(f"LEVEL = {level}")
        (package / "levels/low.py").write_text("from torch import ops")
        (package.parent / "scales.py").write_text(f"SCALE = {scale}")
        (package.parent / "training.py").write_text(unused)
        own = OwnChange(function="dimming:dim", strengths=[2])
        return _load("dusk", own, folder=package.parent, where="here", try_on=[]).code

    signed = code("signed")
    assert code("unrelated", unused="EPOCHS = 3") == signed
    assert code("above", level="0") != signed
    assert code("beside", scale="0") != signed
    assert code("a/site-packages", level="0") != code("b/site-packages")
    assert code("windows", OWN.replace("\n", "\r\n")) == signed
    assert code("milder", OWN.replace("- strength", "- 1")) != signed


def test_a_word_a_column_or_a_combination_that_is_dropped(project):
    rows = [
        [f"images/{n}.png", ("ant", "bee")[n % 2], "ew"[n >> 1 & 1], "dn"[n >> 2 & 1]]
        for n in range(96)
    ]
    for name, *_ in rows:
        project.picture(name)
    project.table("audit.csv", [["path", "label", "site", "shift"], *rows])
    lamps = ([row[0], "ab"[n >> 3 & 1]] for n, row in enumerate(rows))
    project.table("lamps.csv", [["path", "lamp"], *lamps])
    scores = ([name, *((0.9, 0.1) if label == "ant" else (0.1, 0.9))] for name, label, *_ in rows)
    project.table("scores.csv", [["path", "ant", "bee"], *scores])
    gap = {"id": "gap", "check": "gap", "max": 0.9, "intersections": True}
    data = {"audit": "audit.csv", "attributes": ["site", "shift"]}
    keys = {
        "model": {"kind": "predictions", "file": "scores.csv", "classes": ["ant", "bee"]},
        "data": data | {"join": ["lamps.csv"]},
        "analyses": ["groups", "shortcuts"],
        "search": {"vocabulary": ["a ruler"]},
        "policy": {"rules": [ACCURACY, gap, SHORTCUTS | {"max_effect": 0.9}]},
    }
    routes = [
        ({"search": {}}, "no longer tries 1 possible cause"),
        ({"data": data}, "no longer has the column “lamp”"),
        ({"groups": {"intersections": []}}, "no longer compares the groups of “site"),
        ({"seed": 1, "groups": {"min_size": 2}}, "has changed: `seed` and `groups.min_size`."),
    ]
    assert_held(project, keys, routes)


def test_a_method_is_known_by_its_words_and_pictures_and_not_by_their_place(project):
    data = project.grouped([("lit", RED, "day"), ("unlit", BLUE, "day")] * 2)
    for number in range(4):
        project.picture(f"plain/{number}.png")
        made = project.picture(f"more/{number}.png")
        for folder in ("marks", "moved") if number else ():
            (project.folder / folder).mkdir(exist_ok=True)
            shutil.copy(made, project.folder / folder)

    def methods(folder="marks", night="a photo at night", **keys):
        probes = {"light": {"day": "a photo by day", "night": night}}
        probes["mark"] = {"with": {"examples": folder}, "without": {"examples": "plain"}}
        keys |= {"probes": probes, "search": {"examples": {"logo": folder}}}
        spec = load_spec(project.spec(model=colour_model(["lit", "unlit"]), data=data, **keys))
        return method_digests(spec, read_inputs(spec))

    def changed(**edits):
        return {key for key, digest in methods(**edits).items() if digest != signed[key]}

    signed = methods()
    assert changed(folder="moved", naming={"k": 10}) == set()
    assert changed(folder="more") == {"probes.mark", "search.examples.logo"}
    assert changed(night="a photo indoors") == {"probes.light"}
    other = {"instruments": {"scorer": "other/clip"}, "naming": {"t_sim": 0.9}}
    assert changed(**other) == {"instruments.scorer", "naming"}
    another_owner = {"scorer": "other/siglip-base-patch16-224"}
    assert changed(instruments=another_owner) == {"instruments.scorer"}
    (project.folder / "moved/.cache").mkdir()
    (project.folder / "moved/.cache/note").write_text("downloaded today")
    first, same, other = (methods(instruments={"scorer": f}) for f in ("marks", "moved", "more"))
    assert first == same != other
