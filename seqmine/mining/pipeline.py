"""AprioriAll from end to end, with nothing stored."""

from dataclasses import replace

from seqmine.execution.opening import open_workers
from seqmine.mining.k_sequences import first_level, has_next_level, next_level
from seqmine.mining.litemsets import find_litemsets
from seqmine.mining.query import Search
from seqmine.mining.selection import Mined, select_patterns
from seqmine.mining.threshold import choose_min_count, describe_threshold
from seqmine.mining.transformation import transform
from seqmine.sequences.model import Sequences
from seqmine.settings import Settings


def mine_sequences(sequences: Sequences, settings: Settings) -> Mined:
    with open_workers(settings) as workers:
        search = Search.of(sequences, settings, choose_min_count(sequences, settings, workers), workers)
        litemsets = find_litemsets(sequences, search)
        transformed = transform(sequences, litemsets, search)
        levels = [first_level(litemsets)]
        while has_next_level(levels[-1], search):
            levels.append(next_level(transformed, litemsets, levels[-1], search, sum(map(len, levels))))
        workers.release()
        mined = select_patterns(sequences, litemsets, levels, search)
    return replace(
        mined, notes=describe_threshold(settings, search.min_count, sequences.customers) + mined.notes
    )
