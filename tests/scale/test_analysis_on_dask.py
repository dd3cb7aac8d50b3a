"""Measures, explanations and the customer matrix are the same from Dask."""

import seqmine
from tests.scale.cases import unequal_customers

ROWS = unequal_customers()
OPTIONS = {"min_count": 60, "max_length": 2}


def test_measures_and_the_matrix_are_those_of_threads(on_dask):
    here, there = (seqmine.mine(ROWS, measures=True, **OPTIONS, **more) for more in ({}, on_dask))
    assert there.to_arrow().equals(here.to_arrow())
    assert there.matrix().to_arrow().equals(here.matrix().to_arrow())
    pattern = next(pattern for pattern in here.to_arrow()["pattern"].to_pylist() if len(pattern) == 2)
    assert there.explain(pattern).summary() == here.explain(pattern).summary()


def test_paths_are_those_of_threads(on_dask):
    for question in ({}, {"after": "e", "steps": 2}, {"variants": True}):
        assert (
            seqmine.paths(ROWS, **question, **on_dask).summary() == seqmine.paths(ROWS, **question).summary()
        )
