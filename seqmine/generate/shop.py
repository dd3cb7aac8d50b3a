"""A year of a shop with heavy shoppers, favourites, seasons, launches and planted journeys.

Apart from the journeys, what a customer buys never depends on what they bought before.
"""

import numpy as np
import pyarrow as pa

from seqmine.generate.catalogue import CATEGORIES, JOURNEYS, LAUNCHES, SEASONS, SEGMENTS
from seqmine.generate.purchases import Purchases, draw_sizes, ordered_purchases
from seqmine.kernels.arrays import Floats, Int64s, to_arrow, to_texts
from seqmine.settings.generating import Generating

_FIRST_DAY = np.datetime64("2025-01-01")
_DAYS = 365
_ACTIVITY_SPREAD = 0.8
"""Of the logarithm of a customer's visits: the busiest tenth make about a third of them."""
_PART_YEAR_SHARE = 0.2
"""Of customers, those who join late; as many leave early."""
_FAVOURITES, _FAVOURITE_SHARE = 5, 0.45
_OUT_OF_SEASON, _IN_SEASON_BOOST = 0.02, 3.0
_FOLLOW_THROUGH = 0.8
"""The chance of taking a journey's next step."""
_MULTIPLES_UNDER = 5.0
"""The price below which people take more than one."""
_TASTE_SLOTS = 2**16

_PRODUCTS = [(name, category) for category in CATEGORIES for name in category.prices]
_NAMES = [name for name, _ in _PRODUCTS]
_PRICES = np.array([category.prices[name] for name, category in _PRODUCTS])


def catalogue_table() -> pa.Table:
    """The shop's products: `product`, `category`, `department` and `list_price`."""
    return pa.table(
        {
            "product": _NAMES,
            "category": [category.name for _, category in _PRODUCTS],
            "department": [category.department for _, category in _PRODUCTS],
            "list_price": _PRICES,
        }
    )


class Shop:
    def __init__(self, settings: Generating) -> None:
        self.item_names = _NAMES
        self._settings = settings
        self._calendar = _calendar()
        self._taste_tables = np.array([_taste_table(tastes) for _, tastes in SEGMENTS.values()])

    def draw(self, first: int, count: int, random: np.random.Generator) -> tuple[Purchases, pa.Table]:
        segments = random.choice(len(SEGMENTS), count, p=[share for share, _ in SEGMENTS.values()])
        visits = self._visits(count, random)
        planted = _journeys(count, random) if self._settings.journeys else np.empty((3, 0), np.int64)
        # A journey's step is a visit like any other, with everyday shopping in it too.
        visits = np.union1d(visits, planted[0] * _DAYS + planted[1])
        sizes = draw_sizes(self._settings.basket_size, len(visits), random)
        customers, days = np.divmod(np.repeat(visits, sizes), _DAYS)
        products = self._choose(customers, days, segments, random)
        customers, days, products = np.hstack([(customers, days, products), planted])
        purchases = ordered_purchases(customers + first, days, products + 1)
        return purchases, _export(purchases, segments[purchases.customers - first], random)

    def _visits(self, count: int, random: np.random.Generator) -> Int64s:
        """Each visit, as `customer * _DAYS + day`."""
        activity = random.lognormal(-(_ACTIVITY_SPREAD**2) / 2, _ACTIVITY_SPREAD, count)
        customers = np.repeat(np.arange(count), 1 + random.poisson((self._settings.baskets - 1) * activity))
        missed = random.integers(0, _DAYS // 2, (2, count)) * (random.random((2, count)) < _PART_YEAR_SHARE)
        days = random.integers(missed[0][customers], _DAYS - missed[1][customers])
        return np.asarray(customers * _DAYS + days)

    def _choose(
        self, customers: Int64s, days: Int64s, segments: Int64s, random: np.random.Generator
    ) -> Int64s:
        """A product for each line: the customer picks by taste until the calendar allows the pick."""
        favourites = self._taste_tables[
            segments[:, None], random.integers(0, _TASTE_SLOTS, (len(segments), _FAVOURITES))
        ]
        products = np.empty(len(customers), np.int64)
        lines = np.arange(len(customers))
        while len(lines):
            buyers, slots = customers[lines], random.integers(0, _TASTE_SLOTS, len(lines))
            picks = np.where(
                random.random(len(lines)) < _FAVOURITE_SHARE,
                favourites[buyers, slots % _FAVOURITES],
                self._taste_tables[segments[buyers], slots],
            )
            products[lines] = picks
            lines = lines[random.random(len(lines)) >= self._calendar[picks, days[lines]]]
        return products


def _calendar() -> Floats:
    """(products, days) The chance that a product is bought when picked."""
    calendar = np.ones((len(_NAMES), _DAYS))
    for name, (peak, spread) in SEASONS.items():
        distance = (np.arange(_DAYS) - peak + _DAYS // 2) % _DAYS - _DAYS // 2
        calendar[_NAMES.index(name)] = np.maximum(np.exp(-0.5 * (distance / spread) ** 2), _OUT_OF_SEASON)
    for name, day in LAUNCHES.items():
        calendar[_NAMES.index(name), :day] = 0
    return calendar


def _taste_table(tastes: dict[str, float]) -> Int64s:
    """Products, each filling a share of the slots equal to its chance of being picked."""
    weights = np.cumsum(
        [
            category.popularity
            / (1 + list(category.prices).index(name)) ** 0.7
            * tastes.get(category.name, 1)
            * (_IN_SEASON_BOOST if name in SEASONS or name in LAUNCHES else 1)
            for name, category in _PRODUCTS
        ]
    )
    return np.searchsorted(weights / weights[-1], np.arange(_TASTE_SLOTS) / _TASTE_SLOTS)


def _journeys(count: int, random: np.random.Generator) -> Int64s:
    """(3, purchases) The customer, day and product of each planted purchase."""
    planted = []
    for journey in JOURNEYS:
        customers = np.flatnonzero(random.random(count) < journey.share)
        days = random.integers(0, _DAYS, len(customers))
        for names in journey.steps:
            planted += [(customers, days, np.full(len(days), _NAMES.index(name))) for name in names]
            days = days + random.integers(*journey.days, len(days), endpoint=True)
            going_on = (days < _DAYS) & (random.random(len(days)) < _FOLLOW_THROUGH)
            customers, days = customers[going_on], days[going_on]
    return np.hstack(planted)


def _export(purchases: Purchases, segments: Int64s, random: np.random.Generator) -> pa.Table:
    products = purchases.items - 1
    prices = _PRICES[products]
    columns = {
        "customer_id": to_arrow(purchases.customers),
        "date": to_arrow((_FIRST_DAY + purchases.times).astype(np.int32)).view(pa.date32()),
        "product": to_texts(_NAMES).take(to_arrow(products)),
        "quantity": to_arrow(np.where(prices < _MULTIPLES_UNDER, random.geometric(0.7, len(prices)), 1)),
        "price": to_arrow(prices),
        "segment": to_texts(list(SEGMENTS)).take(to_arrow(segments)),
    }
    return pa.Table.from_arrays(list(columns.values()), list(columns))
