from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from seqmine.analysis import matrix
from seqmine.analysis.matrix import customer_matrix
from seqmine.errors import InputError
from seqmine.settings import Settings
from tests.analysis import cases


@pytest.mark.parametrize("seed", range(8))
def test_cells_equal_the_brute_force(seed, monkeypatch):
    monkeypatch.setattr(matrix, "_CELLS_PER_TABLE", 100)
    random = Random(seed)
    customers, patterns, gaps = (
        cases.random_customers(random, 30),
        cases.random_patterns(random, 15, 3),
        cases.random_gaps(random),
    )
    column = pa.array(
        [[[(cases.ITEMS + "?")[item] for item in step] for step in pattern] for pattern in patterns]
    )
    found = customer_matrix(
        cases.sequences_of(customers, 1 + seed % 3), column, cases.settings_of(gaps), cases.WORKERS
    )
    expected = {
        member.name: [bool(cases.occurrence(member, pattern, gaps)) for pattern in patterns]
        for member in customers
    }
    assert (
        dict(zip(found.customers["customer"].to_pylist(), found.matrix.toarray().tolist(), strict=True))
        == expected
    )
    assert {
        name: cells for name, *cells in zip(*(column.to_pylist() for column in found.to_arrow()), strict=True)
    } == expected


def test_the_table_has_a_column_for_each_pattern_even_one_named_like_its_own(tmp_path, monkeypatch):
    customers = [cases.customer("x", "a@0 b@1"), cases.customer("y", "b@0", segment=1)]
    sequences = cases.sequences_of(customers, segments=["left", "stayed"], ids=["customer", "tent"])
    found = customer_matrix(
        sequences, pa.array([[["customer"]], [["customer"], ["tent"]]]), Settings(), cases.WORKERS
    )
    found.write(tmp_path / "matrix.parquet")
    assert pq.read_table(tmp_path / "matrix.parquet").to_pydict() == {
        "customer": ["x", "y"],
        "segment": ["left", "stayed"],
        '"customer"': [True, False],
        "customer > tent": [True, False],
    }
    monkeypatch.setattr(matrix, "MOST_COLUMNS", 1)
    with pytest.raises(InputError, match="at most 1 patterns"):
        found.to_arrow()
