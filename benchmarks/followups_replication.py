"""Whether the follow-ups proven on half of the customers hold on the other half.

python -m benchmarks.followups_replication [--splits 3] [--first-seed 0]

The other half is judged by a plainer model that shares no code with the product: each first purchase is of an item
with the share that the item had of that fortnight's first purchases, among the customers who still lacked it.
"""

from collections.abc import Iterator

import cyclopts
import numpy as np
import pandas as pd

import seqmine
from benchmarks.public import PUBLIC_DATA, complete_journey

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


def replicate(splits: int = 3, first_seed: int = 0) -> None:
    for name, rows in shops():
        for seed in range(first_seed, first_seed + splits):
            customers = rows["customer"].unique()
            half = rows["customer"].isin(np.random.default_rng(seed).permutation(customers)[::2])
            table = seqmine.mine(rows[half], top_k=1).findings().followups.to_pandas().query("proven")
            observed, expected = take_ups(rows[~half], [(x[0], y[0]) for x, y in table["pattern"]]).sum(0)
            print(
                f"{name}, seed {seed}: {len(table)} proven; pooled ratio",
                f"{table['count'].sum() / table['expected'].sum():.2f} as counted,",
                f"{np.average(table['ratio'], weights=table['expected']):.2f} as published,",
                f"{observed / expected:.2f} on the other half",
                flush=True,
            )


if __name__ == "__main__":
    cyclopts.run(replicate)
