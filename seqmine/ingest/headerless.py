"""Names to propose for the columns of a file whose first row is data."""

import re
from collections.abc import Sequence

_NUMBER_OR_TIME = re.compile(r"[-+]?\d[\d\s:/.,TZ+-]*")
_TIME = re.compile(
    r"\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}\b.*|(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?|\d{9,10}(\d{3})?(\.\d+)?"
)
_AMOUNT = re.compile(r"-?\d+[.,]\d+")


def is_data(row: Sequence[str]) -> bool:
    """Whether a cell is a number, a time or a list, which no column is called."""
    return any(
        _NUMBER_OR_TIME.fullmatch(cell) or _TIME.fullmatch(cell) or cell.startswith("[") for cell in row
    )


def advise_columns(row: Sequence[str]) -> str:
    """A sentence that proposes `--columns`, or nothing if the row could be a header.

    >>> advise_columns(["1", "11", "4", "1710322200"]).partition("--")[2]
    'columns customer item column3 time'
    """
    if row and row[0].startswith("["):
        return "If it has no header row, and each line is a customer's sequence, give --columns sequence"
    if not is_data(row) or len(row) < 3:
        return ""
    # Of several numbers that could be times, the first is more often a long id.
    times = [place for place, cell in enumerate(row) if _TIME.fullmatch(cell)]
    time = next((place for place in times if not row[place].isdigit()), times[-1] if times else 1)
    others = sorted(
        (place for place in range(len(row)) if place != time),
        key=lambda place: bool(_AMOUNT.fullmatch(row[place])),
    )
    names = {time: "time", others[0]: "customer", others[1]: "item"}
    proposal = " ".join(names.get(place, f"column{place + 1}") for place in range(len(row)))
    return f"If it has no header row, name its columns in their order, perhaps with --columns {proposal}"
