"""`seqmine.explain`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from seqmine.analysis.explain.explanation import Explanation, explain_pattern
from seqmine.analysis.source import open_data
from seqmine.execution.opening import open_workers
from seqmine.sequences.notation import Written
from seqmine.settings import Gaps, Settings, load_settings


def explain(
    pattern: Written,
    source: Any = None,
    *,
    run: str | Path | None = None,
    config: str | Path | None = None,
    **options: Any,
) -> Explanation:
    """The customers, funnel, timing and value of any pattern, frequent or not.

    The data is `source`, as for `seqmine.mine`, or else a published `run`: by default the latest. A run's time
    constraints apply, except where `options` give others.

    >>> explain("tent > stove", [[["tent"], ["map"], ["stove"]], [["tent"]]]).confidence
    0.5
    """
    given = {name: value for name, value in options.items() if value is not None}
    return explain_from(pattern, source, run, load_settings(given, config), given)


def explain_from(
    pattern: Written, source: Any, run: str | Path | None, settings: Settings, given: Mapping[str, Any]
) -> Explanation:
    """`given` holds the options set for this call, as against those from the settings file."""
    sequences, settings = open_data(source, run, settings, given)
    with open_workers(settings) as workers:
        return explain_pattern(sequences, pattern, Gaps.select(settings), workers)
