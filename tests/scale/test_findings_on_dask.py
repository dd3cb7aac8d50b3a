import seqmine
from tests.conftest import ROOT


def test_findings_on_dask_are_those_of_threads(on_dask):
    shop = ROOT / "data" / "synthetic_shop.csv"
    on_threads = seqmine.mine(shop, min_count=500).findings()
    assert seqmine.mine(shop, min_count=500, shards=3, **on_dask).findings() == on_threads
    assert on_threads.proven == 6
