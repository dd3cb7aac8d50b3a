"""The optional stages `predict` and `backtest`. Data too thin for them leaves a note, and the run goes on."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from seqmine.analysis.measures.columns import Measures
from seqmine.errors import InputError
from seqmine.mining import Mined
from seqmine.prediction.backtest.scores import Backtest
from seqmine.sequences.model import Sequences
from seqmine.settings import Gaps, Mining
from seqmine.settings.prediction import Backtesting, Predicting
from seqmine.tasks.stage import Output, Work, stage

_PREDICTIONS = "predictions.parquet"
_BACKTEST = "backtest.json"
_SEARCH_OPTIONS = {*Mining.model_fields, *Gaps.model_fields}


def _find_predictions(folder: Path) -> Path | None:
    return folder / _PREDICTIONS if (folder / _PREDICTIONS).exists() else None


@stage("predict", reads={*Predicting.model_fields, *_SEARCH_OPTIONS}, load=_find_predictions)
def predict(
    work: Work[Any], sequences: Output[Sequences], mined: Output[Mined], measures: Output[Measures]
) -> None:
    """What each customer does next."""
    from seqmine.prediction.model.cache import fit_in_run
    from seqmine.prediction.predictions import Groundwork, predict_next

    groundwork = Groundwork(measures.value.table, partial(fit_in_run, work.run, sequences.key))
    try:
        predictions = predict_next(sequences.value, mined.value.coded, work.settings, None, groundwork)
        work.summary["predictions"] = predictions.write(work.folder / _PREDICTIONS)
    except InputError as error:
        if work.settings.for_customers:
            # The message may quote their ids, and a note is published.
            raise
        work.summary["note"] = f"No predictions: {error}"


def _load_backtest(folder: Path) -> Backtest | None:
    path = folder / _BACKTEST
    return Backtest.from_summary(json.loads(path.read_bytes())) if path.exists() else None


@stage("backtest", reads={*Backtesting.model_fields, *_SEARCH_OPTIONS}, load=_load_backtest)
def backtest(work: Work[Any], sequences: Output[Sequences]) -> None:
    """How good the predictions are on held-out baskets."""
    from seqmine.prediction.backtest.evaluation import run_backtest

    try:
        summary = run_backtest(sequences.value, work.settings).summary()
    except InputError as error:
        work.summary["note"] = f"No backtest: {error}"
    else:
        (work.folder / _BACKTEST).write_text(json.dumps(summary), encoding="utf-8")
