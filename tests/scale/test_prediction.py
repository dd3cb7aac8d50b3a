"""The same predictions and backtest from Dask."""

import seqmine
from tests.conftest import ROOT

SHOP = ROOT / "data" / "synthetic_shop.csv"


def results(**options):
    patterns = seqmine.mine(SHOP, min_count=150)
    compute = {name: value for name, value in options.items() if name != "shards"}
    return (
        patterns.predict(top=2, **compute).to_arrow(),
        patterns.predict(top=2, method="patterns", **compute).to_arrow(),
        seqmine.backtest(SHOP, min_count=150, **options),
    )


def test_dask_predicts_what_threads_do(dask_client, on_dask):
    def jobs_done():
        return sum(dask_client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = jobs_done()
    assert results(shards=3, **on_dask) == results()
    assert jobs_done() > before
