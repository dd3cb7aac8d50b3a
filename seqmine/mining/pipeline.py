"""AprioriAll from end to end, in memory."""

from dataclasses import replace

from seqmine.mining.extension import first_level, has_next_level, next_level
from seqmine.mining.level import Level
from seqmine.mining.litemsets import Litemsets, find_litemsets
from seqmine.mining.search import Search
from seqmine.mining.selection import Mined, select_patterns
from seqmine.mining.threshold import choose_min_count, describe_threshold
from seqmine.mining.transformation import transform
from seqmine.sequences.model import Sequences
from seqmine.settings import Settings


def mine_sequences(sequences: Sequences, settings: Settings) -> Mined:
    search = Search.of(sequences, settings, choose_min_count(sequences, settings))
    mined = select_patterns(sequences, *_find_frequent(sequences, search), search)
    return replace(
        mined, notes=describe_threshold(settings, search.min_count, sequences.customers) + mined.notes
    )


def _find_frequent(sequences: Sequences, search: Search) -> tuple[Litemsets, list[Level]]:
    """The transformed baskets are freed on return, before the table is made."""
    litemsets = find_litemsets(sequences, search)
    transformed = transform(sequences, litemsets, search)
    litemsets = replace(litemsets, singles=None)
    levels = [first_level(litemsets)]
    while has_next_level(levels[-1], search):
        levels.append(next_level(transformed, litemsets, levels[-1], search, sum(map(len, levels))))
    return litemsets, levels
