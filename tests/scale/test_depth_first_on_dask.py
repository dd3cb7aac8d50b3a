import pytest

import seqmine
from tests.conftest import ROOT


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (ROOT / "data" / "synthetic_shop.csv", {"price": "price", "top_value": 20, "max_items": 3}),
        (
            [[[f"s{step}"] for step in range(length)] for length in range(30, 40)],
            {"min_count": 2, "patterns": "closed"},
        ),
    ],
)
def test_a_depth_first_search_on_dask_gives_what_threads_give(on_dask, source, options):
    on_threads = seqmine.mine(source, **options).mined.table
    assert len(on_threads) > 5
    assert seqmine.mine(source, shards=3, **options, **on_dask).mined.table.equals(on_threads)
