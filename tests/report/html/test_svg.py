from itertools import pairwise
from xml.etree import ElementTree

import pytest

from hsitune.report.html.svg import Axis, Series, chart


@pytest.mark.parametrize(
    ("values", "ticks"),
    [
        ([1, 2, 3], ["1", "2", "3"]),
        ([0.0, 100.0], ["0", "20", "40", "60", "80", "100"]),
        ([1e-4, 1e-1], ["0.0001", "0.001", "0.01", "0.1"]),
        ([True, False], ["False", "True"]),
    ],
)
def test_ticks_are_round_and_evenly_placed(values, ticks):
    axis = Axis(values, 0, 100, may_log=True)
    assert [text for _, text in axis.ticks] == ticks
    places = [axis(value) for value, _ in axis.ticks]
    assert [b - a for a, b in pairwise(places)] == pytest.approx([places[1] - places[0]] * (len(ticks) - 1))


@pytest.mark.parametrize("points", [[(0, 0.0)], [(5, 100.0), (5, 100.0)], [("</text>", -3.0), (2, 1e30)]])
def test_a_chart_of_few_or_odd_points_is_well_formed(points):
    drawn = chart([Series(points, "<b>$a$</b>", line=True)], "x", "y", log="xy")
    assert "<b>$a$</b>" in ElementTree.fromstring(drawn).itertext()
    assert "nan" not in drawn
