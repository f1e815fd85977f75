"""The search's savings of time and memory give what the plain way gives."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.stats import rankdata

from auditor.analyses.shortcuts import candidates as candidates_module
from auditor.analyses.shortcuts import merge, presence
from auditor.analyses.shortcuts.candidates import Candidate, Candidates
from auditor.analyses.shortcuts.effects import _both_ways, effects_on
from auditor.analyses.shortcuts.presence import Split, split_images
from auditor.analyses.shortcuts.thresholds import FEWEST_UNITS, SAME
from auditor.stats.intervals import difference_intervals
from auditor.stats.within_classes import Removed, centre
from auditor.tasks.outcomes import Outcomes

LABELS = np.arange(99) % 3
SEEDS = st.integers(0, 10_000)


def made_up(seed):
    """Half of the columns are two clusters. The last is the same throughout each class."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(99, 12)) + 20 * rng.normal(size=(3, 12))[LABELS]
    scores[:, ::2] += 9 * (rng.random((99, 6)) < 0.4)
    scores[:, -1] = 7.3 * LABELS
    items = [Candidate(str(n), ("vocabulary", "pixels")[n % 3 == 0]) for n in range(12)]
    return Candidates(items, scores.astype(np.float32), np.zeros((12, 2)), LABELS), rng


@given(SEEDS)
def test_correlations_within_classes_are_numpys(seed):
    candidates, rng = made_up(seed)
    values = candidates.scores[:, 0] + rng.normal(size=99)
    table = np.column_stack([values, candidates.scores[:, :-1]]).astype(float)
    table -= np.stack([table[label == LABELS].mean(axis=0) for label in range(3)])[LABELS]
    assert candidates.related(values) == pytest.approx([*np.corrcoef(table.T)[0, 1:], 0], abs=1e-4)


def test_alike_candidates_are_the_same_in_any_block(monkeypatch):
    monkeypatch.setattr(candidates_module, "_AT_ONCE", 5)
    candidates, _ = made_up(0)
    candidates.scores[:, 7] -= candidates.scores[:, 2]
    for column in range(12):
        expected = np.abs(candidates.related(candidates.scores[:, column])) >= SAME
        assert np.array_equal(candidates.alike(column), expected)
    assert np.flatnonzero(candidates.alike(7)).tolist() == [2, 7]


def by_least_squares(values, causes, labels):
    left = np.empty(values.shape)
    for label in np.unique(labels):
        rows = labels == label
        design = np.column_stack([np.ones(rows.sum()), causes[rows]])
        left[rows] = values[rows] - design @ np.linalg.lstsq(design, values[rows], 1e-9)[0]
    return left


@settings(max_examples=15)
@given(SEEDS, st.sampled_from([2, 20]))
def test_causes_removed_in_turn_leave_what_least_squares_leaves(seed, classes):
    """Some causes repeat others, and some classes have fewer images than there are causes."""
    rng = np.random.default_rng(seed)
    labels, causes = rng.integers(classes, size=150), rng.integers(3, size=(150, 9)) * 1.0
    causes[:, 4], causes[:, 5] = causes[:, 0] - causes[:, 3], 0
    values = np.column_stack([rng.normal(50, 1, (150, 3)), causes[:, 1] + causes[:, 8]])
    left, removed = centre(values, labels), Removed(labels)
    for new in np.split(causes, 3, axis=1):
        removed.add(new, left)
    expected = by_least_squares(values, causes, labels)
    assert left == pytest.approx(expected, abs=2e-4)
    assert not left[:, -1].any()


@settings(max_examples=40)
@given(
    SEEDS,
    st.sampled_from([1, 2, 5, 25]),
    st.sampled_from([3, 40, 300]),
    st.sampled_from(["images", "across classes", "within classes"]),
    st.booleans(),
)
@example(8485, 5, 300, "within classes", False)  # One side's rate is exactly 1.
def test_all_classes_effects_at_once_are_each_ones_own(seed, classes, n, unit, parted):
    rng = np.random.default_rng(seed)
    labels, sides, within = (rng.integers(most, size=n) for most in (classes, 5, 1 + 2 * parted))
    said = np.where(rng.random(n) < 0.1 * sides, rng.integers(classes + 1, size=n), labels)
    units = {
        "images": np.arange(n),
        "across classes": rng.integers(n // 3, size=n),
        "within classes": labels * 12 + rng.integers(12, size=n) % (1 + labels * 5 % 12),
    }[unit]
    split, outcomes = Split(sides > 2, sides < 2, 5.0), Outcomes(labels, said, units)
    cells, chosen = 3 * labels + within, outcomes.classes[seed % 2 :: 2][::-1]
    chosen = chosen if len(chosen) else outcomes.classes
    found = effects_on(split, chosen, outcomes, rivals=7, within=within if parted else None)
    assert [*found] == chosen.tolist()
    mirrored = _both_ways(split.reversed(), chosen, outcomes, 7, within if parted else None)[1]
    for index, effect in mirrored.items():
        assert effect.estimate.model_dump() == pytest.approx(found[index].estimate.model_dump())
    for index, effect in found.items():
        sets = {"own": labels == index, "others": labels != index}
        assert [c.among for c in effect.comparisons] == [k for k, s in sets.items() if s.any()]
        lows = []
        for one in effect.comparisons:
            rows = sets[one.among] & (sides != 2) & split.varies(cells)
            parts = [units[rows & side] for side in (split.shown, split.absent)]
            assert [one.n_with, one.n_without] == [len(part) for part in parts]
            if min(len(set(part)) for part in parts) < FEWEST_UNITS:
                assert one.difference.value is None
                continue
            usual, wider = difference_intervals(
                hits=said[rows] == index,
                present=split.shown[rows],
                strata=cells[rows],
                units=units[rows],
                levels=[0.95, 1 - 0.05 / 14],
            )
            assert one.difference.model_dump() == pytest.approx(usual.model_dump(), abs=1e-7)
            lows.append(wider.low)
        if effect.estimate.value is not None:
            assert effect.low == pytest.approx(max(lows), abs=1e-7)


@given(SEEDS, st.integers(1, 19))
def test_halves_are_the_ranks_above_each_classes_middle(seed, n):
    labels, scores = np.random.default_rng(seed).integers(3, size=(2, n))
    shown = split_images(scores, labels).shown
    for rows in (labels == label for label in set(labels)):
        assert np.array_equal(shown[rows], rankdata(scores[rows]) > (rows.sum() + 1) / 2)


@pytest.mark.parametrize("classes", [2, 60])
@pytest.mark.parametrize(("share", "gap"), [(0.4, 3.4), (0.4, 2.5), (0.03, 5), (0.002, 30), (0, 0)])
def test_a_fit_on_bins_splits_as_one_on_every_image(monkeypatch, classes, share, gap):
    rng, labels = np.random.default_rng(0), np.arange(6000) % classes
    scores = rng.normal(size=6000) + gap * (rng.random(6000) < share) + labels % 3
    binned = split_images(scores, labels)
    monkeypatch.setattr(presence, "_MOST_UNBINNED", 6000)
    plain = split_images(scores, labels)
    assert binned.by_presence == (gap > 3)
    assert binned.separation == pytest.approx(plain.separation, rel=0.01)
    assert np.mean(binned.shown != plain.shown) < 0.001


def test_a_split_is_chosen_on_the_classes_that_it_raises_most():
    labels = np.arange(3000) % 30
    shown = np.arange(3000) // 30 % 2 == 0
    raised = [3, 17, 29]
    said = np.where(shown & (labels < 3), np.take(raised, labels % 3), labels)
    outcomes, split = Outcomes(labels, said, np.arange(3000)), Split(shown, ~shown, 0.0)
    chosen = set(merge._most_raised(split, np.arange(30), outcomes))
    assert len(chosen) == 12
    assert chosen & {0, 1, 2, *raised} == {*raised}
    assert list(merge._most_raised(split, np.arange(12), outcomes)) == list(range(12))
