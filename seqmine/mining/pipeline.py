"""AprioriAll from end to end, with nothing stored."""

from dataclasses import replace

from seqmine.execution.workers import Workers
from seqmine.mining.k_sequences import first_level, has_next_level, next_level
from seqmine.mining.litemsets import find_litemsets
from seqmine.mining.query import Query
from seqmine.mining.selection import Mined, select_patterns
from seqmine.mining.threshold import choose_min_count, describe_threshold
from seqmine.mining.transformation import transform
from seqmine.sequences.model import Sequences
from seqmine.settings.mining import MiningSettings


def mine_sequences(sequences: Sequences, settings: MiningSettings, workers: Workers) -> Mined:
    query = Query.of(sequences, settings, choose_min_count(sequences, settings, workers), workers)
    litemsets = find_litemsets(sequences, query)
    transformed = transform(sequences, litemsets, query)
    levels = [first_level(litemsets)]
    while has_next_level(levels[-1], query):
        levels.append(next_level(transformed, litemsets, levels[-1], query, sum(map(len, levels))))
    workers.release()
    mined = select_patterns(sequences, litemsets, levels, query, settings.patterns)
    return replace(
        mined, notes=describe_threshold(settings, query.min_count, sequences.customers) + mined.notes
    )
