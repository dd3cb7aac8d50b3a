"""AprioriAll: litemsets, transform, a level for each length, and the maximal filter."""

from seqmine.mining.k_sequences import first_level, has_next_level, next_level
from seqmine.mining.level import Level
from seqmine.mining.litemsets import Litemsets, find_litemsets
from seqmine.mining.pipeline import mine_sequences
from seqmine.mining.query import Query, stated_min_count
from seqmine.mining.selection import Mined, select_patterns
from seqmine.mining.sharded.rounds import Transformed
from seqmine.mining.threshold import LOWEST_PUBLISHED, choose_min_count, choose_threshold, describe_threshold
from seqmine.mining.transformation import transform

__all__ = [
    "LOWEST_PUBLISHED",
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
    "has_next_level",
    "mine_sequences",
    "next_level",
    "select_patterns",
    "stated_min_count",
    "transform",
]
