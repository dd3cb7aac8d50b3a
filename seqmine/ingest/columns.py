"""Which column is which."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import zip_longest

from seqmine.errors import InputError, MissingColumnError, did_you_mean, first_few
from seqmine.ingest.headerless import advise_columns
from seqmine.ingest.usual_names import likelihood
from seqmine.ingest.values.text import cell_text, plain_name, trimmed
from seqmine.settings import Parsing

NEEDED = ("customer", "time", "item")
OPTIONAL = ("basket", "label", "quantity", "value", "price", "segment", "weight")
CLOCK = "clock"
"""The role of a second time column, which holds the time of day."""
EVENT = "event"
"""The role of the first of two item columns."""

_TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?", re.IGNORECASE)
_SMALL_NUMBER = re.compile(r"\d{1,6}(\.\d+)?")
_PAIRS = {
    "time": " A date and its time of day are joined by a plus.",
    "item": " An event and a product are joined by a plus.",
}
_IF_ABSENT = {"time": " If there is none, and the rows are in order, add a column that numbers them."}
_MOST_LISTED = 40


def choose_columns(
    columns: list[str], example: Sequence[object], settings: Parsing, minor: Collection[str] = ()
) -> dict[str, int]:
    """The place of the column in each role. The label may be the catalogue's instead. See `Table.minor`."""
    chosen: dict[str, int] = {}
    for role in (*NEEDED, *OPTIONAL):
        name = settings.basket_column if role == "basket" else getattr(settings, role)
        if name is None:
            continue
        if not matching(columns, name):
            if role == "time" and name.count("+") == 1:
                name, clock = name.split("+")
                chosen[CLOCK] = named_column(columns, clock, "--time")
            elif role == "item" and name.count("+") == 1:
                event, name = name.split("+")
                chosen[EVENT] = named_column(columns, event, "--item")
            elif role == "label" or (role, name) == ("quantity", "none"):
                continue
        chosen[role] = named_column(columns, name, f"--{role}")
    for role in (*NEEDED, "quantity"):
        if getattr(settings, role) is None:
            chosen |= _find(columns, example, role, chosen, minor)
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
        raise MissingColumnError(
            f"there is no column {name!r} for {option}.{did_you_mean(name, columns)} {listed(columns)}"
        )
    if len(places) > 1:
        numbers = " and ".join(str(place + 1) for place in places)
        raise InputError(f"columns {numbers} are both named {name!r}, so {option} is unclear. Rename one.")
    return places[0]


def likeliest(columns: list[str], role: str, taken: Iterable[int] = ()) -> list[int]:
    scores = {place: likelihood(name, role) for place, name in enumerate(columns)}
    scores |= dict.fromkeys(taken, 0)
    best = max(scores.values(), default=0)
    return [place for place, score in scores.items() if score and score >= best - 1]


def time_columns(columns: list[str], taken: Iterable[int]) -> list[int]:
    """The likeliest. An event's id is its time only beside a sequence's id, as arules has them."""
    return likeliest(columns, "time", taken) or (
        matching(columns, "sequenceID") and matching(columns, "eventID")
    )


def roles_named(cells: Iterable[str], settings: Parsing) -> int:
    """For how many of customer, time and item a row has a column name: the mark of a header."""
    cells = {cell for cell in cells if len(cell) < 100}
    names = set(map(plain_name, cells))
    return sum(
        plain_name(given.split("+")[0]) in names or plain_name(given) in names
        if (given := getattr(settings, role))
        else any(likelihood(cell, role) for cell in cells)
        for role in NEEDED
    )


def listed(columns: list[str]) -> str:
    return f"The columns are: {first_few([repr(name[:60]) for name in columns], _MOST_LISTED)}."


def rivals(columns: list[str], role: str, taken: Collection[int]) -> list[int]:
    """The other columns that could have the role, however unlikely."""
    roles = {"customer": (role, "device"), "item": (role, "title")}.get(role, (role,))
    return [
        place
        for place, name in enumerate(columns)
        if place not in taken
        and any(likelihood(name, each) for each in roles)
        and not likelihood(name, "staff")
    ]


def holds_events(columns: list[str], chosen: dict[str, int]) -> bool:
    """Whether the items are activities, pages or stages, and not things that are sold."""
    return EVENT in chosen or any(likelihood(columns[chosen["item"]], role) for role in ("activity", "page"))


def has_amounts(columns: list[str]) -> bool:
    return any(likeliest(columns, role) for role in ("value", "price", "quantity"))


def either(columns: list[str], places: Iterable[int]) -> str:
    return " or ".join(repr(columns[place]) for place in places)


def _find(
    columns: list[str], example: Sequence[object], role: str, chosen: dict[str, int], minor: Collection[str]
) -> dict[str, int]:
    taken = [place for other, place in chosen.items() if other in (*NEEDED, EVENT)]
    places, clocks = (
        _time_places(columns, example, taken) if role == "time" else (likeliest(columns, role, taken), [])
    )
    own = max(
        (likelihood(columns[place], role) for place in places if columns[place] not in minor), default=0
    )
    places = [
        place for place in places if columns[place] not in minor or likelihood(columns[place], role) > own
    ]
    if len(places) == len(clocks) == 1:
        return {role: places[0], CLOCK: clocks[0]}
    if len(places) > 1:
        if len({columns[place] for place in places}) == 1:
            named_column(columns, columns[places[0]], f"--{role}")
        if role in ("customer", "item"):
            places += rivals(columns, role, taken + places)
        raise InputError(
            f"the {role} column could be {either(columns, places)}. Choose with --{role}.{_PAIRS.get(role, '')}"
        )
    if not places and role in NEEDED:
        advice = advise_columns(columns) or f"Name it with --{role}.{_IF_ABSENT.get(role, '')}"
        raise MissingColumnError(f"no column is plainly the {role}. {listed(columns)} {advice}")
    return {role: places[0]} if places else {}


def _time_places(
    columns: list[str], example: Sequence[object], taken: list[int]
) -> tuple[list[int], list[int]]:
    """The columns that could be the time, and those with a time of day to go with them."""
    places = time_columns(columns, taken)
    if not example:
        return places[:1], []  # Without rows there is nothing to get wrong.
    cells = {
        place: cell_text(cell).strip()
        for place, (name, cell) in enumerate(zip_longest(columns, example[: len(columns)]))
        if place not in taken and likelihood(name, "time")
    }
    clocks = [place for place, cell in cells.items() if _TIME_OF_DAY.fullmatch(cell)]
    if not (dated := likeliest(columns, "time", taken + clocks)):
        return places, []
    # A small number that is called a time may be a time of day, like 1631, or a length of time.
    if all(
        columns[place].lower().endswith("time") and _SMALL_NUMBER.fullmatch(cells[place]) for place in dated
    ):
        least = likelihood(columns[dated[0]], "time") - 2
        dated = [
            place for place in cells if place not in clocks and likelihood(columns[place], "time") >= least
        ]
    return dated, clocks
