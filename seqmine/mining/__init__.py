"""AprioriAll: litemsets, transform, a level for each length, and the maximal filter."""

from seqmine.mining.api import mine_sequences
from seqmine.mining.level import Level
from seqmine.mining.level_counting import first_level, next_level, should_count_level
from seqmine.mining.litemsets import Litemsets, find_litemsets
from seqmine.mining.query import Query, listing_limit, stated_min_count
from seqmine.mining.result import Mined
from seqmine.mining.selection import select_patterns
from seqmine.mining.sharded.rounds import Transformed
from seqmine.mining.threshold import choose_min_count, choose_threshold, describe_threshold
from seqmine.mining.transformation import transform

__all__ = [
    "Level",
    "Litemsets",
    "Mined",
    "Query",
    "Transformed",
    "choose_min_count",
    "choose_threshold",
    "describe_threshold",
    "find_litemsets",
    "first_level",
    "listing_limit",
    "mine_sequences",
    "next_level",
    "select_patterns",
    "should_count_level",
    "stated_min_count",
    "transform",
]
