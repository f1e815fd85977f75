"""A detector against its signed version: what stays green, and each route to a false pass."""

import shutil
from functools import partial

import pytest

from auditor import engine
from auditor.report.render import write_reports
from tests.end_to_end.detectors import EMPTY_PLACE, Scenes
from tests.signoff.helpers import SHORT_REPORT, on, review, run, sign, waive

pytestmark = pytest.mark.usefixtures("stand_ins")

METRICS = ("recall", "precision", "f1", "average_precision", "gap", "worst_group")
NO_WORSE = {"id": "both", "check": "regression", "max": 0.05}
FLOORS = [{"id": check, "check": check, "min": 0.7} for check in ("recall", "precision")]


@pytest.fixture(autouse=True)
def short_report(monkeypatch):
    """The real one takes seconds to render."""
    monkeypatch.setattr(engine, "write_reports", partial(write_reports, templates=SHORT_REPORT))


def missed(own):
    return own["image_id"] % 10 == 3


def false(own):
    return own["image_id"] % 10 == 5


class Releases(Scenes):
    def __init__(self, project, rules, *decisions, count=120, boxes=None, **policy):
        super().__init__(project, count)
        self.key, self.policy = project.folder / "reviewer", {"rules": rules} | policy
        run("keygen", "--name", "Example Reviewer", "--out", self.key, "--no-passphrase")
        self.usual = (boxes or Releases.usual_boxes)(self)
        self.signed = self.audit(self.usual, out="signed", **self.keys())
        if made := [*decisions, *(on(finding["id"]) for finding in self.signed.record["findings"])]:
            review(self.signed.bundle, *made)
        sign(self.signed.bundle, self.key)

    def usual_boxes(self):
        return self.boxes(missed, false)

    def keys(self, **data):
        searches = any(rule["check"] == "shortcuts" for rule in self.policy["rules"])
        keys = {"analyses": ["groups", *["shortcuts"] * searches], "policy": self.policy}
        return keys | {"data": {"attributes": ["site"]} | data}

    def next(self, boxes, model=None, **data):
        shutil.rmtree(self.project.out, ignore_errors=True)
        flags = "--verdict-only", "--trust", f"{self.key}.pub"
        return self.audit(boxes, *flags, previous="signed", model=model or {}, **self.keys(**data))


def unmet(outcome):
    rules = outcome.record["rules"]
    return {rule["id"]: rule["status"] for rule in rules if rule["status"] != "pass"}


def moved(boxes, pixels):
    return [box | {"bbox": [box["bbox"][0] + pixels, *box["bbox"][1:]]} for box in boxes]


def assert_held(outcome, reason):
    assert outcome.code in (1, 3), outcome.console
    assert reason in " ".join(outcome.console.split())


def test_regression_passes_a_detector_that_is_no_worse_and_fails_each_worse_figure(project):
    rules = [NO_WORSE, *(NO_WORSE | {"id": metric, "metric": metric} for metric in METRICS)]
    versions = Releases(project, rules, count=240)
    # Every box differs from the signed model's, and a few objects are mended.
    mended = versions.boxes(lambda own: missed(own) and own["image_id"] > 20, false)
    better = versions.next(moved(mended, 0.1))
    assert (better.code, unmet(better)) == (0, {}), better.console
    assert "Of the 480 objects that both audits have" in better.rule("both")["sentence"]
    assert better.record["unpaired"] is None

    noisy = versions.next(versions.boxes(missed, lambda own: own["image_id"] % 10 >= 5))
    worse = ("both", "precision", "f1", "average_precision")
    assert unmet(noisy) == dict.fromkeys(worse, "fail"), noisy.console
    for name in worse[1:]:
        rows = (x.record["performance"]["classes"] for x in (versions.signed, noisy))
        fall = max(a[name]["value"] - b[name]["value"] for a, b in zip(*rows, strict=True))
        assert noisy.rule(name)["value"] == pytest.approx(fall)

    blind = versions.next(versions.boxes(lambda own: own["image_id"] % 10 in (1, 3, 7)))
    assert unmet(blind).keys() == {"both", *METRICS} - {"precision"}, blind.console
    silent = versions.next([box for box in versions.usual if box["category_id"] == 1])
    assert (unmet(silent)["both"], unmet(silent)["precision"]) == ("fail", "not_assessed")


def test_regression_without_a_metric_takes_a_class_or_the_mean_and_names_a_new_class(project):
    scopes = {"ant": {"class": "ant"}, "bee": {"class": "bee"}, "mean": {"over": "mean"}}
    rules = [NO_WORSE, *(NO_WORSE | {"id": id_} | scope for id_, scope in scopes.items())]
    versions = Releases(project, rules)
    wasp = {"image_id": 0, "category_id": "wasp", "bbox": EMPTY_PLACE, "score": 0.9}
    wider = versions.next([*versions.usual, wasp], {"thresholds": 0.5})
    assert unmet(wider) == dict.fromkeys(("both", "mean"), "not_assessed"), wider.console
    assert "The earlier audit lacks the class “wasp”" in wider.rule("both")["sentence"]
    assert "no earlier audit" not in wider.console
    assert versions.next(moved(versions.usual, 0.1)).code == 0

    def bees(usual):
        return lambda own: usual(own) or (own["category_id"] == 2 and own["image_id"] % 2 == 0)

    each = {"recall": (bees(missed), false), "precision": (missed, bees(false))}
    for metric, errors in each.items():
        worse = versions.next(versions.boxes(*errors))
        assert unmet(worse) == dict.fromkeys(("both", "bee", "mean"), "fail"), worse.console
        assert worse.rule("mean")["sentence"].startswith(f"This is the result for {metric}.")
        assert worse.rule("mean")["value"] == pytest.approx(worse.rule("bee")["value"] / 2)


def test_a_spec_or_a_truth_that_asks_less_cannot_turn_a_run_green(project):
    rules = [*FLOORS, NO_WORSE | {"same_data": False, "max": 0.5}]
    versions = Releases(project, rules, require_all_classes=False)
    assert versions.next(versions.usual).code == 0
    sloppy = versions.next(moved(versions.usual, 5), iou=0.2)
    assert unmet(sloppy) == {"both": "not_assessed"}

    versions.policy = versions.policy | {"rules": FLOORS}
    every, ants = versions.objects, [box for box in versions.usual if box["category_id"] == 1]
    assert_held(versions.next(moved(versions.usual, 5), iou=0.2), "`data.iou` was 0.5")
    versions.objects = [own | {"iscrowd": int(own["image_id"] < 30)} for own in every]
    assert_held(versions.next(versions.usual), "The true boxes of 30 images have changed")
    crowd = {"image_id": 5, "category_id": 1, "bbox": [30, 30, 24, 24], "iscrowd": 1}
    versions.objects = [*every, crowd]
    assert_held(versions.next(versions.usual), "The true boxes of 1 image have changed")
    versions.objects = [own for own in every if own["category_id"] == 1]
    emptied = versions.next(ants)
    assert_held(emptied, "This audit no longer covers “bee”")
    assert_held(emptied, "The signed policy's rule “both” does not pass")
    versions.objects = every
    model = {"classes": ["", "ant"], "thresholds": {"ant": 0.5}}
    assert_held(versions.next(ants, model, unaudited_classes=["bee"]), "no longer covers “bee”")


def test_decisions_on_misses_and_on_false_boxes_carry_over_until_they_grow(project):
    def west(versions, *, every=4, more=()):
        def is_chosen(own, first):
            return own["image_id"] % every == first or own["image_id"] in more

        versions.objects = [own for own in versions.objects if own["category_id"] == 1]
        return versions.boxes(lambda own: is_chosen(own, 1), lambda own: is_chosen(own, every - 1))

    rule = {"id": "causes", "check": "shortcuts", "max_effect": 0.8}
    versions = Releases(project, [rule], boxes=west, count=80, require_all_classes=False)
    found = versions.signed.record["findings"]
    assert {finding["class"] for finding in found} >= {"missed ant", "false ant box"}
    carried = versions.next(moved(west(versions, more=[2]), 0.1))
    assert carried.code == 0, carried.console
    assert "carried over: " in carried.console
    assert_held(versions.next(west(versions, more=range(3, 90, 4))), "decide again: ")


def test_a_waiver_of_precision_watches_both_figures_in_each_group(project):
    rule = {"id": "boxes", "check": "precision", "min": 0.99}

    def both_sites(versions, west=(1, 3), east=(0, 2), **keys):
        return versions.boxes(false=lambda own: own["image_id"] % 10 in (*west, *east), **keys)

    versions = Releases(project, [rule], waive("boxes") | {"margin": 0.08}, boxes=both_sites)
    covered = versions.next(moved(versions.usual, 0.5))
    assert (covered.code, unmet(covered)) == (0, {"boxes": "fail"}), covered.console
    assert_held(versions.next(both_sites(versions, west=(1, 3, 5, 7))), "precision of “ant” may")
    levelled = versions.next(both_sites(versions, west=(1, 3, 5), east=()))
    assert_held(levelled, "precision of “ant” by “site” may")
    timid = both_sites(versions, (), (), missed=lambda own: own["image_id"] % 3 == 0)
    assert_held(versions.next(timid), "recall of “ant” may")
