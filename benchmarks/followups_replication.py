"""Whether the follow-ups proven on half of the customers hold on the other half.

python -m benchmarks.followups_replication [--splits 3] [--first-seed 0]

The other half is judged by the product's own null model, and by a plainer one that shares no code with it: each
first purchase is of an item with the share that the item had of that fortnight's first purchases, among the
customers who still lacked it.
"""

from collections.abc import Iterator

import cyclopts
import numpy as np
import pandas as pd

from benchmarks.public import PUBLIC_DATA, complete_journey
from seqmine.findings.followups.first_purchases import exposure_rules
from seqmine.findings.followups.search import find_followups
from seqmine.findings.followups.take_up_rates import expect_take_ups, fit_factors, total_by_slot
from tests.findings.helpers import scope_of

WINDOW, FORTNIGHT = pd.Timedelta("60D"), pd.Timedelta("14D")


def shops() -> Iterator[tuple[str, pd.DataFrame]]:
    retail = pd.read_parquet(PUBLIC_DATA / "online_retail.parquet").query("Quantity > 0")
    grocer = pd.read_parquet(complete_journey("transactions")).merge(
        pd.read_parquet(complete_journey("products")), on="product_id"
    )
    for name, rows in (
        ("Online Retail", retail[["CustomerID", "InvoiceDate", "StockCode"]]),
        ("Complete Journey", grocer[["household_id", "transaction_timestamp", "product_type"]]),
    ):
        yield name, rows.dropna().set_axis(["customer", "time", "item"], axis=1).astype({"item": str})


def take_ups(rows: pd.DataFrame, pairs: list[tuple[str, str]]) -> np.ndarray:
    """(pairs, 2) Observed and expected."""
    firsts = rows.groupby(["customer", "item"], as_index=False)["time"].min()
    visits = firsts.groupby(["customer", "time"], as_index=False).size()
    visits["fortnight"] = (visits["time"] - rows["time"].min()) // FORTNIGHT
    found = []
    for pair in pairs:
        first, second = (
            visits["customer"].map(firsts[firsts["item"] == item].set_index("customer")["time"].to_dict())
            for item in pair
        )
        lacking, taken = ~(pd.to_datetime(second) < visits["time"]), second == visits["time"]
        exposure = visits["size"] * lacking
        share = taken.groupby(visits["fortnight"]).sum() / exposure.groupby(visits["fortnight"]).sum()
        within = (visits["time"] - pd.to_datetime(first)).between(pd.Timedelta("1h"), WINDOW)
        found.append([taken[within].sum(), (exposure * visits["fortnight"].map(share))[within].sum()])
    return np.array(found)


def own_ratio(rows: pd.DataFrame, pairs: list[tuple[str, str]]) -> float:
    scope = scope_of(rows, findings_floor=5)
    rules = exposure_rules(scope, scope.sequences.clock.ticks("60d", "--windows"))
    coded = np.array(
        [[scope.rows[scope.sequences.items.find(item)[0]] for item in pair] for pair in pairs], np.int64
    )
    found = expect_take_ups(scope, rules, fit_factors(scope, rules, total_by_slot(scope, rules)), coded)
    return found.observed.sum() / found.expected.sum()


def replicate(splits: int = 3, first_seed: int = 0) -> None:
    for name, rows in shops():
        for seed in range(first_seed, first_seed + splits):
            customers = rows["customer"].unique()
            half = rows["customer"].isin(np.random.default_rng(seed).permutation(customers)[::2])
            table = find_followups(scope_of(rows[half])).table.to_pandas().query("proven")
            pairs = [(first[0], second[0]) for first, second in table["pattern"]]
            observed, expected = take_ups(rows[~half], pairs).sum(0)
            print(
                f"{name}, seed {seed}: {len(table)} proven; pooled ratio",
                f"{table['count'].sum() / table['expected'].sum():.2f} as counted,",
                f"{np.average(table['ratio'], weights=table['expected']):.2f} as published,",
                f"{own_ratio(rows[~half], pairs):.2f} on the other half, {observed / expected:.2f} by the plain model",
                flush=True,
            )


if __name__ == "__main__":
    cyclopts.run(replicate)
