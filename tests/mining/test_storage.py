from random import Random

import pytest

from seqmine import mining
from seqmine.execution.workers import Workers
from seqmine.mining import storage
from seqmine.settings import Settings
from tests.mining.helpers import random_customers, sequences_of


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize("options", [{"min_count": 2}, {"min_count": 2, "max_gap": 3}, {"min_count": 99}])
def test_each_stage_needs_only_what_the_last_one_stored(tmp_path_factory, shards, options):
    def stored(save, *output):
        folder = tmp_path_factory.mktemp("stage")
        save(*output, folder)
        return folder

    for seed in range(5):
        sequences = sequences_of(random_customers(Random(seed)), shards=shards)
        settings, items = Settings.parse(options), sequences.items
        query = mining.Query.of(sequences, settings, options["min_count"], Workers.on_threads(settings))
        litemsets = storage.load_litemsets(
            stored(storage.save_litemsets, mining.find_litemsets(sequences, query), items), items
        )
        folder = stored(storage.save_transformed, mining.transform(sequences, litemsets, query))
        levels = [mining.first_level(litemsets)]
        while mining.should_count_level(sequences, litemsets, levels, query, settings.patterns):
            level = mining.next_level(
                storage.load_transformed(folder, query), litemsets, levels[-1], query, 0
            )
            levels.append(storage.load_level(stored(storage.save_level, level)))
        chosen = mining.select_patterns(sequences, litemsets, levels, query, settings)
        loaded, direct = (
            storage.load_mined(stored(storage.save_mined, chosen), items),
            mining.mine_sequences(sequences, settings, query.workers),
        )
        assert loaded.table.equals(direct.table)
        assert loaded.closed.equals(direct.closed)
        assert (loaded.levels, loaded.notes) == (direct.levels, direct.notes)
        assert [part.tolist() for part in loaded.coded] == [part.tolist() for part in direct.coded]
