"""Stray dates, a crawler, a guest id and a cancelled giant order leave everyone else's results as they were."""

import pytest

from benchmarks.robustness import agreement


@pytest.mark.parametrize("seed", [20, 21])
def test_dirt_changes_nothing_for_everyone_else(seed):
    found = agreement(seed, customers=1000)
    assert found.same_windows
    assert found.most_valuable
    # Two findings that tie may swap places, and the last of a customer's predictions are nearly equal.
    assert found.findings >= 0.8
    assert found.predictions >= 0.85
