"""Sessions on a made-up site, with a shift planted or not."""

from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.findings.shifts.search import find_shifts
from tests.findings.helpers import scope_of

SITE = {
    "home": {"search": 0.4, "category": 0.3, "product": 0.1, "help": 0.03},
    "search": {"product": 0.6, "search": 0.15, "home": 0.05},
    "category": {"product": 0.6, "search": 0.1, "home": 0.05},
    "product": {"cart": 0.3, "product": 0.15, "search": 0.15, "category": 0.1},
    "cart": {"payment": 0.6, "product": 0.15, "help": 0.03},
    "payment": {"thanks": 0.75, "error": 0.04, "cart": 0.06},
    "error": {"payment": 0.4, "help": 0.2},
    "help": {"home": 0.3},
    "thanks": {"home": 0.1},
}
PAGES = list(SITE)
MAIN_STEPS = [
    ("home", "search"),
    ("search", "product"),
    ("product", "cart"),
    ("cart", "payment"),
    ("payment", "thanks"),
]
DAYS, START = 180, date(2024, 1, 1)


class Plant(NamedTuple):
    step: tuple
    since: date
    until: date
    segment: str | None


def site_log(seed, sessions=20_000, factor=1.0, segment=None, weekend=0.0, noise=0.0, drift=0.0, users=0):
    """Traffic doubles over the period, and is halved at weekends.

    One main step's rate is multiplied by `factor` for two weeks, and those customers leave. `weekend`, `noise`
    and `drift` are changes in log odds. `users` share the sessions, each for a month and with habits of their own.
    """
    random = np.random.default_rng(seed)
    traffic = np.linspace(1, 2, DAYS) * np.where(np.arange(DAYS) % 7 < 5, 1, 0.5)
    days = np.sort(random.choice(DAYS, sessions, p=traffic / traffic.sum()))
    owners = np.arange(sessions)
    if users:
        owners = (days / DAYS * users + random.uniform(0, users / 6, sessions)).astype(int)
    devices = random.choice(["desktop", "mobile", "tablet"], owners.max() + 1, p=[0.5, 0.4, 0.1])[owners]
    step, first_day = MAIN_STEPS[seed % len(MAIN_STEPS)], int(random.integers(0, DAYS - 13))
    affected = (days >= first_day) & (days < first_day + 14) & ((devices == segment) | (segment is None))

    rates = np.array([[SITE[page].get(other, 0) for other in PAGES] for page in PAGES])
    rates = np.column_stack([rates, 1 - rates.sum(axis=1)])
    by_day = random.normal(0, noise, (DAYS, len(PAGES) + 1))
    by_day[:, -1] += weekend * (np.arange(DAYS) % 7 >= 5) + drift * np.linspace(-0.5, 0.5, DAYS)
    tilts = np.exp(by_day[days] + random.normal(0, bool(users), (owners.max() + 1, len(PAGES) + 1))[owners])
    active, pages, parts = np.arange(sessions), np.zeros(sessions, int), []
    seconds = (
        (date(2024, 1, 1) - date(1970, 1, 1)).days * 86400
        + days * 86400
        + random.integers(0, 86400, sessions)
    )
    while len(active):
        parts.append((active, pages, seconds))
        bounds = (rates[pages] * tilts[active]).cumsum(axis=1)
        nexts = (random.random((len(active), 1)) * bounds[:, -1:] > bounds).sum(axis=1)
        planted = affected[active] & (pages == PAGES.index(step[0])) & (nexts == PAGES.index(step[1]))
        stays = (nexts < len(PAGES)) & ~(planted & (random.random(len(active)) > factor))
        active, pages, seconds = (
            active[stays],
            nexts[stays],
            seconds[stays] + random.geometric(1 / 40, stays.sum()),
        )
    visits, pages, seconds = map(np.concatenate, zip(*parts, strict=True))
    rows = {
        "session": owners[visits],
        "time": pa.array(seconds, pa.timestamp("s")),
        "page": pa.array(PAGES).take(pages),
        "device": pa.array(devices).take(visits),
    }
    since = START + timedelta(first_day)
    return pa.table(rows), Plant(step, since, since + timedelta(13), segment)


def proven_shifts(rows, **options):
    scope = scope_of(rows, customer="session", item="page", segment="device", **options)
    return [row for row in find_shifts(scope).table.to_pylist() if row["proven"]]


def is_found(plant, shifts):
    """With both dates within three days, and the right segment."""
    return any(
        (row["pattern"], row["segment"]) == ([[page] for page in plant.step], plant.segment)
        and max(abs(row["since"].date() - plant.since), abs(row["until"].date() - plant.until)).days <= 3
        for row in shifts
    )
