"""A change to the images or the groups must not carry a review further than it went."""

from dataclasses import replace

import numpy as np
import pytest

from auditor.pairing.changes import changes_of
from auditor.pairing.pairs import Pairs
from auditor.record.bundle import CASES
from benchmarks.paired import drawn
from tests.end_to_end.releases import (
    LABELS,
    NIGHT,
    NO_WORSE,
    RECALL,
    ROWS,
    SHORTCUTS,
    USUAL,
    WEST,
    spoiled,
)
from tests.signoff.helpers import sign, waive

pytestmark = pytest.mark.usefixtures("stand_ins")
WAIVER = waive("recall") | {"margin": 0.06}


def test_a_waiver_needs_every_group_that_the_signed_audit_had(versions):
    keys = {"data": {"attributes": ["shift"]}}
    versions.signed(USUAL, [RECALL], WAIVER, **keys)
    swapped = (USUAL & ~(LABELS & ~NIGHT)) | spoiled(LABELS & NIGHT, 10)
    dropped = versions.audit(swapped, [RECALL])
    too_small = versions.audit(swapped, [RECALL], groups={"min_size": 200}, **keys)
    assert [dropped.code, too_small.code] == [3, 3]
    assert "no paired figure for recall of “ant” by “shift”" in dropped.console


def test_a_waiver_does_not_cover_a_figure_that_added_images_have_made_worse(versions):
    versions.signed(USUAL, [RECALL], WAIVER, rows=ROWS[300:])
    failing = versions.audit(USUAL | (ROWS < 300), [RECALL])
    assert (failing.code, "With the added images" in failing.console) == (1, True)
    assert versions.audit(USUAL, [RECALL], rows=ROWS[280:]).code == 0


def test_removed_images_hide_no_growth_of_a_decided_finding(versions):
    signed, grown = (USUAL | spoiled(LABELS & WEST, count) for count in (38, 75))
    versions.signed(signed, [SHORTCUTS])
    held = versions.audit(grown, [SHORTCUTS], rows=ROWS[signed == grown])
    assert (held.code, "the worst that" in held.console) == (3, True), held.console
    assert versions.audit(signed, [SHORTCUTS], rows=ROWS[:-2]).code == 0


def test_an_annex_of_names_is_not_paired_once_the_names_mean_other_images(versions):
    first = versions.audit(USUAL, [NO_WORSE], out="signed").bundle
    (first / CASES).unlink()
    sign(first, versions.key)
    files = [first.with_name("images") / f"{n}.png" for n in ROWS]
    pictures = [file.read_bytes() for file in files]
    for n, file in enumerate(files):
        file.write_bytes(pictures[n ^ 1])
    worse = versions.audit(~(ROWS < 200), [NO_WORSE], labels=~LABELS)
    assert worse.record["data"]["digest"] == worse.record["previous"]["data_digest"]
    assert (worse.code, "independent samples" in worse.console) == (1, True), worse.console


def with_others(pairs, rows, **changed):
    """These cases of the new audit are other images."""
    keys = np.where(rows, np.char.add(pairs.now.keys, b"+"), pairs.now.keys)
    return Pairs.of(pairs.earlier, replace(pairs.now, keys=keys, **changed))


@pytest.mark.parametrize("measure", ["gap", "recall"])
def test_a_group_with_no_pairs_is_not_left_out_of_the_figure(measure):
    pairs, added = drawn(0, 400, 1, 0.8), np.arange(400) < 100
    sites = np.where(added, "north", pairs.now.groups["site"]).tolist()
    assert changes_of(with_others(pairs, added), measure, "site")
    assert not changes_of(with_others(pairs, added, groups={"site": sites}), measure, "site")


def test_a_class_with_no_pairs_is_not_left_out_of_the_mean():
    pairs = drawn(0, 400, 1, 0.8)
    changes = changes_of(with_others(pairs, pairs.labels == 1), "recall")
    assert [(change.class_, change.mean) for change in changes] == [("healthy", False)]


def test_a_change_to_the_pictures_with_no_pairs_is_not_left_out_of_robustness():
    pairs = drawn(0, 400, 1, 0.8)
    earlier = replace(pairs.earlier, trials={"blur": pairs.labels})
    for trials, is_paired in (({}, True), ({"glare": 1 - pairs.labels}, False)):
        now = replace(pairs.now, trials=earlier.trials | trials)
        assert bool(changes_of(Pairs.of(earlier, now), "robustness")) == is_paired


def test_a_tiny_group_s_change_does_not_follow_from_its_class_and_the_one_large_group():
    pairs = drawn(0, 400, 1, 0.8)
    groups = {"site": ["east", *["west"] * 399]}
    both = Pairs.of(*(replace(cases, groups=groups) for cases in (pairs.earlier, pairs.now)))
    told = [change.class_ for change in changes_of(both, "recall", "site")]
    assert told == [pairs.now.classes[1 - pairs.labels[0]]]
