"""Reports made without Prefect."""

import json
import re
import zipfile
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pyarrow.parquet as pq

import seqmine
from seqmine.analysis.changes.comparison import RunData, compare_runs
from seqmine.execution.workers import Workers
from seqmine.report.folder import write_folder
from seqmine.report.model import Report
from seqmine.report.overview import overview
from seqmine.report.sections import report_sections
from seqmine.report.tables import write_tables
from seqmine.report.trend import count_trend
from seqmine.report.views import ViewSettings, make_views, measure_rows

SHOP = Path(__file__).parents[2] / "data" / "synthetic_shop.csv"
CASES = Path(__file__).parents[1] / "cases"
SCRIPT = "</script><img src=x onerror=alert(1)>"
FORMULA = "=1+1"
MARKUP = "<b>$5$ %{x} &amp; <a href='https://example.invalid'>link</a>"
RICH = "<r><t>&</r>"


def report_of(source, day=9, **options):
    found = seqmine.mine(source, **options)
    settings, workers = ViewSettings.select(found.settings), Workers.on_threads(found.settings)
    return Report(
        name="patterns",
        run_id=f"run-{day}",
        started=datetime(2026, 1, day, tzinfo=UTC),
        settings=found.settings,
        sequences=found.sequences,
        patterns=found.mined.table,
        min_count=found.min_count,
        levels=found.mined.levels,
        notes=found.mined.notes,
        stages=[{"name": name, "cached": name == "ingest", "seconds": 0.5} for name in ("ingest", "level-2")],
        views=make_views(found.sequences, found.mined, settings, workers),
        findings=found.findings(),
    )


def after(before, report):
    """`report`, compared with `before`."""
    sides = [
        RunData(each.sequences, each.patterns, each.min_count, each.sequences.clock.gaps(each.settings))
        for each in (before, report)
    ]
    workers, past = Workers.on_threads(report.settings), SimpleNamespace(**vars(before))
    trend = count_trend(report.views.patterns["pattern"], [past], report.sequences, report.settings, workers)
    return replace(report, changes=compare_runs(*sides, workers), trend=trend)


def publish(report, folder):
    workers = Workers.on_threads(report.settings)
    measures = measure_rows(report.patterns, report.sequences, report.settings, workers)
    write_tables(
        report.patterns, report.sequences.items, measures, report.findings, folder, workers.resources
    )
    write_folder(report, report_sections(report), [], folder)
    return folder


def headlines(report):
    """Those of the first screen, by their titles."""
    groups = overview(report, report_sections(report)).groups
    return {group.title: [line.text for line in group.headlines] for group in groups}


def awkward_rows():
    """Half the customers go from SCRIPT to FORMULA to MARKUP. Three are in a segment too small to show."""
    rows = []
    for customer in range(200):
        path = [SCRIPT, FORMULA, MARKUP] if customer % 2 else ["-5", "@home", "+1"]
        segment = "tiny-segment" if customer < 3 else (RICH, SCRIPT, RICH, FORMULA)[customer % 4]
        for step, item in enumerate([*path, "bag"]):
            day = pd.Timestamp("2025-01-01") + pd.Timedelta(days=customer + 2 * step)
            rows.append((f"secret-{customer}", day, item, segment))
    return pd.DataFrame(rows, columns=["customer", "time", "item", SCRIPT])


def log_of(histories, customer="case", item="activity", hours=None):
    """From each history, as words, to how many take it. An item comes `hours[item]` after the last, or else 1."""
    rows = []
    for number, history in enumerate(words for words, count in histories.items() for _ in range(count)):
        time = pd.Timestamp("2025-01-01") + pd.Timedelta(days=number * 37 % 100)
        for word in history.split() if isinstance(history, str) else history:
            time += pd.Timedelta(hours=(hours or {}).get(word, 1))
            rows.append((f"secret-{number}", time, word))
    return pd.DataFrame(rows, columns=[customer, "time", item])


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


def carried(page):
    return json.loads(re.search(r'id="page-data" type="application/json">(.*?)</script>', page)[1])
