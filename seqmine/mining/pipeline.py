"""AprioriAll from end to end, with nothing stored."""

from seqmine.mining.level_counting import first_level, next_level, should_count_level
from seqmine.mining.litemsets import find_litemsets
from seqmine.mining.query import Query
from seqmine.mining.result import Mined
from seqmine.mining.selection import select_patterns
from seqmine.mining.transformation import transform
from seqmine.sequences.model import Sequences
from seqmine.settings.mining import SelectionSettings


def mine_frequent(sequences: Sequences, query: Query, settings: SelectionSettings) -> Mined:
    litemsets = find_litemsets(sequences, query, may_stop=settings.patterns != "all")
    transformed = transform(sequences, litemsets, query)
    levels = [first_level(litemsets)]
    while should_count_level(sequences, litemsets, levels, query, settings.patterns):
        levels.append(next_level(transformed, litemsets, levels[-1], query, sum(map(len, levels))))
    query.workers.release()
    return select_patterns(sequences, litemsets, levels, query, settings)
