"""The size of the page of a run with two million patterns, and how soon it can be used.

python -m benchmarks.report_page [FOLDER]

Runs the flow on Online Retail, unless FOLDER is a run already published. Needs Chromium on PATH.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

import seqmine
from benchmarks.public import PUBLIC_DATA
from tests.report.chromium import ALL_DRAWN, launch

PATTERNS = 2_000_000
LOADS = 5


def publish(workspace: str) -> Path:
    source = PUBLIC_DATA / "online_retail.parquet"
    columns = {"label": "Description", "price": "UnitPrice", "segment": "Country"}
    return seqmine.run(source, top_k=PATTERNS, patterns="all", workspace=workspace, **columns).folder


def time_load(browser: Browser, address: str) -> tuple[float, float]:
    """Seconds from asking for the page until a search has been answered, and until every chart is drawn."""
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    start = time.perf_counter()
    page.goto(address, wait_until="commit")
    page.wait_for_selector("#pattern-table tbody tr", state="attached")
    page.fill("[name=search]", "bag")
    page.wait_for_selector("#shown:has-text('that match')")
    searched = time.perf_counter() - start
    page.wait_for_function(ALL_DRAWN)
    drawn = time.perf_counter() - start
    page.close()
    return searched, drawn


def measure(folder: Path) -> None:
    index = folder.resolve() / "index.html"
    with sync_playwright() as playwright:
        browser = launch(playwright)
        searched, drawn = zip(*(time_load(browser, index.as_uri()) for _ in range(LOADS)), strict=True)
    patterns = json.loads((folder / "manifest.json").read_text())["patterns"]
    print(f"{patterns:,} patterns, in a page of {index.stat().st_size / 1e6:.2f} MB")
    for event, seconds in (("first search answered", searched), ("every chart drawn", drawn)):
        print(
            f"{event}: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s of {LOADS} loads"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(sys.argv[1]) if sys.argv[1:] else publish(scratch))
