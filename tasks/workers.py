"""A run's shards, and where they are counted: in its own process, or on Dask.

A stage is one Prefect task, and its shards are plain Dask tasks. So workers need no route to the Prefect server, and
are never sent its key.
"""

import math

from seqmine.execution.opening import open_workers
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.ingest.baskets.grouping import shards_needed
from seqmine.sequences.model import Sequences
from seqmine.sequences.sharding import write_pieces
from seqmine.settings import Settings
from seqmine.store.run import Run
from seqmine.tasks.stage import Output

_LEEWAY = 0.8
"""Free memory varies a little from run to run, which is no reason to write the shards again."""


def fit_shards(run: Run[Settings], sequences: Output[Sequences]) -> Output[Sequences]:
    """Stored sequences may date from a run with more memory or fewer `--shards`. If so, cut them for this one."""
    if sequences.cached:
        stored = sequences.value
        wanted = run.settings.shards or _LEEWAY * shards_needed(
            stored.ledger.accepted, Resources.of(run.settings)
        )
        if wanted > len(stored.parts):
            sequences.value = write_pieces(stored, math.ceil(wanted / len(stored.parts)), run.scratch)
    return sequences


def start_workers(run: Run[Settings]) -> Workers:
    """Those that the settings ask for, which the run's stages then use. Use them in `with`."""
    run.workers = open_workers(run.settings, run.scratch)
    return run.workers
