"""What a report's folder holds, read without a browser."""

import csv
import html
import json
import re
import shlex
import zipfile
from dataclasses import replace

import openpyxl
import pyarrow.parquet as pq
import pytest
from markdown_it import MarkdownIt
from plotly.offline import get_plotlyjs

from seqmine.report import explorer, sheets
from seqmine.report.command import run_command
from seqmine.report.model import PastRun
from seqmine.report.overview import overview
from seqmine.report.page import render_report
from seqmine.report.summary import markdown_summary
from seqmine.settings import Settings
from tests import brute_force
from tests.report.runs import FORMULA, MARKUP, RICH, SCRIPT, SHOP, publish, run_of


def contents(folder):
    """Everything in the folder, as text."""
    for path in folder.iterdir():
        if path.suffix == ".parquet":
            table = pq.read_table(path)
            yield str(table.to_pylist()) + str(table.schema.metadata)
        elif path.suffix == ".xlsx":
            with zipfile.ZipFile(path) as archive:
                yield from (archive.read(name).decode() for name in archive.namelist())
        else:
            yield path.read_text(encoding="utf-8")


def words_of(page):
    without_code = re.sub(r"<(script|style)\b.*?</\1>", "", page.replace(get_plotlyjs(), ""), flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", without_code)).split())


def carried(page):
    return json.loads(re.search(r'id="pattern-data" type="application/json">(.*?)</script>', page)[1])


def test_no_customer_small_segment_or_folder_of_the_machine_is_named(awkward, tmp_path):
    private = {
        "inputs": ["/home/kim/exports/sales.csv"],
        "workspace": "/home/kim/shop",
        "for_customers": ["secret-1"],
    }
    run = replace(awkward, settings=awkward.settings.model_copy(update=private))
    everything = "".join(contents(publish(run, tmp_path))) + markdown_summary(run)
    assert "sales.csv" in everything
    assert [
        text for text in ("secret-", "tiny-segment", "/home/kim", str(tmp_path)) if text in everything
    ] == []


def test_spreadsheets_hold_text_and_parquet_holds_it_unchanged(awkward_folder):
    assert [[FORMULA]] in pq.read_table(awkward_folder / "patterns.parquet")["pattern"].to_pylist()
    with open(awkward_folder / "patterns.csv", encoding="utf-8", newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert "'" + FORMULA in cells
    assert [cell for cell in cells if cell.startswith(tuple("=+-@"))] == []

    book = openpyxl.load_workbook(awkward_folder / "report.xlsx")
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {FORMULA, "-5", "@home", "+1", RICH} <= {cell.value for cell in cells}
    assert [cell.value for cell in cells if cell.data_type == "f" or cell.hyperlink] == []
    assert all(cell.quotePrefix for cell in cells if cell.value == FORMULA)


def test_the_markdown_summary_has_no_markup_of_the_users(awkward):
    tokens = [
        part for block in MarkdownIt().parse(markdown_summary(awkward)) for part in block.children or []
    ]
    assert {token.type for token in tokens} == {"text", "strong_open", "strong_close"}
    assert {SCRIPT, FORMULA, MARKUP} <= {token.content for token in tokens}


def test_the_workbook_has_the_published_figures(shop, shop_folder):
    book = openpyxl.load_workbook(shop_folder / "report.xlsx", read_only=True)
    assert book.sheetnames == [
        "Summary",
        "Findings",
        "Repeats",
        "Patterns",
        "Segments",
        "Changes",
        "Backtest",
        "Settings",
    ]
    headings, *rows = book["Patterns"].values
    assert [row[headings.index("Customers")] for row in rows] == shop.patterns["count"].to_pylist()
    headings, best, *_ = book["Findings"].values
    assert best[headings.index("Typical wait (days)")] == shop.journeys[0]["gap_median"] / 86400
    book.close()


def test_the_first_screen_has_the_findings_and_what_changed(shop, shop_folder):
    first_screen = words_of((shop_folder / "index.html").read_text(encoding="utf-8")).split(
        "The main journeys"
    )[0]
    (tent,) = [row for row in shop.journeys if row["steps"] == [["tent"], ["fuel", "stove"]]]
    assert re.search(
        rf"{tent['count']} of the {tent['funnel'][0]} [^.]*tent went on to fuel and stove within 14 days",
        first_screen,
    )
    assert "680 customers" in first_screen
    assert shop.changes.totals["new"] > 0
    assert shop.changes.headline in first_screen
    assert "other purchases may lie between the steps" in first_screen


def test_without_a_finding_the_commonest_path_leads_though_it_is_not_maximal():
    customers = [[["a"], ["b"], ["c"]]] * 3 + [[["a"], ["b"]]] * 4 + [[["d"], ["e"]]] * 5
    run = run_of(customers, min_count=3)
    assert [["a"], ["b"]] not in run.patterns["pattern"].to_pylist()
    timed = [[(time, set(basket)) for time, basket in enumerate(customer)] for customer in customers]
    assert [row["count"] for row in run.paths] == [
        brute_force.count(timed, row["pattern"]) for row in run.paths
    ]
    assert "".join(overview(run).paths[0]).startswith("7 customers (58%) went from a to b")
    assert "No journey stands out" in words_of(render_report(run))
    assert [row["pattern"] for row in run_of(customers, min_count=3, ends_with="e").paths] == [[["d"], ["e"]]]


@pytest.mark.parametrize(("options", "warns"), [({"min_count": 1}, True), ({}, False)])
def test_a_count_of_one_is_called_one_customers_history(options, warns):
    run = run_of([[["a"], ["b"]], [["a"], ["b"]], [["c"], ["a"]]], **options)
    assert ("one customer's own history" in words_of(render_report(run))) == warns


def test_a_large_result_is_cut_and_says_so(shop, monkeypatch):
    monkeypatch.setattr(explorer, "MOST_PATTERNS", 100)
    page = render_report(shop)
    assert f"This page holds 100 of the {len(shop.patterns):,} patterns" in words_of(page)
    assert carried(page)["columns"]["count"][:40] == shop.patterns["count"].to_pylist()[:40]

    monkeypatch.setattr(explorer, "MOST_BYTES", 8000)
    data = explorer.explorer_data(shop)
    assert 0 < len(data["columns"]["count"]) < 100
    assert len(json.dumps(data, separators=(",", ":"))) <= 8000

    monkeypatch.setattr(sheets, "MOST_ROWS", 50)
    book = dict(sheets.sheets(shop))
    assert len(book["Patterns"][0].cells) == 50
    assert "at most 50 rows" in book["Summary"][0].cells[-1]


def test_patterns_past_the_measure_limit_are_still_listed(tmp_path):
    run = run_of(SHOP, segment="segment", measure_limit=2, min_count=60)
    columns = carried((publish(run, tmp_path) / "index.html").read_text(encoding="utf-8"))["columns"]
    assert columns["count"] == run.patterns["count"].to_pylist()
    assert [waits is not None for waits in columns["waits"][:3]] == [True, True, False]


def test_an_earlier_run_that_is_gone_is_a_gap_in_the_trend(shop, tmp_path):
    (past,) = shop.history
    run = replace(shop, history=[PastRun(past.started, tmp_path / "gone.parquet"), past])
    first = pq.read_table(past.patterns).slice(0, 1).to_pylist()[0]
    assert first["pattern"] == shop.patterns["pattern"][0].as_py()
    assert [bar[1] for bar in explorer.explorer_data(run)["columns"]["charts"][0]["trend"][:2]] == [
        0,
        pytest.approx(first["support"], rel=1e-4),
    ]


READ_AS_JSON = pytest.mark.xfail(strict=True, reason="cyclopts decodes any list element that is valid JSON")


@pytest.mark.parametrize("item", ["[blank]", pytest.param('["y"]', marks=READ_AS_JSON)])
def test_the_command_gives_back_the_settings(monkeypatch, item):
    from seqmine.cli.app import main

    options = {
        "inputs": ["May's sales.csv", "-june.csv"],
        "min_support": "2%",
        "exclude": ["a, b", "-5", "$(x)", item],
        "max_gap": "30d",
        "backtest": True,
    }
    seen = []

    def stop(flow, given, *_, **__):
        seen.append(given)
        raise SystemExit(0)

    monkeypatch.setattr("seqmine.flows.api.run_flow", stop)
    with pytest.raises(SystemExit):
        main(shlex.split(run_command(Settings.parse(options)))[1:])
    assert seen == [options | {"inputs": ["May's sales.csv", "./-june.csv"]}]
