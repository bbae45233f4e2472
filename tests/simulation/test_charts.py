import pytest
from lxml import etree

from quartermaster.simulation.reports import Chart, svg_of


def drawn(series, kind="lines", **more):
    return etree.fromstring(svg_of(Chart("Name", "x", "y", series, kind, **more)))


def test_bars_stand_side_by_side_at_heights_in_proportion():
    svg = drawn({"a": [(0, 1), (1, 4)], "b": [(0, 2), (1, -1)]}, "bars", groups=["one", "two"])
    _, *bars = svg.findall("{*}rect")
    bars.sort(key=lambda bar: float(bar.get("x")))
    heights = [float(bar.get("height")) for bar in bars]
    assert [height / heights[0] for height in heights] == pytest.approx([1, 2, 4, 1], rel=0.01)
    assert {"one", "two"} <= set(svg.itertext())


def test_a_line_spans_the_axes():
    line = drawn({"a": [(10, 0), (15, 2), (20, 8)]}).find("{*}polyline")
    assert line.get("points") == "80,400.0 520,321.0 960,84.0"


@pytest.mark.parametrize("kind", ["lines", "bars"])
@pytest.mark.parametrize("points", [[], [(3, 0)]])
def test_names_stay_text_even_with_nothing_to_draw(kind, points):
    assert "<a>&\ufffd" in set(drawn({"<a>&\x00": points}, kind).itertext())
