"""Seeded logs in which it is known what the outcome depends on."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

CAUSE = [["i5"], ["i11"], ["i8"]]
DAY = 86_400


class Log(NamedTuple):
    """Customers differ in how long they stay, how often they come and how much they take."""

    customers: int = 20_000
    items: int = 60
    baskets: float = 8
    """On average."""
    rate: float = 0.12
    """The usual chance of the outcome. It grows with the number of baskets."""
    outcome: str = "goal"
    """`goal` is an item after the last basket; `hazard` may follow any basket; `label` is a column."""
    share: float = 0.05
    """Of customers, who are given the cause. As many again have its items in another order."""
    factor: float = 2.0
    """By which the cause, when given, multiplies the chance."""
    causes: tuple = (CAUSE,)
    marker: bool = False
    """Whether an item `marker` comes with the outcome, and after it."""

    @property
    def options(self):
        return {"outcome": "label=1" if self.outcome == "label" else "goal"}

    def table(self, seed):
        random = np.random.default_rng(seed)
        least = 5 if self.outcome == "hazard" else 3
        lengths = least + random.poisson(random.gamma(2, (self.baskets - least) / 2, self.customers))
        owners, firsts = np.repeat(np.arange(self.customers), lengths), np.cumsum(lengths) - lengths
        pauses = 1 + random.poisson(random.gamma(4, 1, self.customers)[owners])
        days = (
            np.cumsum(pauses)
            - np.cumsum(pauses)[firsts][owners]
            + random.integers(0, 300, self.customers)[owners]
        )
        sizes = 1 + random.poisson(random.gamma(2, 0.25, self.customers)[owners])
        baskets = np.repeat(np.arange(len(owners)), sizes)
        popularity = 1 / (3 + np.arange(self.items))
        items = random.choice(self.items, len(baskets), p=popularity / popularity.sum())
        rows = [(owners[baskets], days[baskets], np.char.add("i", items.astype(str)))]

        factors = np.ones(len(owners))
        for cause in self.causes:
            draws = random.random(self.customers)
            for customer in np.flatnonzero(draws < 2 * self.share):
                # Spread over a whole history, the steps would tell how many baskets are left.
                room = least if self.outcome == "hazard" else lengths[customer]
                places = firsts[customer] + np.sort(random.choice(room, len(cause), replace=False))
                is_given = draws[customer] < self.share
                steps = cause if is_given else cause[::-1] if len(cause) > 1 else []
                rows += [
                    ([customer], [days[place]], step) for place, step in zip(places, steps, strict=False)
                ]
                if is_given:
                    factors[places[-1] : firsts[customer] + lengths[customer]] *= self.factor

        lasts = firsts + lengths - 1
        if self.outcome == "hazard":
            had = np.flatnonzero(random.random(len(owners)) < self.rate / self.baskets * factors * sizes)
        else:
            had = lasts[
                random.random(self.customers) < self.rate * np.sqrt(lengths / self.baskets) * factors[lasts]
            ]
        if self.outcome != "label":
            rows.append((owners[had], days[had] + 1, np.full(len(had), "goal")))
        if self.marker:
            rows += [(owners[had], days[had] + later, np.full(len(had), "marker")) for later in (1, 3)]
        customers, days, items = (np.concatenate(column) for column in zip(*rows, strict=True))
        table = pa.table(
            {
                "customer": customers,
                "time": pa.array((19_000 + days) * DAY, pa.timestamp("s")),
                "item": items,
                "label": np.isin(customers, owners[had]).astype(int),
            }
        )
        return table.rename_columns({"label": "label" if self.outcome == "label" else "unused"}).filter(
            days < 365
        )
