"""AprioriAll from end to end, with nothing stored."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from seqmine.mining.extension import first_level, has_next_level, next_level
from seqmine.mining.litemsets import find_litemsets
from seqmine.mining.search import Search
from seqmine.mining.selection import Mined, select_patterns
from seqmine.mining.threshold import choose_min_count, describe_threshold
from seqmine.mining.transformation import transform
from seqmine.mining.workers import Workers, needing_dask
from seqmine.resources import Resources
from seqmine.sequences.model import Sequences
from seqmine.settings import Settings
from seqmine.settings.compute import LOCAL


def mine_sequences(sequences: Sequences, settings: Settings) -> Mined:
    with _workers(settings) as workers:
        search = Search.of(sequences, settings, choose_min_count(sequences, settings, workers), workers)
        litemsets = find_litemsets(sequences, search)
        transformed = transform(sequences, litemsets, search)
        levels = [first_level(litemsets)]
        while has_next_level(levels[-1], search):
            levels.append(next_level(transformed, litemsets, levels[-1], search, sum(map(len, levels))))
        workers.release()
        mined = select_patterns(sequences, replace(litemsets, singles=None), levels, search)
    return replace(
        mined, notes=describe_threshold(settings, search.min_count, sequences.customers) + mined.notes
    )


def _workers(settings: Settings) -> AbstractContextManager[Workers]:
    if not settings.dask:
        return nullcontext(Workers(Resources.of(settings)))
    with needing_dask():
        from seqmine.mining.cluster import dask_workers
    # Only other machines need the shards on shared storage.
    return dask_workers(settings, None if settings.dask == LOCAL else Path(settings.workspace).expanduser())
