"""What a report's folder holds, read without a browser."""

import csv
import html
import re
import shlex
from dataclasses import replace

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from markdown_it import MarkdownIt

from seqmine.report import explorer
from seqmine.report.command import run_command
from seqmine.report.html import json_size
from seqmine.report.overview import overview
from seqmine.report.page import render_report
from seqmine.report.sections import report_sections
from seqmine.report.summary import markdown_summary
from seqmine.settings import Settings
from tests.report.runs import (
    FORMULA,
    MARKUP,
    RICH,
    SCRIPT,
    SHOP,
    carried,
    contents,
    headlines,
    log_of,
    publish,
    report_of,
)


def words_of(page):
    without_code = re.sub(r"<(script|style)\b.*?</\1>", "", page, flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", without_code)).split())


def test_no_customer_small_segment_or_folder_of_the_machine_is_named(awkward, tmp_path):
    private = {
        "inputs": ["/home/kim/exports/sales.csv"],
        "workspace": "/home/kim/shop",
        "for_customers": ["secret-1"],
    }
    run = replace(awkward, settings=awkward.settings.model_copy(update=private))
    everything = "".join(contents(publish(run, tmp_path))) + markdown_summary(run, report_sections(run))
    assert "sales.csv" in everything
    assert [
        text for text in ("secret-", "tiny-segment", "/home/kim", str(tmp_path)) if text in everything
    ] == []


def test_spreadsheets_hold_text_and_parquet_holds_it_unchanged(awkward_folder):
    published = pq.read_table(awkward_folder / "patterns.parquet")
    assert {"pattern": [[FORMULA]], "text": FORMULA} in published.select(["pattern", "text"]).to_pylist()
    with open(awkward_folder / "patterns.csv", encoding="utf-8", newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert "'" + FORMULA in cells
    assert [cell for cell in cells if cell.startswith(tuple("=+-@"))] == []

    book = openpyxl.load_workbook(awkward_folder / "report.xlsx")
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {"-5 > @home > +1 > bag", f"{RICH} (of 98)", f"{FORMULA} (of 50)"} <= {
        cell.value for cell in cells
    }
    assert [cell.value for cell in cells if cell.data_type == "f" or cell.hyperlink] == []
    assert all(cell.quotePrefix for cell in cells if str(cell.value).startswith(("=", "-")))


def test_the_markdown_summary_has_no_markup_of_the_users(awkward):
    tokens = [
        part
        for block in MarkdownIt().parse(markdown_summary(awkward, report_sections(awkward)))
        for part in block.children or []
    ]
    assert {token.type for token in tokens} == {"text", "strong_open", "strong_close"}
    assert {SCRIPT, FORMULA, MARKUP} <= {token.content for token in tokens}


def test_the_workbook_has_the_pages_figures(shop, shop_folder):
    book = openpyxl.load_workbook(shop_folder / "report.xlsx", read_only=True)
    assert {"Summary", "Findings", "Journeys", "Repeats", "Segments", "Changes", "Backtest", "Settings"} < {
        *book.sheetnames
    }
    headings, *rows = book["Patterns"].values
    assert [row[headings.index("Customers")] for row in rows] == shop.views.patterns["count"].to_pylist()
    assert [row[headings.index("Maximal")] == "yes" for row in rows] == shop.views.patterns[
        "maximal"
    ].to_pylist()
    headings, best, *_ = book["Journeys"].values
    assert best[headings.index("Last wait (days)")] == shop.findings.journeys["gap_median"][0].as_py() / 86400
    book.close()


def test_the_first_screen_has_the_findings_and_what_changed(shop):
    said = headlines(shop)
    assert said["Journeys"][0].startswith(
        "52 of the 65 customers (80%) who had espresso maker and then grinder"
    )
    assert said["Journeys"][0].endswith("The last step typically took 17 days.")
    assert "tent" in said["Changes"][0]
    assert not any("took up stove" in line for line in said.get("Follow-ups", ()))


def test_without_a_finding_the_commonest_pattern_leads_though_it_is_not_maximal():
    report = report_of(log_of({"a b c": 3, "a b": 4, "d e": 5}, "customer", "item"), min_count=3)
    assert [["a"], ["b"]] not in report.patterns["pattern"].to_pylist()
    assert headlines(report)["Commonest patterns"][0].startswith("7 customers (58%) had a, then b.")


def test_where_nothing_was_tested_the_page_says_so(public_data):
    report = report_of(public_data / "shop_orders.csv", min_count=5, basket="none")
    assert any("could be tested" in reason for reason in overview(report, report_sections(report)).absent)


@pytest.mark.parametrize(("least", "warns"), [(1, True), (5, False)])
def test_a_count_of_one_is_called_one_customers_history(least, warns):
    run = report_of([[["a"], ["b"]]] * 5 + [[["c"], ["a"]]], min_count=least)
    assert ("one customer's own history" in words_of(render_report(run, report_sections(run)))) == warns


def test_a_large_result_is_cut_and_says_so(shop, monkeypatch):
    monkeypatch.setattr(explorer, "MOST_BYTES", 300_000)
    page = render_report(shop, report_sections(shop))
    patterns = carried(page)["patterns"]
    assert f"This page holds only the commonest {len(patterns)} patterns" in words_of(page)
    assert json_size(patterns) <= 300_000
    assert [row["values"][0] for row in patterns[:20]] == shop.views.patterns["count"].to_pylist()[:20]


def test_long_names_and_a_long_path_leave_the_page_under_six_megabytes():
    names = [f"{number:03}" + "/long-address" * 40 for number in range(120)]
    histories = {tuple(names[:skipped] + names[skipped + 3 :]): 5 for skipped in range(0, 24, 3)}
    report = report_of(log_of(histories, "session", "page"), min_count=5, findings_floor=100)
    page = render_report(report, report_sections(report))
    assert len(page.encode()) < 6e6
    assert carried(page)["patterns"]


def test_the_most_valuable_patterns_lead_only_when_asked_for(shop):
    best = shop.views.valuable.slice(0, 1).to_pylist()[0]
    rows = pd.read_csv(SHOP).assign(value=lambda rows: rows.price * rows.quantity)
    spent = rows.groupby(["product", "customer_id", "date"], as_index=False).value.sum()
    pairs = spent[spent["product"] == "tent"].merge(spent[spent["product"] == "stove"], on="customer_id")
    pairs = pairs[pairs.date_x < pairs.date_y]
    assert best["pattern"] == [["tent"], ["stove"]]
    assert best["utility"] == pytest.approx(
        (pairs.value_x + pairs.value_y).groupby(pairs.customer_id).max().sum()
    )
    assert "Most valuable" not in headlines(shop)
    asked = headlines(
        report_of(SHOP, price="price", top_value=5, min_length=2, max_items=3, findings_floor=600)
    )
    assert next(iter(asked.items()))[1][0] == "69 customers spent 13,386 on tent, then fuel and stove."


def test_each_headline_by_value_has_a_new_item_and_says_if_most_is_one_customers():
    rows = [(buyer, day, "cake stand", 10) for buyer in range(6) for day in (1, 2, 3)]
    rows += [(6, 1, "basket", 60), *((buyer, 1, "basket", 4) for buyer in range(7, 12))]
    orders = pd.DataFrame(rows, columns=["customer", "time", "item", "value"])
    report = report_of(orders, value="value", top_value=10)
    assert report_sections(report)[0].lead.endswith("Each has at least 5 customers.")
    assert headlines(report)["Most valuable"] == [
        "6 customers spent 180 on cake stand, then cake stand, then cake stand.",
        "6 customers spent 80 on basket. One of them spent 75% of that.",
    ]


READ_AS_JSON = pytest.mark.xfail(strict=True, reason="cyclopts decodes any list element that is valid JSON")


@pytest.mark.parametrize("item", ["[blank]", pytest.param('["y"]', marks=READ_AS_JSON)])
def test_the_command_gives_back_the_settings(monkeypatch, tmp_path, item):
    from seqmine.cli.app import main

    options = {
        "inputs": ["May's sales.csv", "-june.csv"],
        "min_support": "2%",
        "exclude": ["a, b", "-5", "$(x)", item],
        "max_gap": "30d",
        "backtest": True,
    }
    seen = []
    monkeypatch.chdir(tmp_path)
    for name in options["inputs"]:
        (tmp_path / name).touch()

    def stop(flow, given, *_, **__):
        seen.append(given)
        raise SystemExit(0)

    monkeypatch.setattr("seqmine.flows.api.run_flow", stop)
    with pytest.raises(SystemExit):
        main(shlex.split(run_command(Settings.parse(options)))[1:])
    assert seen == [options | {"inputs": ["May's sales.csv", "./-june.csv"], "name": "reproduced"}]
