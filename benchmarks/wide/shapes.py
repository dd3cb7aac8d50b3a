"""Data that is unlike the generated shop: a process log, a clickstream and a marketplace."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_START = np.datetime64("2025-01-01T00:00:00")
_YEAR = 365 * 86_400
_STEPS = 32


def process_log(rows: int, random: np.random.Generator) -> pa.Table:
    """Cases on one long path, of which every fourth step is optional. Some steps are redone, and some cases stop."""
    cases = rows // 26
    case, step = np.divmod(np.arange(cases * _STEPS), _STEPS)
    last = np.where(random.random(cases) < 0.3, random.integers(3, _STEPS, cases), _STEPS)
    is_taken = (step < last[case]) & ((step % 4 != 3) | (random.random(len(case)) < 0.6))
    times = is_taken * (1 + (random.random(len(case)) < 0.02))
    case, step = np.repeat(case, times), np.repeat(step, times)
    return pa.table(
        {
            "case_id": _named("C", case),
            "activity": _named("step ", step),
            "timestamp": _times(case, random.lognormal(9, 1.2, len(case)), random),
            "team": _named("team ", case % 7),
        }
    )


def clickstream(rows: int, random: np.random.Generator) -> pa.Table:
    """Short visits, in the order of time. A page mostly leads to one near it, and pages grow with the data."""
    visit = np.cumsum(random.random(rows) < 0.2)
    landing = _zipf(rows // 100, visit[-1] + 1, random)
    page = np.where(
        random.random(rows) < 0.6,
        landing[visit] + random.geometric(0.4, rows),
        _zipf(rows // 100, rows, random),
    )
    columns = {
        "session_id": _named("s-", random.integers(0, 2**62, visit[-1] + 1)[visit]),
        "page": _named("/p/", page),
        "timestamp": _times(visit, 1 + random.exponential(40, rows), random),
    }
    return pa.table(columns).sort_by("timestamp")


def marketplace(rows: int, random: np.random.Generator) -> pa.Table:
    """A few buyers place most orders, among 20,000 products of very different prices. One line in 100 is a return."""
    activity = np.minimum(1 + random.pareto(1.3, rows // 30), 300)
    buyer = random.choice(len(activity), rows // 4, p=activity / activity.sum())
    order = np.sort(random.integers(0, len(buyer), rows))
    is_favourite = random.random(rows) < 0.3
    favourite = (buyer[order] * 7919 + random.integers(0, 6, rows) * 104_729) % 2000
    product = np.where(is_favourite, favourite, _zipf(20_000, rows, random))
    seconds = np.sort(random.integers(0, _YEAR, len(buyer)))
    return pa.table(
        {
            "order_id": order,
            "customer_id": _named("u", buyer[order]),
            "ordered_at": _START + seconds[order],
            "sku": _named("SKU-", product),
            "quantity": np.where(random.random(rows) < 0.01, -1, random.geometric(0.6, rows)),
            "price": np.round(random.lognormal(2.5, 1.1, 20_000), 2)[product],
        }
    )


def _zipf(values: int, count: int, random: np.random.Generator) -> np.ndarray:
    return (values ** random.random(count)).astype(np.int64) - 1


def _named(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def _times(owners: np.ndarray, waits: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each owner's rows stand together, and begin at a random time of the year."""
    elapsed = np.cumsum(np.ceil(waits).astype(np.int64))
    since_first = elapsed - elapsed[np.searchsorted(owners, owners)]
    return _START + random.integers(0, _YEAR, owners[-1] + 1)[owners] + since_first
