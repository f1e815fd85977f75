import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.record.base import Estimate
from auditor.record.phrases import number
from auditor.report import charts
from tests.factories import make_class_naming


@given(st.floats(1e-8, 1 - 1e-8))
def test_rounding_never_gives_none_or_all(value):
    text = number(value)
    assert text not in ("0", "100")
    assert float(text) == pytest.approx(100 * value, abs=0.1)


@given(st.lists(st.floats(-1, 1), max_size=8))
def test_a_scale_covers_its_values_in_order(values):
    scale = charts.Scale.covering(values)
    assert all(scale.low - 1e-6 <= value <= scale.high + 1e-6 for value in values)
    assert 2 <= len(scale.ticks) <= 8
    assert [scale.x(value) for value in sorted(values)] == sorted(map(scale.x, values))


def test_an_interval_is_drawn_at_the_axis_ticks_of_its_figures():
    svg = charts.interval(Estimate(value=0.5, low=0.25, high=0.75), charts.Scale(), "<half>")
    ticks = {
        n: float(x) for x, n in re.findall(r'x="([\d.]+)%"[^>]*>(\d+)', charts.axis(charts.Scale()))
    }
    left, width = map(float, re.search(r'<rect x="([\d.]+)%".*?width="([\d.]+)%"', svg).groups())
    assert (left, left + width) == (ticks["25"], ticks["75"])
    assert float(re.search(r'cx="([\d.]+)%"', svg)[1]) == ticks["50"]
    assert 'aria-label="&lt;half&gt;"' in svg


def test_the_null_plot_draws_the_trials_where_they_fell():
    naming = make_class_naming("cat").model_copy(update={"null_maxima": [0.11, 0.11, 0.41]})
    scale = charts.keyword_scale(naming)
    svg = charts.null_plot(naming, 0.11, scale)
    _, *bars = re.findall(r'<rect x="([\d.]+)%".*?height="([\d.]+)"', svg)
    assert [float(x) for x, _ in bars] == pytest.approx([scale.x(0.11), scale.x(0.41)], abs=2.4)
    assert float(bars[0][1]) == 2 * float(bars[1][1])
    assert svg.count("<circle") == len(naming.keywords)


def test_the_colour_scale_has_the_maps_colours():
    colours = re.findall(r'fill="(#\w+)"', charts.colour_scale("scale"))
    assert (colours[0], colours[len(colours) // 2], colours[-1]) == (
        "#2166ac",
        "#ffffff",
        "#b2182b",
    )
