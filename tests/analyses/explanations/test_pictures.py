"""A finding's pictures, pairs and maps, on the small world's blue square."""

from dataclasses import replace

import numpy as np
import pytest

from auditor.analyses.shortcuts import analysis as shortcuts
from auditor.analyses.shortcuts import pictures
from auditor.analyses.shortcuts.findings import Found
from auditor.analyses.shortcuts.pictures import Matcher, clearest, show
from auditor.analyses.shortcuts.presence import Split
from auditor.data.images.files import open_image
from tests.factories import make_finding


@pytest.fixture
def audit(world):
    return world.open(world.network(), data={"unit": "tree"}, analyses=["shortcuts", "heatmaps"])


def marked(audit):
    return np.array(audit.problem.cases.attributes["mark"]) == "marked"


def pattern(shown, strength=None):
    strength = 1.0 * shown if strength is None else strength
    return Found(make_finding("unnamed pattern 1234"), 0, Split(shown, ~shown, 5.0), strength, [])


def test_pairs_are_typical_and_alike_in_class_and_in_earlier_findings(audit):
    random, labels = np.random.default_rng(0), audit.problem.answers.labels
    shown, earlier = random.random((2, 120)) < 0.5
    found = pattern(shown, shown + random.normal(0, 0.1, 120))
    pairs = Matcher(audit.problem, audit.appearance, found, [pattern(earlier), found]).pairs()
    assert shown[pairs].tolist() == [[True, False]] * 6
    assert labels[pairs].tolist() == [[0, 0], [1, 1]] * 3
    assert (earlier[pairs[:, 0]] == earlier[pairs[:, 1]]).all()
    assert [len(set(side)) for side in audit.problem.cases.units[pairs.T]] == [6, 6]
    assert not {found.strength.argmin(), found.strength.argmax()} & {*pairs.ravel()}
    # Nothing places the square on one of these sides, so the pairs agree in it too.
    assert (marked(audit)[pairs[:, 0]] == marked(audit)[pairs[:, 1]]).all()
    assert Matcher(audit.problem, audit.appearance, found).locate(None) is None


def test_the_pictures_are_the_ends_of_each_class_with_no_unit_twice():
    labels, strength = np.arange(60) // 20, np.tile(np.arange(20) - 9.5, 3)
    strength[40:] *= 2
    units = np.arange(60)
    units[18] = 19
    ends = clearest(pattern(strength > 0, strength), labels, units, np.arange(60), 6)
    assert ends.tolist() == [[19, 59, 17, 39, 16, 58], [0, 40, 1, 20, 2, 41]]


def test_a_class_that_is_all_on_one_side_is_shown_only_if_all_are():
    labels, rows = np.arange(40) // 20, np.arange(40)
    ends = clearest(pattern(rows < 23, -1.0 * rows), labels, rows, rows, 6)
    assert ends.tolist() == [[20, 21, 22], [39, 38, 37]]
    ends = clearest(pattern(rows < 20, -1.0 * rows), labels, rows, rows, 2)
    assert ends.tolist() == [[0, 1], [39, 38]]


def test_the_sides_of_a_tie_are_two_classes(audit):
    labels = audit.problem.answers.labels
    assert (
        labels[Matcher(audit.problem, audit.appearance, pattern(labels == 0)).pairs()].tolist()
        == [[0, 1]] * 6
    )


@pytest.mark.parametrize("upside_down", [False, True])
def test_the_map_falls_on_the_square_whichever_side_has_it(audit, upside_down):
    found = pattern(marked(audit) != upside_down)
    place = Matcher(audit.problem, audit.appearance, found).locate(None)
    assert place.on_shown != upside_down
    rows = np.flatnonzero(marked(audit))[:4].tolist()
    for row, maps in zip(rows, pictures._maps(audit.appearance, rows, place), strict=True):
        heat = maps["concept"]
        y, x = np.unravel_index(heat.argmax(), heat.shape)
        assert (
            open_image(audit.problem.answers.files[row].path).resize(heat.shape).getpixel((x, y))[2]
            > 200
        )
    views = {"own": (audit.appearance, None)}
    (evidence,) = audit.call(show, found=[found], views=views, with_maps=True).values()
    mapped = [bool(side[0].maps) for side in (evidence.with_concept, evidence.without_concept)]
    assert mapped == [not upside_down, upside_down]


def test_a_property_of_the_whole_image_has_no_map(audit):
    searched = audit.call(shortcuts.run)
    square, candidates = searched.found[0], searched.candidates
    assert Matcher(audit.problem, audit.appearance, replace(square, names=[])).locate(candidates)
    tinted = replace(square, names=[candidates.column("cool tint")])
    assert Matcher(audit.problem, audit.appearance, tinted).locate(candidates) is None
