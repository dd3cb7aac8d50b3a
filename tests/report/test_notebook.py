import html
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

import seqmine
from seqmine.report.diagram import journey_diagram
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
    assert charts.levels().data[0].y == found.mined.levels
    assert any(name.startswith("tent ") for name in charts.journeys(shop.findings).data[0].node.label)
    assert shop.backtest.score("default", "new")["recall"] in charts.backtest(shop.backtest, "new").data[0].x
    drawn = [band["observed"] for band in shop.backtest.calibration.to_pylist() if band["predictions"] >= 20]
    assert list(charts.calibration(shop.backtest).data[0].y) == drawn


def test_the_trend_reads_published_runs(found, shop_folder):
    earlier = SimpleNamespace(
        manifest={"started": datetime(2026, 1, 9, tzinfo=UTC).isoformat()}, folder=shop_folder
    )
    support = found.explain("printer > ink").count / found.customers
    assert found.charts().trend("printer > ink", [earlier]).data[0].x == (support, support)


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


def test_journeys_that_begin_alike_share_a_band_and_none_loses_a_step():
    def row(text, funnel):
        steps = [[item] for item in text]
        return {"pattern": steps, "steps": steps, "funnel": funnel, "count": funnel[-1]}

    rows = [row("abc", [9, 7, 5]), row("xb", [8, 4]), row("abdef", [9, 7, 3, 2, 2])]
    assert bands(journey_diagram(rows)) == [
        ("a <b>(9)</b>", "b <b>(7)</b>", 7),
        ("b <b>(7)</b>", "c <b>(5)</b>", 5),
        ("b <b>(7)</b>", "d <b>(3)</b>", 3),
        ("d <b>(3)</b>", "e → f <b>(2)</b>", 2),
        ("x <b>(8)</b>", "b <b>(4)</b>", 4),
    ]
    assert bands(journey_diagram(rows, narrow=True))[0] == ("a <b>(9)</b>", "b → c <b>(5)</b>", 5)
