"""`seqmine.predict` and `seqmine.backtest`."""

import logging
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from seqmine.errors import InputError
from seqmine.ingest import describe_ledger, load_sequences
from seqmine.prediction.backtest.evaluation import run_backtest
from seqmine.prediction.backtest.scores import Backtest
from seqmine.prediction.model.cache import fit_for_published
from seqmine.prediction.predictions import Groundwork, Predictions, predict_next
from seqmine.sequences.model import Sequences
from seqmine.sequences.patterns import CodedPatterns, code_patterns
from seqmine.settings import Compute, Gaps, Mining, Reading, Settings, Workspace, load_settings
from seqmine.settings.base import flag
from seqmine.settings.prediction import Backtesting, Predicting
from seqmine.store.published import LATEST, PublishedRun, open_run

_NOT_FOR_A_NEW_FILE = ("since", "until", "label", "value", "price", "segment", "weight")
"""The run's period would hide a newer file, and no prediction needs these columns."""

log = logging.getLogger("seqmine")


def predict(
    source: Any = None,
    *,
    run: str | Path | PublishedRun = LATEST,
    config: str | Path | None = None,
    **options: Any,
) -> Predictions:
    """What each customer does next, by what a published run learned.

    The customers are the run's own, or those in `source`, which is anything that `seqmine.mine` reads.
    `options` are the flags of `seqmine predict`, with underscores.
    """
    settings = load_settings(options, config)
    published = _open(run, settings)
    sequences = published.sequences
    own = _only(settings.given(), Predicting, Compute)
    # A manifest has only the catalogue's name, so its path must be given again.
    catalogue = settings.items if published.settings.items else None
    inherited = published.settings.model_copy(update={"items": catalogue} | Compute().model_dump())
    given = {name: value for name, value in options.items() if name not in Workspace.model_fields}
    patterns = code_patterns(published.patterns["pattern"], sequences.items)
    groundwork = Groundwork(published.patterns, partial(fit_for_published, published))
    return predict_from(sequences, patterns, inherited, source, own | given, groundwork)


def predict_from(
    sequences: Sequences,
    patterns: CodedPatterns,
    mined_with: Settings,
    source: Any,
    options: Mapping[str, Any],
    groundwork: Groundwork | None = None,
) -> Predictions:
    """Predict from sequences and their patterns. A `source` is read as they were, unless `options` differ."""
    options = {name: value for name, value in options.items() if value is not None}
    Settings.parse(options)
    allowed = _only(options, Predicting, Compute, *([] if source is None else [Reading]))
    for name in options.keys() - allowed.keys():
        advice = "It applies to a new file." if name in Reading.model_fields else "Mine again to change it."
        raise InputError(f"{flag(name)} cannot change what was mined. {advice}")
    inherited = _only(mined_with.model_dump(), Reading, Mining, Gaps, Compute)
    replaced = Reading.alternatives if options.keys() & set(Reading.alternatives) else ()
    settings = Settings.parse(inherited | dict.fromkeys([*_NOT_FOR_A_NEW_FILE, *replaced]) | options)
    if source is not None and settings.level and not settings.items:
        raise InputError(
            f"The run was mined by {', '.join(settings.level)}: give its catalogue with --items."
        )
    customers = None if source is None else _read(source, settings)
    return predict_next(sequences, patterns, settings, customers, groundwork)


def backtest(
    source: Any = None,
    *,
    run: str | Path | PublishedRun | None = None,
    config: str | Path | None = None,
    **options: Any,
) -> Backtest:
    """Hold out later baskets, mine and fit on the rest, and measure the predictions beside simple rivals.

    The data is `source`, or else the inputs in `config`, or else that of a published `run` (the latest by
    default) with that run's options. `options` are the flags of `seqmine backtest`, with underscores.
    """
    settings = load_settings(options, config)
    if source is not None and run is not None:
        raise InputError("Give either inputs or --run, not both.")
    if run is None and (source is not None or settings.inputs):
        return run_backtest(_read(settings.inputs if source is None else source, settings), settings)
    given = {name: value for name, value in options.items() if value is not None}
    for name in _only(given, Reading):
        raise InputError(
            f"{flag(name)} cannot change how a run was read. Name the inputs to read them again."
        )
    published = _open(run or LATEST, settings)
    inherited = _only(published.settings.model_dump(), Mining, Gaps)
    replaced = Mining.alternatives if given.keys() & set(Mining.alternatives) else ()
    own = _only(settings.given(), Backtesting, Compute)
    return run_backtest(
        published.sequences, Settings.parse(inherited | dict.fromkeys(replaced) | own | given)
    )


def _open(run: str | Path | PublishedRun, settings: Settings) -> PublishedRun:
    published = run if isinstance(run, PublishedRun) else open_run(run, settings.workspace, settings.name)
    log.info(f"Using run {published.run_id}.")
    return published


def _read(source: Any, settings: Settings) -> Sequences:
    sequences = load_sequences(source, settings)
    for line in describe_ledger(sequences.ledger):
        log.info(line)
    return sequences


def _only(values: Mapping[str, Any], *groups: Any) -> dict[str, Any]:
    return {
        name: value for name, value in values.items() if any(name in group.model_fields for group in groups)
    }
