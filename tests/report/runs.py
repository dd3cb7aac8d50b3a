"""Runs to report on, made without Prefect."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

import seqmine
from seqmine.analysis.changes.comparison import RunData, compare_runs
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.report.folder import write_folder
from seqmine.report.model import PastRun, Report
from seqmine.report.tables import write_tables

SHOP = Path(__file__).parents[2] / "data" / "synthetic_shop.csv"
SCRIPT = "</script><img src=x onerror=alert(1)>"
FORMULA = "=1+1"
MARKUP = "<b>$5$ %{x} &amp; <a href='https://example.invalid'>link</a>"
RICH = "<r><t>&</r>"


def run_of(source, day=9, **options):
    found = seqmine.mine(source, **options).measured()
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
        measures=found.measures,
        findings=found.findings(),
    )


def after(before, run, folder):
    """`run`, compared with `before`, which is published in `folder`."""
    publish(before, folder)
    sides = [
        RunData(each.sequences, each.patterns, each.min_count, each.sequences.clock.gaps(each.settings))
        for each in (before, run)
    ]
    changes = compare_runs(*sides, Workers.on_threads(run.settings))
    return replace(run, changes=changes, history=[PastRun(before.started, folder / "patterns.parquet")])


def publish(run, folder):
    write_tables(run.patterns, run.measures, run.findings, folder, Resources.of(run.settings))
    write_folder(run, [], folder)
    return folder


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
