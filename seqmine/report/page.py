"""The page of a mining run."""

from seqmine.report.html import render_page
from seqmine.report.overview import overview
from seqmine.report.run import Run


def render_report(run: Run) -> str:
    return render_page("patterns.html", run=run, overview=overview(run))
