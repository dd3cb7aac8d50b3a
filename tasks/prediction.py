"""The optional stages `model`, `predict` and `backtest`. Data too thin for them leaves a note, and the run goes on."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from seqmine.analysis.measures.columns import Measures
from seqmine.errors import InputError
from seqmine.mining import Mined
from seqmine.prediction.backtest.scores import Backtest
from seqmine.sequences.model import Sequences
from seqmine.settings import Settings
from seqmine.settings.prediction import BacktestSettings, ModelSettings, PredictSettings
from seqmine.store.run import Run
from seqmine.tasks.stage import Output, Work, stage, stage_task

if TYPE_CHECKING:
    from seqmine.prediction.model.ranker import NextItemModel

_PREDICTIONS = "predictions.parquet"
_BACKTEST = "backtest.json"


def predict(
    run: Run[Settings], sequences: Output[Sequences], mined: Output[Mined], measures: Output[Measures]
) -> Output[Path | None]:
    """The stage `model`, unless the pattern rule is asked for, and then the stage `predict`."""
    model = None if run.settings.applies_rule else fit_model(run, sequences, mined)
    return write_predictions(run, sequences, mined, measures, model)


@stage_task("model")
def fit_model(
    run: Run[Settings], sequences: Output[Sequences], mined: Output[Mined]
) -> "Output[NextItemModel]":
    """The default predictor. Its key is the one that `seqmine predict` uses, so that either reuses the other's fit."""
    from seqmine.prediction.model.cache import STAGE, load_model, model_key, write_model

    patterns, settings = mined.value.coded, ModelSettings.select(run.settings)
    key = model_key(
        [sequences.key, run.record.run_id] if run.is_repeating else sequences.key, patterns, settings
    )
    write = partial(write_model, sequences.value, patterns, settings, run.workers)
    return Output(*run.fetch(STAGE, key, write), load_model)


def _find_predictions(folder: Path) -> Path | None:
    return folder / _PREDICTIONS if (folder / _PREDICTIONS).exists() else None


@stage("predict", reads=PredictSettings, load=_find_predictions)
def write_predictions(
    work: Work[PredictSettings],
    sequences: Output[Sequences],
    mined: Output[Mined],
    measures: Output[Measures],
    model: "Output[NextItemModel] | None",
) -> None:
    """What each customer does next."""
    from seqmine.prediction.predictions import Predictor

    predictor = Predictor(sequences.value, mined.value.coded, measures.value.table)
    if model:
        predictor.fit = lambda *_: model.value
    try:
        predictions = predictor.predict(work.settings, work.workers)
        work.summary["predictions"] = predictions.write_on(work.workers, work.folder / _PREDICTIONS)
    except InputError as error:
        if work.settings.for_customers:
            # The message may quote their ids, and a note is published.
            raise
        work.summary["note"] = f"No predictions: {error}"


def _load_backtest(folder: Path) -> Backtest | None:
    path = folder / _BACKTEST
    return Backtest.from_summary(json.loads(path.read_bytes())) if path.exists() else None


@stage("backtest", reads=BacktestSettings, load=_load_backtest)
def backtest(work: Work[BacktestSettings], sequences: Output[Sequences]) -> None:
    """How good the predictions are on held-out baskets."""
    from seqmine.prediction.backtest.evaluation import run_backtest

    try:
        summary = run_backtest(sequences.value, work.settings, work.workers).summary()
    except InputError as error:
        work.summary["note"] = f"No backtest: {error}"
    else:
        (work.folder / _BACKTEST).write_text(json.dumps(summary), encoding="utf-8")
