"""The size of the page of a run with more patterns than it can hold, and how soon it can be used.

python -m benchmarks.report_page [FOLDER]

Runs the flow on Online Retail, unless FOLDER is a run already published. Needs Chromium and Firefox on PATH.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import seqmine
from benchmarks.public import PUBLIC_DATA
from tests.report.browsers import Tab, open_chromium, open_firefox

PATTERNS = 100_000
LOADS = 5


def publish(workspace: str) -> Path:
    source = PUBLIC_DATA / "online_retail.parquet"
    columns = {"label": "Description", "price": "UnitPrice", "segment": "Country"}
    return seqmine.run(source, top_k=PATTERNS, patterns="all", workspace=workspace, **columns).folder


def time_load(tab: Tab, address: str) -> float:
    """Seconds from asking for the page until a search has been answered."""
    tab.resize(1280)
    start = time.perf_counter()
    tab.go(address)
    tab.fill("[name=search]", "bag")
    if "Search" not in tab.text("#shown"):
        raise RuntimeError("The page did not answer.")
    seconds = time.perf_counter() - start
    tab.close()
    return seconds


def measure(folder: Path, scratch: Path) -> None:
    index = folder.resolve() / "index.html"
    patterns = json.loads((folder / "manifest.json").read_text())["patterns"]
    print(f"{patterns:,} patterns, in a page of {index.stat().st_size / 1e6:.2f} MB")
    for name, open_browser in (("Chromium", open_chromium), ("Firefox", open_firefox)):
        with open_browser(Path(tempfile.mkdtemp(dir=scratch))) as new_tab:
            seconds = [time_load(new_tab(), index.as_uri()) for _ in range(LOADS)]
        print(
            f"{name}: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s of {LOADS} loads"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(sys.argv[1]) if sys.argv[1:] else publish(scratch), Path(scratch))
