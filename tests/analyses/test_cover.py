"""No tiny group's result follows from the totals, and the comparisons stay sound."""

import numpy as np
import pytest

from auditor.analyses.groups.grouping import Grouping
from auditor.analyses.groups.measures import measure_attributes
from auditor.analyses.performance.answered import Answered
from auditor.analyses.withholding import withhold
from auditor.record.robustness import ClassRobustness, GroupFall, SmallGroup, Trial
from auditor.spec.settings import GroupSettings
from tests.factories import around, make_record

CLASSES = ["doctor", "nurse"]


def table(sizes):
    """`sizes` counts the images of each class, and group of each attribute."""
    rows = np.array([cell for cell, n in sizes.items() for _ in range(n)])
    return rows[:, 0].astype(int), rows[:, 1:].T.tolist()


def measured(sizes, right, order=None, **keys):
    labels, columns = table(sizes)
    return measure_attributes(
        Answered(
            labels=labels,
            predictions=np.where(right, labels, 1 - labels),
            units=np.arange(len(labels)),
            classes=CLASSES,
        ),
        [Grouping(f"trait {n}", cells) for n, cells in enumerate(columns)],
        GroupSettings(four_fifths=True),
        order=np.arange(len(labels)) if order is None else order,
        **keys,
    )


def published(sizes, right):
    """All that the record says of the groups, and the classes' totals."""
    record = withhold(make_record().model_copy(update={"attributes": measured(sizes, right)}))
    return record.attributes, np.bincount(table(sizes)[0], right).tolist()


LARGE = {(0, "a"): 60, (0, "b"): 45, (1, "a"): 60, (1, "b"): 45}
CROSSED = {(c, s, t): 30 for c in (0, 1) for s in "fm" for t in "pq"}


@pytest.mark.parametrize(
    "sizes",
    [
        pytest.param(LARGE | {(1, "x"): 1, (1, "y"): 1}, id="lone people"),
        pytest.param(LARGE | {(1, n): 1 for n in "cdefghijklmn"}, id="many lone people"),
    ],
)
def test_the_record_is_the_same_whichever_result_a_tiny_group_had(sizes):
    """If the last image had been right and another wrong, nothing published would differ."""
    labels, _ = table(sizes)
    right = np.arange(len(labels)) % 7 != 3
    right[210:], right[105] = False, True
    other = right.copy()
    other[-1], other[105] = True, False
    assert published(sizes, right) == published(sizes, other)


def test_a_tiny_cell_does_not_follow_from_its_own_groups_figures():
    sizes = {(0, "a"): 60, (0, "b"): 45, (1, "a"): 60, (1, "b"): 1}
    right = np.arange(166) % 7 != 3
    # Among b's doctors, one that the selection rate leaves out trades with one that it counts.
    right[[165, 105, 90, 75]] = False, True, False, True
    other = right.copy()
    other[[165, 105]] = True, False
    other[[75, 90]], right[[75, 90]] = (True, False), (False, True)
    assert published(sizes, right) == published(sizes, other)


def test_an_intersections_tiny_cell_is_hidden_from_both_attributes_totals():
    sizes = CROSSED | {(1, "m", "q"): 1}
    right = np.arange(211) % 7 != 3
    corners = [210, 120, 110, 150, 180, 100]
    other = right.copy()
    right[corners] = False, False, True, True, True, False
    other[corners] = ~right[corners]
    assert published(sizes, right) == published(sizes, other)
    first, second, _ = measured(sizes, right)
    assert all(cell.recall is not None for cell in (*first.cells, *second.cells))


def test_an_intersection_does_not_add_up_to_its_parts_cover():
    sizes = CROSSED | {(1, "f", "p"): 50, (1, "f", "z"): 1}
    _, second, both = measured(sizes, np.ones(261, bool))
    (cover,) = [cell for cell in second.cells if cell.covers]
    inside = [c for c in both.cells if c.class_ == cover.class_ and c.group.endswith(cover.group)]
    assert [cell.recall for cell in inside] == [None, None]


def test_a_recount_without_the_tiny_group_keeps_the_cover():
    (again,) = measured(LARGE, np.ones(210, bool), covered={("trait 0", "nurse", "a")})
    assert [cell.recall for cell in again.cells] == [1, 1, None, 1]


def test_with_no_tiny_group_every_figure_is_exact():
    right = np.arange(210) % 7 != 3
    (attribute,) = measured(LARGE, right)
    recalls = [part.mean() for part in np.split(right, [60, 105, 165])]
    assert [cell.recall for cell in attribute.cells] == pytest.approx(recalls)
    assert not attribute.notes


def test_a_few_images_with_no_value_add_no_noise_that_could_pass_a_rule():
    right = np.arange(232) % 7 != 3
    (attribute,) = measured(LARGE | {(0, None): 20, (1, None): 2}, right)
    assert attribute.classes[1].gap.value == pytest.approx(
        abs(right[105:165].mean() - right[165:210].mean())
    )


def test_the_gap_stays_unbiased_and_its_interval_holds():
    sizes, rng, gaps = LARGE | {(1, "x"): 1}, np.random.default_rng(0), []
    chances = np.repeat([0.9, 0.9, 0.5, 0.9, 0.0], [60, 45, 60, 45, 1])
    for _ in range(100):
        (attribute,) = measured(sizes, rng.random(211) < chances, rng.permutation(211))
        gaps.append(attribute.classes[1].gap)
    assert np.mean([gap.value for gap in gaps]) == pytest.approx(0.4, abs=0.025)
    assert sum(gap.low <= 0.4 <= gap.high for gap in gaps) >= 92


@pytest.mark.parametrize("with_groups", [True, False])
def test_robustness_does_not_give_the_cover_back(with_groups):
    figures = {
        "recall_before": 0.9,
        "recall_after": 0.8,
        "fall": around(0.1),
        "changed": around(0.1),
    }
    groups = [
        GroupFall(attribute="trait 0", group=name, model_labelled=False, n=n, units=n, **figures)
        for name, n in (("a", 60), ("b", 45))
    ]
    about = {"change": "blur", "way": "", "strength": 1, "done": "blurred", "standard": True}
    trial = Trial(**about, **figures, n=106, units=106, altered=106, at_least=0, groups=groups)
    tiny = [SmallGroup(attribute="trait 0", group="x", n=1)] * (not with_groups)
    row = ClassRobustness(class_="nurse", available=106, trials=[trial], too_small=tiny)
    attributes = measured(LARGE | {(1, "x"): 1}, np.ones(211, bool)) * with_groups
    record = make_record().model_copy(update={"attributes": attributes, "robustness": [row]})
    assert [group.group for group in withhold(record).robustness[0].trials[0].groups] == ["b"]
