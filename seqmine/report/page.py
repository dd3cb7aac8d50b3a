"""The page of a mining run: what its templates are given."""

from collections.abc import Sequence
from typing import Any

import pyarrow.compute as pc

from seqmine.report import columns, plots
from seqmine.report.command import changed_settings, rerun_command, run_command
from seqmine.report.explorer import PAGE_ROWS, explorer_data
from seqmine.report.findings import proven_journeys
from seqmine.report.html import render_page
from seqmine.report.listing import KEPT_SHARE
from seqmine.report.model import Report
from seqmine.report.overview import overview
from seqmine.report.pattern_columns import pattern_columns
from seqmine.report.process_map import process_map
from seqmine.report.rows import named_rows
from seqmine.report.section import Section
from seqmine.report.sections import shown_findings
from seqmine.store.manifest import shareable_settings

_FUNNELS = 6
_FIRST_PATTERNS = 12


def render_report(report: Report, sections: Sequence[Section]) -> str:
    explorer = explorer_data(report, sections)
    journeys, _ = proven_journeys(shown_findings(report))
    return render_page(
        "patterns.html",
        scripts=["page.js", "search.js", "patterns.js", "items.js", "start.js"],
        styles=["patterns.css"],
        plotly=False,
        report=report,
        nouns=report.nouns,
        clock=report.sequences.clock,
        overview=overview(report, sections),
        sections=[section for section in sections if section.rows],
        page_rows=PAGE_ROWS,
        map=process_map(report),
        funnels=named_rows(journeys.slice(0, _FUNNELS), report.sequences.items),
        explorer=explorer,
        first_patterns=_first_patterns(report),
        kept_share=KEPT_SHARE,
        is_cut=len(explorer["patterns"]) < report.views.closed,
        backtest=_backtest(report),
        level_bars=plots.level_bars(report.levels),
        stage_patterns=_stage_patterns(report),
        settings=shareable_settings(report.settings),
        changed=changed_settings(report.settings),
        commands=(rerun_command(report.run_id), run_command(report.settings)),
    )


def _first_patterns(report: Report) -> list[columns.Column]:
    """For a reader without scripts."""
    table = report.views.patterns
    first = table.filter(pc.invert(table["folded"])).slice(0, _FIRST_PATTERNS)
    return [
        columns.patterns("Pattern", first["pattern"], report.sequences.items),
        *pattern_columns(first, report.sequences),
    ]


def _backtest(report: Report) -> dict[str, Any] | None:
    if report.backtest is None:
        return None
    methods = {kind: plots.ranked_methods(report.backtest, kind) for kind in ("all", "new", "repeat")}
    return {
        "methods": methods,
        "bars": {kind: plots.recall_bars(rows) for kind, rows in methods.items()},
        "bands": plots.calibration_bands(report.backtest),
    }


def _stage_patterns(report: Report) -> dict[str, int]:
    levels = {f"level-{length}": count for length, count in enumerate([*report.levels, 0], 1)}
    return levels | {"litemsets": levels["level-1"], "maximal": len(report.patterns)}
