"""`seqmine.mine`: the stages of the flow, without Prefect or a workspace."""

from pathlib import Path
from typing import Any

from seqmine.execution.opening import open_workers
from seqmine.ingest import load_sequences
from seqmine.mining import mine_sequences
from seqmine.result import Patterns
from seqmine.settings import Settings, load_settings
from seqmine.settings.mining import MiningSettings


def mine(source: Any = None, *, config: str | Path | None = None, **options: Any) -> Patterns:
    """Find the sequential patterns in transactions.

    `source` is a path, a list of paths, a DataFrame, anything that exports an Arrow stream, or a list of
    customers, each a list of baskets. `options` are the flags of `seqmine mine`, with underscores. They overrule
    the settings file `config`, which is read only if named.

    >>> found = mine([[["tent"], ["fuel", "stove"]], [["tent"], ["map"], ["stove"]]], min_count=2)
    >>> found.to_arrow().select(["pattern", "count"]).to_pylist()
    [{'pattern': [['tent'], ['stove']], 'count': 2}]
    """
    settings = load_settings(options, config)
    return mine_source(settings.inputs if source is None else source, settings)


def mine_source(source: Any, settings: Settings) -> Patterns:
    sequences = load_sequences(source, settings)
    with open_workers(settings) as workers:
        mined = mine_sequences(sequences, MiningSettings.select(settings), workers)
    patterns = Patterns(mined, sequences, settings)
    return patterns.measured() if settings.measures or sequences.segments else patterns
