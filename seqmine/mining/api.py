"""Mining as the settings ask: by count, at a threshold stated or chosen, or by value."""

from dataclasses import replace

from seqmine.execution.workers import Workers
from seqmine.mining.pipeline import mine_frequent
from seqmine.mining.query import Query, listing_limit
from seqmine.mining.result import Mined
from seqmine.mining.threshold import choose_threshold, describe_threshold
from seqmine.sequences.model import Sequences
from seqmine.settings.mining import MiningSettings


def mine_sequences(sequences: Sequences, settings: MiningSettings, workers: Workers) -> Mined:
    threshold = choose_threshold(sequences, settings, workers)
    query = Query.of(sequences, settings, threshold.min_count, workers, listing_limit(settings))
    if settings.by_value:
        from seqmine.mining.depth_first.pipeline import mine_by_value

        return mine_by_value(sequences, query, settings)
    mined = mine_frequent(sequences, query, settings)
    described = describe_threshold(settings, query.min_count, sequences.customers)
    return replace(mined, notes=described + threshold.notes + mined.notes)
