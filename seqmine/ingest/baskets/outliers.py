"""The few customers with far more baskets than all others."""

import numpy as np

from seqmine.sequences.model import Shard

_OUTLIER_TIMES, _OUTLIER_BASKETS, _MOST_OUTLIERS = 10, 100, 5


def longest_histories(shard: Shard) -> list[tuple[int, str]]:
    """The baskets and id of enough customers for `outliers`."""
    lengths = np.diff(shard.histories.basket_starts)
    longest = np.argpartition(-lengths, min(_MOST_OUTLIERS, len(lengths) - 1))[: _MOST_OUTLIERS + 1]
    return [(int(lengths[customer]), shard.customer_ids[customer].as_py()) for customer in longest]


def outliers(histories: list[tuple[int, str]]) -> tuple[list[str], list[str]]:
    """The ids of the few customers with far more baskets than all others, and a note that doesn't name them.

    >>> outliers([(30, "ann"), (20_000, "bot"), (9, "bob")])[0]
    ['bot']
    """
    longest = sorted(histories, reverse=True)[: _MOST_OUTLIERS + 1]
    for count in range(len(longest) - 1, 0, -1):
        (fewest, _), (others, _) = longest[count - 1 : count + 1]
        if fewest >= max(_OUTLIER_TIMES * others, _OUTLIER_BASKETS):
            who = (
                f"One customer has {fewest:,}"
                if count == 1
                else f"{count} customers each have {fewest:,} or more"
            )
            return [name for _, name in longest[:count]], [
                f"{who} baskets, and nobody else has over {others:,}. That may be a crawler or a shared account. "
                "`seqmine mine` prints the id, and --where can leave it out."
            ]
    return [], []
