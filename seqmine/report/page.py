"""The page of a mining run: what each of its sections is given."""

from typing import Any

from seqmine.report import plots
from seqmine.report.command import changed_settings, rerun_command, run_command
from seqmine.report.diagram import journey_diagram
from seqmine.report.explorer import explorer_data
from seqmine.report.html import render_page
from seqmine.report.model import Report
from seqmine.report.overview import overview
from seqmine.report.rows import named_rows
from seqmine.report.segments import compare_segments
from seqmine.store.manifest import shareable_settings

_FINDINGS_SHOWN = 20
_CANDIDATES_SHOWN = 5
_ROWS_SHOWN = 8


def render_report(run: Report) -> str:
    items, main = run.sequences.items, run.journeys or run.paths
    # Unproven candidates only fill up a short list.
    shown = min(max(len(run.journeys), _CANDIDATES_SHOWN), _FINDINGS_SHOWN)
    return render_page(
        "patterns.html",
        scripts=["patterns.js", "detail.js", "table.js"] if len(run.patterns) else [],
        styles=["patterns.css"],
        run=run,
        clock=run.sequences.clock,
        overview=overview(run),
        diagrams=main and (journey_diagram(main), journey_diagram(main, narrow=True)),
        candidates=named_rows(run.findings.journeys, items, shown) if run.findings else [],
        repeats=named_rows(run.findings.repeats, items, _ROWS_SHOWN) if run.findings else [],
        changes=named_rows(run.changes.table, items, _ROWS_SHOWN) if run.changes else [],
        first_rows=named_rows(run.patterns, items, _ROWS_SHOWN),
        explorer=explorer_data(run),
        comparison=compare_segments(run),
        backtest=_backtest(run),
        level_chart=plots.level_chart(run.levels),
        stage_patterns=_stage_patterns(run),
        settings=shareable_settings(run.settings),
        changed=changed_settings(run.settings),
        commands=(rerun_command(run.run_id, run.settings), run_command(run.settings)),
    )


def _backtest(run: Report) -> dict[str, Any] | None:
    if run.backtest is None:
        return None
    kinds = ("all", "new", "repeat")
    return {
        "methods": {kind: plots.ranked_methods(run.backtest, kind) for kind in kinds},
        "charts": {kind: plots.backtest_chart(run.backtest, kind) for kind in kinds},
        "calibration": plots.calibration_chart(run.backtest),
    }


def _stage_patterns(run: Report) -> dict[str, int]:
    levels = {f"level-{length}": count for length, count in enumerate([*run.levels, 0], 1)}
    return levels | {"litemsets": levels["level-1"], "maximal": len(run.patterns)}
