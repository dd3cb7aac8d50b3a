"""The option `--date-format`."""

import re
from contextlib import suppress
from datetime import datetime

from seqmine.errors import InputError

_NUMBER_FORMATS = ("number", "unix", "excel")
_SPELLED_OUT = {
    "yyyy": "%Y",
    "yy": "%y",
    "mmmm": "%B",
    "mmm": "%b",
    "mm": "%m",
    "m": "%m",
    "dd": "%d",
    "d": "%d",
}


def date_format_of(text: str | None) -> str:
    """The option as a `strptime` format or one of number, unix and excel.

    >>> date_format_of("DD/MM/YYYY"), date_format_of("month-first")
    ('%d/%m/%Y', '%m/%d/%Y')
    """
    text = (text or "").strip()
    text = {"day-first": "%d/%m/%Y", "month-first": "%m/%d/%Y", "%s": "unix"}.get(text.lower(), text)
    if not text or text.lower() in _NUMBER_FORMATS:
        return text.lower()
    if "%" not in text:
        day = re.split(r"[ t]h", text.lower())[0]
        text = re.sub("|".join(_SPELLED_OUT), lambda part: _SPELLED_OUT[part[0]], day)
    text = text.replace("%-", "%").replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S").replace("%e", "%d")
    with suppress(ValueError, re.error):
        if datetime.strptime(datetime(2001, 2, 3).astimezone().strftime(text), text).year == 2001:
            return text
    raise InputError(
        f"--date-format {text!r} is not a format with a year. Write one like %d/%m/%Y, or number, unix or excel."
    )
