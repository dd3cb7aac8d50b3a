"""Drivers and scores are the same from Dask."""

import seqmine
from tests.conftest import ROOT


def test_drivers_are_those_of_threads(on_dask):
    shop, options = ROOT / "data" / "synthetic_shop.csv", {"outcome": "ink", "segment": "segment"}
    here, there = (seqmine.drivers(shop, **options, **more) for more in ({}, on_dask))
    assert here.proven
    assert there.summary() == here.summary()
    assert there.scores().equals(here.scores())
