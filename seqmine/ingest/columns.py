"""Which column is which."""

import re
from collections.abc import Iterable, Sequence

from seqmine.errors import InputError, did_you_mean
from seqmine.ingest.text import cell_text, plain_name, trimmed
from seqmine.settings import Reading

NEEDED = ("customer", "time", "item")
OPTIONAL = ("basket", "label", "quantity", "value", "price", "segment", "weight")
CLOCK = "clock"
"""The role of a second time column, which holds the time of day."""

_ID = "(id|no|num|number|nr|nummer|key|code|ref|uid|uuid|uniqueid|identifier)"
_PERSON = "(customer|cust|client|cliente|member|household|shopper|buyer|patient|student|case|kunden?)"
_PRODUCT = "(item|product|prod|article|artikel|produkt|produit|producto|activity|stock|sku|material)"
_EVENT = "(invoice|order|transaction|trans|txn|purchase|event|sales?|complete|created|visit|bestell)"
_WHEN = "(date|time|timestamp|datetime|ts|datum)"
_USUAL = {
    "customer": {
        f"{_PERSON}{_ID}?|id{_PERSON}|caseconceptname": 5,
        f"(user|visitor|account|person|subscriber|loyaltycard|loyalty){_ID}?": 4,
        f"(session|sequence|seq|trace){_ID}|session|sid": 3,
        f"({_PERSON}|user)?email(address)?|({_PERSON}|user)name": 1,
    },
    "time": {
        f"{_EVENT}?{_WHEN}(utc)?|{_EVENT}(at|on|dt)|timetimestamp|timeframe|tdat|fecha|zeit(punkt|stempel)?": 5,
        f".*{_WHEN}(utc)?|{_WHEN}.*|day|when|uhrzeit|(paid|placed|occurred|ordered|purchased)(at|on)": 3,
        "week|month|period|step|position|seq|sequence|order(number|no|num)?|t|eid": 1,
    },
    "item": {
        f"{_PRODUCT}{_ID}?|id{_PRODUCT}|items|upc|ean|gtin|asin|barcode|conceptname": 5,
        f"(line)?{_PRODUCT}(name|description|desc|title)|lineitem(sku)?|description|event(name|type)?|action": 3,
        "page|url|category|(product|item)(category|type)": 1,
    },
    "quantity": {
        "((line)?item|order|product|sales?)?(quantity|qty)(ordered|sold)?|units(sold)?|menge|anzahl": 5,
        "quantit[eéà]|cantidad|aantal|qté": 5,
    },
    "label": {f"(line)?{_PRODUCT}(name|description|desc|title)|description|bezeichnung": 5},
    "value": {"(sales|line|net)(value|total|amount)|value|amount|revenue|sales|umsatz|betrag": 5},
    "price": {"(unit|item|lineitem)?price|preis": 5},
}
"""How likely each name is. Two columns within one point of the best are a question."""
_TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?", re.IGNORECASE)
_MOST_LISTED = 40


def choose_columns(columns: list[str], example: Sequence[object], settings: Reading) -> dict[str, int]:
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
            elif (role == "label" and settings.items) or (role, name) == ("quantity", "none"):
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
    scores = {place: _likelihood(plain_name(name), role) for place, name in enumerate(columns)}
    scores |= dict.fromkeys(taken, 0)
    best = max(scores.values(), default=0)
    return [place for place, score in scores.items() if score and score >= best - 1]


def roles_named(cells: Iterable[str], settings: Reading) -> int:
    """For how many of customer, time and item a row has a column name: the mark of a header."""
    names = {plain_name(cell) for cell in cells if len(cell) < 100}
    return sum(
        plain_name(given.split("+")[0]) in names or plain_name(given) in names
        if (given := getattr(settings, role))
        else any(_likelihood(name, role) for name in names)
        for role in NEEDED
    )


def listed(columns: list[str]) -> str:
    more = f" and {len(columns) - _MOST_LISTED:,} more" if len(columns) > _MOST_LISTED else ""
    return f"The columns are: {', '.join(repr(name[:60]) for name in columns[:_MOST_LISTED])}{more}."


def _likelihood(name: str, role: str) -> int:
    return next((score for pattern, score in _USUAL[role].items() if re.fullmatch(pattern, name)), 0)


def _find(columns: list[str], example: Sequence[object], role: str, chosen: dict[str, int]) -> dict[str, int]:
    taken = [place for other, place in chosen.items() if other in NEEDED]
    places = likeliest(columns, role, taken)
    if role == "time":
        clocks = [
            place
            for place, cell in enumerate(example[: len(columns)])
            if _likelihood(plain_name(columns[place]), role)
            and _TIME_OF_DAY.fullmatch(cell_text(cell).strip())
        ]
        places = likeliest(columns, role, taken + clocks) or places
        if len(places) == len(clocks) == 1 and places != clocks:
            return {role: places[0], CLOCK: clocks[0]}
    if len(places) > 1:
        if len({columns[place] for place in places}) == 1:
            named_column(columns, columns[places[0]], f"--{role}")
        names = " or ".join(repr(columns[place]) for place in places)
        raise InputError(f"the {role} column could be {names}. Choose with --{role}.")
    if not places and role in NEEDED:
        headless = any(re.fullmatch(r"[\d\s:/.T-]+", name) for name in columns)
        advice = "If the file has no header row, add one." if headless else f"Name it with --{role}."
        raise InputError(f"no column is plainly the {role}. {listed(columns)} {advice}")
    return {role: places[0]} if places else {}
