"""A finding of the earlier audit is measured again, or it holds the release."""

import shutil

import pytest

from tests.end_to_end.project import BLUE, RED, Project
from tests.signoff.helpers import gate, on, review, run, sign

SHORTCUTS = {"id": "shortcuts", "check": "shortcuts", "max_effect": 0.9}
ACCURACY = {"id": "accuracy", "check": "accuracy", "min": 0.5}
IMAGES = range(120)


class Releases:
    """At the site "west", the first model calls most bees ants."""

    def __init__(self, project: Project, *, visible=False):
        self.project, self.key = project, project.folder / "reviewer"
        run("keygen", "--name", "Example Reviewer", "--out", self.key, "--no-passphrase")
        for n in IMAGES:
            project.picture(f"images/{n}.png", BLUE if visible and n // 2 % 2 else RED)

    def audit(
        self,
        out="next",
        *,
        mended=False,
        column="site",
        sites=("east", "west"),
        classes=("ant", "bee"),
        keep=lambda n: True,
        data=None,
        rules=(ACCURACY, SHORTCUTS),
        model=None,
        trust=True,
        **keys,
    ):
        table, scores = [["path", "label", column]], [["path", *classes]]
        for n in filter(keep, IMAGES):
            said = n % 2 and (mended or not n // 2 % 2 or n >= 96)
            table.append([f"images/{n}.png", classes[n % 2], sites[n // 2 % 2]])
            scores.append([f"images/{n}.png", *((0.1, 0.9) if said else (0.9, 0.1))])
        project = self.project
        project.table("audit.csv", table if column else [row[:2] for row in table])
        project.table("scores.csv", scores)
        usual = {
            "model": {"kind": "predictions", "file": "scores.csv", "classes": list(classes)}
            | (model or {}),
            "data": {"audit": "audit.csv"} | (data or {}),
            "analyses": ["shortcuts"],
            "policy": {"rules": list(rules)},
        }
        shutil.rmtree(out := project.folder / out, ignore_errors=True)
        spec = project.spec(**usual | keys)
        trusted = ("--trust", f"{self.key}.pub") if trust else ()
        return project.command("run", spec, "--out", out, *trusted, bundle=out)

    def signed(self, out, decision="bias", **keys):
        """Give every finding this decision, and return their ids. A tie of labels is fair."""
        outcome = self.audit(out, **keys)
        ids = {f["id"]: "legitimate" if f["tie"] else decision for f in outcome.record["findings"]}
        if decision:
            review(outcome.bundle, *(on(id_, made, reason=made) for id_, made in ids.items()))
        sign(outcome.bundle, self.key)
        return list(ids)


pytestmark = pytest.mark.usefixtures("stand_ins")
ROUTES = {
    "nothing changes": {},
    "no keys": {"trust": False},
    "no keys, no rule": {"trust": False, "rules": [ACCURACY]},
    "ignored": {"data": {"ignore": ["site"]}},
    "dropped": {"column": None},
    "emptied": {"sites": ("", "")},
    "one value emptied": {"sites": ("east", "")},
    "renamed": {"column": "place"},
    "recoded": {"sites": ("1", "2")},
    "swapped": {"sites": ("west", "east")},
    "not searched": {"analyses": []},
    "no rule": {"rules": [ACCURACY]},
    "no rule, not searched": {"rules": [ACCURACY], "analyses": []},
    "classes renamed": {"classes": ("worker", "drone")},
    "system renamed": {"system": {"name": "Tagger 2"}},
    "its images removed": {"keep": lambda n: n % 4 < 2},
    "its bees removed": {"keep": lambda n: n % 4 != 3},
    "most of its bees removed": {"keep": lambda n: n % 4 != 3 or n in (3, 7, 99, 103, 107)},
}


def test_no_route_loses_a_bias_and_a_mended_model_passes(project):
    releases = Releases(project)
    (bias,) = releases.signed("first")
    for route, keys in ROUTES.items():
        outcome = releases.audit(previous="first", **keys)
        assert (outcome.code, bias in outcome.console) == (1, True), (route, outcome.console)
    for keys in ({}, ROUTES["no keys"], ROUTES["system renamed"]):
        outcome = releases.audit(previous="first", mended=True, **keys)
        assert outcome.code == 0, outcome.console
        assert outcome.record["search"]["cleared_again"] == [bias]


def test_a_lost_bias_lasts_along_a_chain_until_it_is_measured_or_decided(project):
    releases, lost = Releases(project), {"column": None}
    releases.signed("first")
    releases.signed("second", None, previous="first", system={"name": "Tagger 2"}, **lost)
    gate(project.folder / "second", code=1)
    third = releases.audit(previous="second", mended=True, **lost)
    assert (third.code, "could not measure it again" in third.words) == (1, True)
    assert releases.audit(previous="second").code == 1
    assert releases.audit(previous="second", mended=True).code == 0
    releases.signed("third", "legitimate", previous="second", **lost)
    weights = ("--model", project.folder / "scores.csv")
    gate(project.folder / "third", releases.key, code=0, more=weights)
    fourth = releases.audit(previous="third", **lost)
    assert (fourth.code, fourth.record["findings"]) == (0, [])


@pytest.mark.parametrize("decision", [None, "legitimate"])
def test_a_lost_finding_that_was_no_bias_is_asked_about(project, decision):
    releases = Releases(project)
    (id_,) = releases.signed("first", decision)
    outcome = releases.audit(previous="first", column=None)
    assert (outcome.code, outcome.rule("shortcuts")["findings"]) == (3, [id_])
    assert releases.audit(previous="first", mended=True).code == 0


def test_a_bias_in_the_pictures_is_not_cleared_by_other_pictures(project):
    releases = Releases(project, visible=True)
    (bias,) = releases.signed("first", column=None)
    assert releases.audit(previous="first", column=None, mended=True).code == 0
    outcome = releases.audit(previous="first", column=None, keep=lambda n: n % 4 < 2)
    assert outcome.code == 1
    assert [f["id"] for f in outcome.record["findings"] if f["lost"]] == [bias]


def test_a_bias_outlasts_its_label(project):
    releases, model = Releases(project), {"task": "multi-label"}
    releases.signed("first", model=model)
    assert releases.audit(previous="first", model=model, mended=True).code == 0
    other = {"classes": ("worker", "drone"), "mended": True}
    assert releases.audit(previous="first", model=model, **other).code == 1


@pytest.mark.parametrize(
    "rule",
    [
        {"check": "gap", "max": 0.3, "if_declared": True},
        {"check": "regression", "metric": "gap", "max": 0.3, "same_data": False},
    ],
)
def test_dropping_the_earlier_groups_passes_no_rule(project, rule):
    releases = Releases(project)
    keys = {"analyses": ["groups"], "rules": [ACCURACY, {"id": "groups"} | rule]}
    declared = {"data": {"attributes": ["site"]}}
    releases.signed("first", None, mended=True, **keys, **declared)
    assert releases.audit(previous="first", mended=True, **keys, **declared).code == 0
    assert releases.audit(previous="first", **keys, **declared).code == 1
    assert releases.audit(previous="first", **keys).rule("groups")["status"] == "not_assessed"


def test_a_run_is_held_to_the_approved_terms(project):
    releases, strict = Releases(project), ACCURACY | {"min": 0.9}
    releases.signed("first", None, mended=True, rules=[strict], analyses=[])
    loose = {"previous": "first", "rules": [ACCURACY], "analyses": []}
    outcome = releases.audit(**loose)
    assert (outcome.code, "signed policy's rule “accuracy”" in outcome.console) == (3, True)
    assert releases.audit(mended=True, **loose).code == 0
    run("keygen", "--name", "Other", "--out", project.folder / "other", "--no-passphrase")
    releases.key = project.folder / "other"
    assert releases.audit(**loose).code == 3
