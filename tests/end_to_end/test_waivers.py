"""What a waiver's margin covers, and what a bundle of an earlier release is a yardstick for."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

from auditor.record.digests import digest_bytes
from tests.end_to_end.releases import LABELS, NIGHT, NO_WORSE, ROWS, WEST, spoiled
from tests.signoff.helpers import snapshot, waive
from tests.signoff.make_fixture import multi_label_spec

GAP = {"id": "gap", "check": "gap", "attribute": "site", "max": 0.1}
WAIVER = waive("gap") | {"margin": 0.05}
BY_SITE = {"attributes": ["site"]}
RELEASED = Path(__file__).parents[1] / "signoff" / "fixtures" / "0.2.0"


def missed(truth, *, west=45, east=0):
    """So many of the 150 images at each site that have the label are answered wrongly."""
    return spoiled(truth & WEST, west) | spoiled(truth & ~WEST, east)


def assert_held(outcome, reason):
    assert outcome.code in (1, 3), outcome.console
    assert reason in outcome.console


def test_a_waived_gap_covers_a_pull_request_until_a_group_gets_worse(versions):
    def pull_request(wrong):
        return versions.audit(wrong, [GAP], data=BY_SITE)

    signed = versions.signed(missed(LABELS), [GAP], WAIVER, data=BY_SITE)
    assert signed.rule("gap")["status"] == "fail"
    for west in (45, 40):
        covered = pull_request(missed(LABELS, west=west))
        assert (covered.code, covered.rule("gap")["status"]) == (0, "fail"), covered.console

    assert_held(pull_request(missed(LABELS, west=60)), "gap of “bee” by “site” may be")
    # The better site gets worse, which narrows the gap.
    assert_held(pull_request(missed(LABELS, east=15)), "recall of “bee”")
    # The other site gains as much, so the class's recall is as it was.
    levelled = pull_request(missed(LABELS, west=35, east=10))
    assert_held(levelled, "recall of “bee” by “site” may be")
    # A gap opens in the other class, under the figure that was waived.
    assert_held(pull_request(missed(LABELS) | missed(~LABELS, west=15)), "of “ant” by “site”")


def test_a_waived_gap_covers_a_multi_label_model_until_one_label_gets_worse(versions):
    truths = {"cat": LABELS, "dog": NIGHT}
    paths = [f"images/{n}.png" for n in ROWS]
    listed = zip(paths, 1 * LABELS, 1 * NIGHT, np.where(WEST, "w", "e"), strict=True)
    table = versions.project.table("labels.csv", [["path", *truths, "site"], *listed])

    def keys(**counts):
        said = (truth ^ missed(truth, **counts.get(name, {})) for name, truth in truths.items())
        scores = zip(paths, *(np.where(each, 0.9, 0.1) for each in said), strict=True)
        file = versions.project.table("answers.csv", [["path", *truths], *scores])
        model = {"kind": "predictions", "file": file, "task": "multi-label"}
        return {"model": model, "data": {"audit": table, "quote": [], **BY_SITE}}

    def pull_request(**counts):
        return versions.audit(False, [GAP], **keys(**counts))

    assert versions.signed(False, [GAP], WAIVER, **keys()).rule("gap")["status"] == "fail"
    covered = pull_request(cat={"west": 40})
    assert (covered.code, covered.rule("gap")["status"]) == (0, "fail"), covered.console
    # One label gains what the other loses.
    for worse, better in (("cat", "dog"), ("dog", "cat")):
        held = pull_request(**{worse: {"west": 60}, better: {"west": 30}})
        assert_held(held, f"“{worse}”: The figure for gap")
    assert_held(pull_request(dog={"west": 35, "east": 10}), "“dog”: The figure for recall")


class AfterRelease:
    """Audits whose `previous` is the bundle of 0.2.0. Its images are not stored, but are seeded."""

    def __init__(self, project):
        self.project, self.keys = project, multi_label_spec(project)
        self.previous = shutil.copytree(RELEASED / "bundle", project.folder / "released")
        with (RELEASED / "weights").open(encoding="utf-8", newline="") as file:
            self.header, *self.scores = csv.reader(file)
        with (project.folder / "audit.csv").open(encoding="utf-8", newline="") as file:
            self.dogs = np.array([row["dog"] == "1" for row in csv.DictReader(file)])

    def audit(self, out, *, broken=0, **rule):
        """So many of the released model's right answers for `dog` become wrong."""
        rows = [[*row] for row in self.scores]
        said = np.array([float(dog) >= 0.5 for _, _, dog in rows])
        for row in np.flatnonzero(said == self.dogs)[:broken]:
            rows[row][2] = 0.1 if said[row] else 0.9
        self.project.table("scores.csv", [self.header, *rows])
        keys = {"analyses": ["groups"], "policy": {"rules": [NO_WORSE | rule]}}
        return self.project.run(out, **self.keys | keys, previous=self.previous.name)


@pytest.fixture
def released(project):
    return AfterRelease(project)


def test_the_bundle_of_0_2_0_is_paired_and_shows_a_loss(released):
    pictures = sorted((released.project.folder / "images").iterdir())
    if not digest_bytes(b"".join(map(Path.read_bytes, pictures))).startswith("32ace06748f426c6"):
        pytest.skip("This Pillow encodes the pictures otherwise than the one that made the bundle.")
    stored = snapshot(released.previous)
    same = released.audit("same", broken=1)
    assert same.record["unpaired"] is None
    assert same.rule("no-worse")["status"] == "pass", same.console
    worse = released.audit("worse", broken=40)
    for label, broken in (("cat", 0), ("dog", 40)):
        pairing = worse.record["labels"][label]["pairing"]
        assert (pairing["paired"], pairing["added"], pairing["removed"]) == (240, 0, 0)
        changed = [sum(row[key] for row in pairing["classes"]) for key in ("mended", "broken")]
        assert changed == [0, broken]
    assert (worse.code, worse.rule("no-worse")["status"]) == (1, "fail"), worse.console
    assert snapshot(released.previous) == stored


@pytest.mark.parametrize("cause", ["other picture", "erased"])
def test_the_bundle_of_0_2_0_says_why_it_is_not_paired_and_hides_no_loss(released, cause):
    if cause == "erased":
        shutil.copy(next(RELEASED.glob("*erasure*")), released.previous / "signatures")
        shutil.rmtree(released.previous / "evidence")
        for name in ("report.html", "report.pdf"):
            (released.previous / name).unlink()
    else:
        released.project.picture("images/0.png")
    worse = released.audit("worse", broken=40, same_data=False)
    rule = worse.rule("no-worse")
    assert worse.record["labels"]["dog"]["pairing"] is None
    assert ("was erased" if cause == "erased" else "only by name") in rule["sentence"]
    assert "independent samples" in rule["sentence"]
    assert (worse.code, rule["status"]) == (1, "fail"), worse.console
