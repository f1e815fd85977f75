"""Each attribute opens with the two groups at the ends of its largest gap."""

import numpy as np
import pytest

from auditor.analyses.groups.grouping import Grouping
from auditor.analyses.groups.measures import measure_attributes
from auditor.analyses.performance.answered import Answered
from auditor.spec.settings import GroupSettings
from tests import factories
from tests.bundles import make_bundle


@pytest.fixture
def opening(tmp_path, read):
    def words(**groups):
        """Each group is its images of the first class: how many are right, and of how many."""
        first = [(g, 0, n >= right) for g, (right, of) in groups.items() for n in range(of)]
        second = [(g, 1, True) for g in groups for _ in range(30)]
        values, labels, answers = zip(*first, *second, strict=True)
        rows = np.arange(len(labels))
        cases = Answered(
            labels=labels, predictions=answers, units=rows, classes=list(factories.CLASSES)
        )
        sites = [Grouping("site", list(values))]
        attributes = measure_attributes(cases, sites, GroupSettings(), order=rows)
        said = read(make_bundle(tmp_path, attributes=attributes), "groups")
        return said.partition("Groups by “site”")[2].partition("The groups come from")[0]

    return words


def test_it_names_the_class_and_both_groups_with_their_rates(opening):
    said = opening(east=(62, 100), north=(91, 100), west=(80, 100))
    assert (
        f"recognises 91% of the images of “{factories.CLASSES[0]}” in the group “north”, and 62% "
        "in the group “east”. That is a gap of 29 points"
    ) in said
    assert "Chance" not in said


def test_it_gives_no_rate_of_a_tiny_group_or_of_its_cover(opening):
    said = opening(east=(10, 200), north=(45, 50), west=(40, 50), tiny=(0, 3))
    assert "among the groups and classes that can be judged" in said
    assert "withheld" in said
    assert "%" not in said


def test_equal_rates_do_not_claim_that_there_is_no_true_gap(opening):
    assert "could still be as large as" in opening(east=(18, 20), north=(18, 20))
