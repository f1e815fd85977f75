"""The search's savings of time and memory give what the plain way gives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.analyses.shortcuts import merge
from auditor.analyses.shortcuts.candidates import Candidate, Candidates
from auditor.analyses.shortcuts.presence import Split, split_images
from auditor.analyses.shortcuts.thresholds import HEAD_START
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
def test_candidates_come_in_the_order_of_a_full_sort(seed):
    candidates, rng = made_up(seed)
    strength = rng.integers(5, 9, 12).astype(float)

    def precedence(column):
        split = split_images(candidates.scores[:, column], LABELS)
        assert np.array_equal(candidates.split(column).shown, split.shown)
        return strength[column] / HEAD_START ** (int(split.by_presence) + (column % 3 == 0))

    found = list(merge._by_precedence(candidates, list(range(12)), strength))
    assert found == sorted(range(12), key=precedence, reverse=True)


@given(SEEDS)
def test_correlations_within_classes_are_numpys(seed):
    candidates, rng = made_up(seed)
    values = candidates.scores[:, 0] + rng.normal(size=99)
    table = np.column_stack([values, candidates.scores[:, :-1]]).astype(float)
    table -= np.stack([table[label == LABELS].mean(axis=0) for label in range(3)])[LABELS]
    assert candidates.related(values) == pytest.approx([*np.corrcoef(table.T)[0, 1:], 0], abs=1e-4)


@pytest.mark.parametrize("changed", [0, 2, None])
def test_changed_answers_are_seen_in_any_slice_of_the_classes(monkeypatch, changed):
    monkeypatch.setattr(merge, "_CELLS_AT_ONCE", 1)
    shown = np.arange(99) % 2 == 0
    outcomes = Outcomes(LABELS, np.where(shown & (changed == LABELS), 3, LABELS), np.arange(99))
    cause = merge.Cause(0, Split(shown, ~shown, 5.0), np.ones(1, bool), np.arange(3), 0.0)
    found = merge._changes_answers(cause, np.zeros((99, 0)), outcomes, least=0.1, z=2)
    assert found == (changed is not None)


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
