"""`seqmine.drivers`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from seqmine.analysis.source import open_data
from seqmine.execution.opening import open_workers
from seqmine.findings.drivers.pipeline import find_drivers
from seqmine.findings.drivers.result import Drivers
from seqmine.settings import Gaps, Settings, load_settings
from seqmine.settings.drivers import DriverSettings
from seqmine.store.erasing.customer_lists import register_list
from seqmine.store.erasing.pipeline import keeping_erase_away
from seqmine.store.layout import Store
from seqmine.store.outside_reports import check_customer_list

_QUESTION = ("outcome", "within", "first")


def drivers(
    source: Any = None, *, run: str | Path | None = None, config: str | Path | None = None, **options: Any
) -> Drivers:
    """What comes before an `outcome` more or less often than expected.

    The data is `source`, as for `seqmine.mine`, or else a published `run`: by default the latest. `options` are the
    flags of `seqmine drivers`, with underscores.

    >>> visits = [[["home"], ["cart"], ["pay"]], [["home"], ["help"]], [["home"], ["news"], ["help"]]] * 100
    >>> drivers(visits, outcome="pay").table["condition"][0].as_py()
    'cart'
    """
    given = {name: value for name, value in options.items() if value is not None}
    settings = load_settings(given, config)
    return drivers_from(source, run, settings, given)[0]


def scores_path(settings: Settings, given: Mapping[str, Any]) -> str | None:
    """The settings file's scores are for its own outcome. A call that asks about another must not write over them."""
    return settings.scores if "scores" in given or not given.keys() & set(_QUESTION) else None


def drivers_from(
    source: Any, run: str | Path | None, settings: Settings, given: Mapping[str, Any]
) -> tuple[Drivers, int]:
    """The drivers, and how many scores were written. With no outcome set, a run's own applies.

    `given` holds the options set for this call, as against those from the settings file.
    """
    if scores := scores_path(settings, given):
        sources = source if isinstance(source, list | tuple) else [source]
        paths = [str(path) for path in sources if isinstance(path, str | Path)]
        check_customer_list(scores, settings.workspace, [*paths, *settings.sources])
    inherited = [*Gaps.model_fields, *(_QUESTION if settings.outcome is None else ())]
    store = Store.at(settings.workspace)
    with keeping_erase_away(settings.workspace):
        sequences, settings = open_data(source, run, settings, given, inherited)
        with open_workers(settings) as workers:
            found = find_drivers(sequences, DriverSettings.select(settings), workers)
        if scores and store.is_writable:
            register_list(store, scores)
        return found, found.write_scores(scores) if scores else 0
