"""Which column is which."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import zip_longest

from seqmine.errors import InputError, did_you_mean
from seqmine.ingest.values.text import cell_text, plain_name, trimmed
from seqmine.settings import Parsing

NEEDED = ("customer", "time", "item")
OPTIONAL = ("basket", "label", "quantity", "value", "price", "segment", "weight")
CLOCK = "clock"
"""The role of a second time column, which holds the time of day."""

_ID = "(id|no|num|number|nr|nummer|key|code|ref|uid|uuid|uniqueid|identifier)"
_PERSON = "(customer|cust|client|cliente|member|household|shopper|buyer|patient|student|case|kunden?)"
_PRODUCT = "(item|product|prod|article|artikel|produkt|produit|producto|activity|sku)"
_EVENT = "(invoice|order|transaction|trans|txn|purchase|event|sales?|complete|created|visit|bestell)"
_WHEN = "(date|time|timestamp|datetime|datum)"
_SOLD = "(ordered|sold|purchased|bought|billed|invoiced|shipped|delivered|units|pcs)"
_USUAL = {
    "customer": {
        f"{_PERSON}{_ID}?|id{_PERSON}|caseconceptname": 5,
        f"(user|visitor|account|person|subscriber|loyaltycard|loyalty){_ID}?": 4,
        f"(session|sequence|seq|trace){_ID}|session|sid": 3,
        f"({_PERSON}|user)?email(address)?|({_PERSON}|user)name": 1,
    },
    "time": {
        # A customer's own dates, lengths of time, and words that only end like a date.
        ".*(birth|geburt|signup|registration|expir|timezone|timespent|timetaken|timeon(page|site)).*": 0,
        ".*(dwell|response|lead|wait|life|cycle|processing|elapsed|pageload)time.*|(lastup|candi|man)date": 0,
        f"{_EVENT}?({_WHEN}|ts)(utc)?|{_EVENT}(at|on|dt)|timetimestamp|timeframe|tdat|fecha": 5,
        "zeit(punkt|stempel)?": 5,
        f".*{_WHEN}(utc)?|{_WHEN}(?!s$|s[^t]).*|day|when|uhrzeit|(paid|placed|occurred|ordered|purchased)(at|on)": 3,
        "week|month|period|step|position|seq|sequence|order(number|no|num)?|t|eid": 1,
    },
    "item": {
        f"{_PRODUCT}{_ID}?|(stock|material){_ID}|id{_PRODUCT}|upc|ean|gtin|asin|barcode|conceptname": 5,
        "items|stock|material": 4,
        f"(line)?{_PRODUCT}(name|description|desc|title)|lineitem(sku)?|description|event(name|type)?|action": 3,
        "page|url|category|(product|item)(category|type)": 1,
    },
    "quantity": {
        "((line)?item|line|order|invoice|purchase|product|sales?|net)?(quantity|qty)(ordered|sold)?": 5,
        f"(total|{_SOLD})?(quantity|qty){_SOLD}?": 3,
        "menge|anzahl|stück(zahl)?|quantit[eéà]|quantidade|cantidad|aantal|qté": 5,
        f"units{_SOLD}?|pieces|pcs": 3,
    },
    "label": {f"(line)?{_PRODUCT}(name|description|desc|title)|description|bezeichnung": 5},
    "value": {"(sales|line|net)(value|total|amount)|value|amount|revenue|sales|umsatz|betrag": 5},
    "price": {"(unit|item|lineitem)?price|preis": 5},
}
"""How likely each name is. Two columns within one point of the best are a question."""
_TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?", re.IGNORECASE)
_SMALL_NUMBER = re.compile(r"\d{1,6}(\.\d+)?")
_ABBREVIATED_TIME = re.compile(r"[\W_](ts|dt)$", re.IGNORECASE)
_WRAPPERS = re.compile(
    r"^((data|results?|records|rows|orders?|transactions|events|customers)\.)+", re.IGNORECASE
)
_LINES = re.compile(r"^((line|order)?_?(items|lines)|products)\.", re.IGNORECASE)
"""What a nested key may begin with: the list of records, and an order's list of lines."""
_MOST_LISTED = 40


def choose_columns(columns: list[str], example: Sequence[object], settings: Parsing) -> dict[str, int]:
    """The place of the column in each role. The label may be the catalogue's instead."""
    chosen: dict[str, int] = {}
    for role in (*NEEDED, *OPTIONAL):
        name = getattr(settings, role)
        if name is None:
            continue
        if not matching(columns, name):
            if role == "time" and name.count("+") == 1:
                name, clock = name.split("+")
                chosen[CLOCK] = named_column(columns, clock, "--time")
            elif role == "label" or (role, name) == ("quantity", "none"):
                continue
        chosen[role] = named_column(columns, name, f"--{role}")
    for role in (*NEEDED, "quantity"):
        if getattr(settings, role) is None:
            chosen |= _find(columns, example, role, chosen)
    for one, other in (("customer", "time"), ("customer", "item"), ("time", "item")):
        if chosen[one] == chosen[other]:
            raise InputError(f"--{one} and --{other} both name the column {columns[chosen[one]]!r}.")
    return chosen


def matching(columns: list[str], name: str) -> list[int]:
    """The columns with this name, or else with it but for case, spacing and punctuation."""
    exact = [place for place, column in enumerate(columns) if column == trimmed(name)]
    plain = plain_name(name)
    return exact or [place for place, column in enumerate(columns) if plain and plain_name(column) == plain]


def named_column(columns: list[str], name: str, option: str) -> int:
    places = matching(columns, name)
    if not places:
        raise InputError(
            f"there is no column {name!r} for {option}.{did_you_mean(name, columns)} {listed(columns)}"
        )
    if len(places) > 1:
        numbers = " and ".join(str(place + 1) for place in places)
        raise InputError(f"columns {numbers} are both named {name!r}, so {option} is unclear. Rename one.")
    return places[0]


def likeliest(columns: list[str], role: str, taken: Iterable[int] = ()) -> list[int]:
    scores = {place: _likelihood(name, role) for place, name in enumerate(columns)}
    scores |= dict.fromkeys(taken, 0)
    best = max(scores.values(), default=0)
    return [place for place, score in scores.items() if score and score >= best - 1]


def roles_named(cells: Iterable[str], settings: Parsing) -> int:
    """For how many of customer, time and item a row has a column name: the mark of a header."""
    cells = {cell for cell in cells if len(cell) < 100}
    names = set(map(plain_name, cells))
    return sum(
        plain_name(given.split("+")[0]) in names or plain_name(given) in names
        if (given := getattr(settings, role))
        else any(_likelihood(cell, role) for cell in cells)
        for role in NEEDED
    )


def listed(columns: list[str]) -> str:
    more = f" and {len(columns) - _MOST_LISTED:,} more" if len(columns) > _MOST_LISTED else ""
    return f"The columns are: {', '.join(repr(name[:60]) for name in columns[:_MOST_LISTED])}{more}."


@lru_cache(maxsize=1 << 12)
def _likelihood(name: str, role: str) -> int:
    """
    >>> [_likelihood(name, "time") for name in ("InvoiceDate", "click_ts", "units", "birth_date")]
    [5, 3, 0, 0]
    """
    inner = _WRAPPERS.sub("", _ABBREVIATED_TIME.sub("timestamp", name))
    spellings = map(plain_name, {name, inner, _LINES.sub("", inner), _LINES.sub("item", inner)})
    return max(
        next((score for pattern, score in _USUAL[role].items() if re.fullmatch(pattern, spelling)), 0)
        for spelling in spellings
    )


def _find(columns: list[str], example: Sequence[object], role: str, chosen: dict[str, int]) -> dict[str, int]:
    taken = [place for other, place in chosen.items() if other in NEEDED]
    places = likeliest(columns, role, taken)
    if role == "time":
        places, clocks = _time_places(columns, example, taken)
        if len(places) == len(clocks) == 1:
            return {role: places[0], CLOCK: clocks[0]}
    if len(places) > 1:
        if len({columns[place] for place in places}) == 1:
            named_column(columns, columns[places[0]], f"--{role}")
        names = " or ".join(repr(columns[place]) for place in places)
        both = ". A date and its time of day are joined by a plus" if role == "time" else ""
        raise InputError(f"the {role} column could be {names}. Choose with --{role}{both}.")
    if not places and role in NEEDED:
        headless = any(re.fullmatch(r"[\d\s:/.T-]+", name) for name in columns)
        advice = "If the file has no header row, add one." if headless else f"Name it with --{role}."
        raise InputError(f"no column is plainly the {role}. {listed(columns)} {advice}")
    return {role: places[0]} if places else {}


def _time_places(
    columns: list[str], example: Sequence[object], taken: list[int]
) -> tuple[list[int], list[int]]:
    """The columns that could be the time, and those with a time of day to go with them."""
    places = likeliest(columns, "time", taken)
    if not example:
        return places[:1], []  # Without rows there is nothing to get wrong.
    cells = {
        place: cell_text(cell).strip()
        for place, (name, cell) in enumerate(zip_longest(columns, example[: len(columns)]))
        if place not in taken and _likelihood(name, "time")
    }
    clocks = [place for place, cell in cells.items() if _TIME_OF_DAY.fullmatch(cell)]
    if not (dated := likeliest(columns, "time", taken + clocks)):
        return places, []
    # A small number that is called a time may be a time of day, like 1631, or a length of time.
    if all(
        columns[place].lower().endswith("time") and _SMALL_NUMBER.fullmatch(cells[place]) for place in dated
    ):
        least = _likelihood(columns[dated[0]], "time") - 2
        dated = [
            place for place in cells if place not in clocks and _likelihood(columns[place], "time") >= least
        ]
    return dated, clocks
