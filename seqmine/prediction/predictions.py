"""Predictions for any number of customers, made a batch at a time."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Protocol
from uuid import uuid4

import numpy as np
import pyarrow as pa

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.export import write_table
from seqmine.kernels.arrays import to_arrow
from seqmine.prediction.model.fitting import fit_model
from seqmine.prediction.model.ranker import NextItemModel
from seqmine.prediction.model.scoring import ModelScorer
from seqmine.prediction.pattern_rule import PatternRule
from seqmine.prediction.scoring_set import ScoringSet
from seqmine.prediction.step_statistics import measure_steps
from seqmine.sequences.customers import take_customers
from seqmine.sequences.model import Histories, Sequences, Shard
from seqmine.sequences.patterns import CodedPatterns
from seqmine.sequences.sharding import map_shards, without_shards
from seqmine.settings.prediction import ModelSettings, PredictSettings
from seqmine.text.nouns import nouns_of
from seqmine.text.tables import flat_table
from seqmine.text.words import time_in_words, window_in_words

if TYPE_CHECKING:
    import pandas as pd

_FIRST_CUSTOMERS, _MOST_CUSTOMERS = 16, 8192
_ROWS_A_BATCH = 1 << 17
_MEMORY_A_ROW = 10_000
"""Of the limit, for each row of each thread's batch. A row takes about a tenth of that while it is made."""

log = logging.getLogger("seqmine")


class PredictionMethod(Protocol):
    def predict(self, ids: pa.Array, histories: Histories) -> pa.RecordBatch: ...


@dataclass(frozen=True, repr=False, eq=False)
class Predictions:
    """Rows are made when they are read, each time. docs/prediction.md describes the columns."""

    method: PredictionMethod
    scoring_set: ScoringSet
    settings: PredictSettings
    resources: Resources

    def batches(self) -> pa.RecordBatchReader:
        """By customer, best first. With a target, one row a customer, the most likely first."""
        return self._in_order(self._stream())

    def _in_order(self, batches: Iterator[pa.RecordBatch]) -> pa.RecordBatchReader:
        first = next(batches)
        reader = pa.RecordBatchReader.from_batches(first.schema, chain([first], batches))
        if self.settings.target is None:
            return reader
        likelihood = "confidence" if self.settings.applies_rule else "probability"
        table = reader.read_all().sort_by([(likelihood, "descending")])[: self.settings.top]
        return table.set_column(1, "rank", to_arrow(np.arange(1, len(table) + 1))).to_reader()

    def to_arrow(self) -> pa.Table:
        return self.batches().read_all()

    def head(self, rows: int = 20) -> pa.Table:
        """The first rows, without predicting the rest."""
        reader, batches, missing = self.batches(), [], rows
        for batch in reader:
            batches.append(batch)
            missing -= len(batch)
            if missing <= 0:
                break
        return pa.Table.from_batches(batches, reader.schema)[:rows]

    def to_pandas(self) -> "pd.DataFrame":
        frame: pd.DataFrame = self.to_arrow().to_pandas()
        return frame

    def write(self, path: str | Path) -> int:
        """Write .parquet, .csv or .jsonl, for the owner's eyes only. Gives the number of rows."""
        return write_table(self.batches(), path, private=True)

    def write_on(self, workers: Workers, path: Path) -> int:
        """The same, to a path that the workers can reach. Each makes its shards' rows, and then one joins them."""
        if not workers.is_remote or self.scoring_set.chosen:
            return self.write(path)
        sequences, folder = self.scoring_set.sequences, workers.new_shared_folder()
        sent = replace(self, scoring_set=replace(self.scoring_set, sequences=without_shards(sequences)))
        files = list(map_shards(partial(sent._save_shard, folder), sequences, workers))
        return workers.run(partial(sent._join, files, path.absolute()))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.batches().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return f"Predictions, beginning:\n{flat_table(self.head()).to_pandas().to_string(index=False)}"

    def _repr_html_(self) -> str:
        return f"<p>Predictions, beginning:</p>{flat_table(self.head()).to_pandas().to_html(index=False)}"

    def _stream(self) -> Iterator[pa.RecordBatch]:
        """At least one batch. Each has as many customers as have lately filled one."""
        resources, size = self.resources, _FIRST_CUSTOMERS
        rows = min(_ROWS_A_BATCH, resources.memory_limit // resources.threads // _MEMORY_A_ROW)
        callers_ids = self.scoring_set.sequences.callers_ids
        for ids, histories in self.scoring_set.groups():
            start = 0
            while start < max(len(ids), 1):
                bounds = np.minimum(start + size * np.arange(2 * resources.threads + 1), len(ids))
                jobs = [
                    (callers_ids(ids[first:stop]), take_customers(histories, np.arange(first, stop)))
                    for first, stop in pairwise(bounds.tolist())
                    if first < stop or not len(ids)
                ]
                batches = resources.map(lambda job: self.method.predict(*job), jobs)
                start += size * 2 * resources.threads
                filling = size * rows // max(1, *map(len, batches))
                size = max(1, min(2 * size, filling, _MOST_CUSTOMERS))
                yield from batches

    def _save_shard(self, folder: Path, shard: Shard, resources: Resources) -> Path:
        """Under a new name, since a job may run twice."""
        scoring_set = replace(self.scoring_set, sequences=replace(self.scoring_set.sequences, parts=(shard,)))
        batches = replace(self, scoring_set=scoring_set, resources=resources)._stream()
        first, path = next(batches), folder / uuid4().hex
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_stream(path, first.schema, options=options) as writer:
            for batch in chain([first], batches):
                writer.write_batch(batch)
        return path

    def _join(self, files: list[Path], path: Path, _: Workers) -> int:
        batches = (batch for file in files for batch in pa.ipc.open_stream(file))
        return write_table(self._in_order(batches), path, private=True)


@dataclass
class Predictor:
    """Applies what some sequences and their patterns show, to their own customers or to others."""

    sequences: Sequences
    patterns: CodedPatterns
    measures: pa.Table | None = None
    """The patterns' table, if it has their funnels and gaps."""
    fit: Callable[[Sequences, CodedPatterns, ModelSettings, Workers], NextItemModel] = fit_model
    _models: dict[str | None, NextItemModel] = field(default_factory=dict)
    """What `fit` has given, by horizon."""

    def predict(
        self, settings: PredictSettings, workers: Workers, customers: Sequences | None = None
    ) -> Predictions:
        """The `workers` measure and fit. The rows are made later, when they are read or written."""
        sequences, patterns = self.sequences, self.patterns
        scoring_set = ScoringSet.of(sequences, customers or sequences, settings)
        method: PredictionMethod
        if settings.applies_rule:
            if settings.within:
                log.info(
                    "The pattern rule takes no --within. Its limits are those of --max-gap and --max-span."
                )
            steps = measure_steps(patterns, self.measures, sequences, sequences.clock.gaps(settings), workers)
            method = PatternRule(patterns, steps, settings, scoring_set)
        else:
            if settings.within not in self._models:
                self._models[settings.within] = self.fit(
                    sequences, patterns, ModelSettings.select(settings), workers
                )
            method = ModelScorer(self._models[settings.within], sequences.clock, settings, scoring_set)
            if settings.within:
                clock, nouns = scoring_set.sequences.clock, nouns_of(sequences)
                what = f"the {nouns.item.one}" if nouns.is_process else "buying"
                log.info(
                    f"Chances are of {what} within {window_in_words(settings.within, clock)} after "
                    f"{time_in_words(method.now, clock)}, whether or not the {nouns.customer.one} comes at all."
                )
        return Predictions(method, scoring_set, settings, workers.resources)
