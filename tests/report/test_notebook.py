import html
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

import seqmine
from seqmine.report.diagram import journey_diagram
from seqmine.sequences.model import Clock
from tests.report.runs import SCRIPT, SHOP, awkward_rows


@pytest.fixture(scope="module")
def found():
    return seqmine.mine(SHOP, segment="segment", min_count=40)


def bands(chart):
    (trace,) = chart["data"]
    names, link = trace["node"]["label"], trace["link"]
    return [
        (names[a], names[b], size)
        for a, b, size in zip(link["source"], link["target"], link["value"], strict=True)
    ]


def test_a_result_shows_as_a_table_of_inert_text():
    shown = seqmine.mine(awkward_rows(), min_count=20)._repr_html_()
    assert "<table" in shown
    assert "<img" not in shown
    assert SCRIPT in html.unescape(shown)


def test_charts_show_what_explain_counts(found, shop):
    charts, pattern = found.charts(), "tent > fuel, stove"
    explained = found.explain(pattern)
    assert charts.funnel(pattern).data[0].x[-1] == explained.count
    assert 2 * 86400 <= charts.timing(pattern).data[0].x[0] <= 13 * 86400
    assert len(charts.segments(pattern).data[0].x) == len(found.sequences.segments)
    assert charts.levels().data[0].x == found.mined.levels
    assert any(name.startswith("tent ") for name in charts.journeys(shop.findings).data[0].node.label)
    assert shop.backtest.score("default", "new")["recall"] in charts.backtest(shop.backtest, "new").data[0].x
    drawn = [band["observed"] for band in shop.backtest.calibration.to_pylist() if band["predictions"] >= 20]
    assert list(charts.calibration(shop.backtest).data[0].y) == drawn


def test_the_trend_counts_in_each_runs_data(found):
    spring = seqmine.mine(SHOP, until="2025-03-31", min_count=100)
    earlier = SimpleNamespace(started=datetime(2026, 1, 9, tzinfo=UTC), sequences=spring.sequences)
    supports = tuple(each.explain("printer > ink").count / each.customers for each in (spring, found))
    assert found.charts().trend("printer > ink", [earlier]).data[0].x == supports


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda charts: charts.journeys(), "No pattern has two steps"),
        (lambda charts: charts.timing("b > a"), "some customer completed"),
        (lambda charts: charts.segments("a"), "no segments"),
    ],
)
def test_a_chart_of_nothing_says_why(draw, message):
    with pytest.raises(seqmine.InputError, match=message):
        draw(seqmine.mine([[["a"], ["b"]], [["a"]]], min_count=2).charts())


def test_each_node_of_the_diagram_is_as_tall_as_its_number():
    rows = [
        {"steps": [["a"], ["b"], ["c"]], "funnel": [9, 7, 7], "window": "3"},
        {"steps": [["a"], ["b"]], "funnel": [9, 8]},
    ]
    assert bands(journey_diagram(rows, Clock())) == [
        ("a <b>(9)</b>", "b <b>(7)</b>", 7),
        ("a <b>(9)</b>", "no further within 3 time<br>units <b>(2)</b>", 2),
        ("b <b>(7)</b>", "c <b>(7)</b>", 7),
        ("a <b>(9)</b>", "b <b>(8)</b>", 8),
        ("a <b>(9)</b>", "no further <b>(1)</b>", 1),
    ]
