"""`seqmine.predict` and `seqmine.backtest`."""

import logging
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from seqmine.errors import InputError
from seqmine.execution.opening import open_workers
from seqmine.ingest import describe_ledger, load_sequences
from seqmine.prediction.backtest.evaluation import run_backtest
from seqmine.prediction.backtest.scores import Backtest
from seqmine.prediction.model.cache import fit_for_published
from seqmine.prediction.predictions import Predictions, Predictor
from seqmine.sequences.model import Sequences
from seqmine.sequences.patterns import code_patterns
from seqmine.settings import Compute, Options, Reading, Settings, Workspace, inherit_settings, load_settings
from seqmine.settings.base import flag
from seqmine.settings.mining import MiningSettings
from seqmine.settings.prediction import BacktestSettings, Predicting, PredictSettings
from seqmine.store.erasing.pipeline import keeping_erase_away
from seqmine.store.published import LATEST, PublishedRun, open_run

_NOT_FOR_A_NEW_FILE = {"since", "until", "label", "value", "price", "segment", "weight"}
"""The run's period would hide a newer file, and no prediction needs these columns."""

log = logging.getLogger("seqmine")


class _PredictOptions(Predicting, Workspace, Compute):
    """The options that belong to a call, and not to the run that it predicts from."""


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
    with keeping_erase_away(settings.workspace):
        published = _open(run, settings)
        # A manifest has only the catalogue's name, so its path must be given again.
        catalogue = settings.items if published.settings.items else None
        mined_with = published.settings.model_copy(update={"items": catalogue})
        patterns = code_patterns(published.patterns["pattern"], published.sequences.items)
        predictor = Predictor(
            published.sequences, patterns, published.patterns, partial(fit_for_published, published)
        )
        return predict_from(predictor, mined_with, source, _PredictOptions.select(settings), options)


def predict_from(
    predictor: Predictor, mined_with: Settings, source: Any, current: Options, options: Mapping[str, Any]
) -> Predictions:
    """`options` are given for this call, over the `current` ones. A `source` is read as the mined data was."""
    Settings.parse(options)
    for name, value in options.items():
        is_reading = name in Reading.model_fields
        if not (value is None or name in _PredictOptions.model_fields or (is_reading and source is not None)):
            advice = "It applies to a new file." if is_reading else "Mine again to change it."
            raise InputError(f"{flag(name)} cannot change what was mined. {advice}")
    inherited = {*Reading.model_fields, *MiningSettings.model_fields} - _NOT_FOR_A_NEW_FILE
    settings = inherit_settings(mined_with, inherited, current, options)
    if options.get("within") and settings.applies_rule:
        raise InputError("--within applies to --method model, not to the pattern rule.")
    if source is not None and settings.level and not settings.items:
        raise InputError(
            f"The run was mined by {', '.join(settings.level)}: give its catalogue with --items."
        )
    customers = None if source is None else _read(source, settings)
    with open_workers(settings) as workers:
        return predictor.predict(PredictSettings.select(settings), workers, customers)


def backtest(
    source: Any = None,
    *,
    run: str | Path | PublishedRun | None = None,
    config: str | Path | None = None,
    **options: Any,
) -> Backtest:
    """Hold out later baskets, mine and fit on the rest, and measure the predictions beside simple baselines.

    The data is `source`, or else the inputs in `config`, or else that of a published `run` (the latest by
    default) with that run's options. `options` are the flags of `seqmine backtest`, with underscores.
    """
    settings = load_settings(options, config)
    if source is not None and run is not None:
        raise InputError("Give either inputs or --run, not both.")
    if run is None and (source is not None or settings.inputs):
        sequences = _read(settings.inputs if source is None else source, settings)
    else:
        for name in Reading.model_fields:
            if options.get(name) is not None:
                raise InputError(
                    f"{flag(name)} cannot change how a run was read. Name the inputs to read them again."
                )
        published = _open(run or LATEST, settings)
        sequences = published.sequences
        settings = inherit_settings(published.settings, MiningSettings.model_fields, settings, options)
    with open_workers(settings) as workers:
        return run_backtest(sequences, BacktestSettings.select(settings), workers)


def _open(run: str | Path | PublishedRun, settings: Settings) -> PublishedRun:
    published = run if isinstance(run, PublishedRun) else open_run(run, settings.workspace, settings.name)
    log.info(f"Using run {published.run_id}.")
    return published


def _read(source: Any, settings: Settings) -> Sequences:
    sequences = load_sequences(source, settings)
    for line in describe_ledger(sequences.ledger):
        log.info(line)
    return sequences
