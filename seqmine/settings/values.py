"""Values as people type them: shares, durations and sizes."""

import os
import re
from datetime import timedelta
from fractions import Fraction
from pathlib import Path
from typing import Annotated, NamedTuple
from urllib.parse import unquote

from pydantic import AfterValidator, BeforeValidator, ByteSize, TypeAdapter, ValidationError

_NUMBER = r"(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:e[-+]?[0-9]{1,2})?"
_SECONDS_IN = {
    name: seconds
    for names, seconds in {
        "ms": Fraction(1, 1000),
        "s sec secs second seconds": Fraction(1),
        "m min mins minute minutes": Fraction(60),
        "h hr hrs hour hours": Fraction(3600),
        "d day days": Fraction(86400),
        "w wk week weeks": Fraction(7 * 86400),
    }.items()
    for name in names.split()
}


class Duration(NamedTuple):
    amount: Fraction
    """Seconds when `has_unit`, and otherwise a plain number in the data's own unit."""
    has_unit: bool


def parse_duration(text: str) -> Duration:
    """
    >>> parse_duration("1h 30m")
    Duration(amount=Fraction(5400, 1), has_unit=True)
    """
    lowered = text.strip().lower()
    if re.fullmatch(_NUMBER, lowered):
        return Duration(Fraction(lowered), has_unit=False)
    part = rf"({_NUMBER})\s*([a-z]+)\s*"
    parts = re.findall(part, lowered)
    if not parts or re.sub(part, "", lowered) or any(unit not in _SECONDS_IN for _, unit in parts):
        raise ValueError(f"{text!r} is not a duration. Write one like 45s, 30m, 2h, 30d or 4w")
    if re.search(r"[0-9]\s*M\b", text):
        raise ValueError(f"{text!r} could be minutes or months. Write minutes as 30m, and months in days")
    return Duration(sum((Fraction(n) * _SECONDS_IN[unit] for n, unit in parts), Fraction()), has_unit=True)


def parse_share(text: str) -> Fraction:
    """A fraction above 0 and at most 1, exactly as written.

    >>> parse_share("28%") == parse_share("0.28") == Fraction(7, 25)
    True
    """
    match = re.fullmatch(rf"({_NUMBER})\s*(%?)", text.strip().lower().replace(",", "."))
    share = Fraction(match[1]) / (100 if match[2] else 1) if match else 0
    if not 0 < share <= 1:
        raise ValueError(f"{text!r} is not a share above 0 and up to 100%. Write one like 2% or 0.02")
    return Fraction(share)


def parse_size(text: str) -> int:
    """
    >>> parse_size("2GB"), parse_size("1 KiB")
    (2000000000, 1024)
    """
    try:
        return int(TypeAdapter(ByteSize).validate_python(text))
    except ValidationError:
        raise ValueError(f"{text!r} is not a size. Write one like 500MB or 4GB") from None


def format_size(size: int) -> str:
    return ByteSize(size).human_readable(decimal=True, separator=" ")


def is_join_path(name: str, folder: Path = Path()) -> bool:
    """Whether a name given to `--join` is a path, glob or URL. Any other is that of a table in the input."""
    return bool(set(name) & set("/*")) or os.path.exists(folder / os.path.expanduser(name))


def is_database_url(name: str) -> bool:
    return name.startswith(("postgresql://", "postgres://"))


def check_database_url(url: str) -> str:
    """The messages don't quote it."""
    if not is_database_url(url):
        raise ValueError("give a URL such as postgresql://user@host/database")
    if re.search(r"://[^/@]*:[^?]*@|password=", unquote(url), re.IGNORECASE):
        raise ValueError(
            "the URL holds a password, which would be recorded. Give it in PGPASSWORD or ~/.pgpass"
        )
    return url


def _as_text(value: object) -> object:
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    return value if isinstance(value, bool | list | tuple | dict) else str(value)


def as_list(value: object) -> object:
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


Text = Annotated[str, BeforeValidator(_as_text)]
"""Text that Python and TOML may also give as a number, a date or a path."""
Texts = Annotated[list[Text], BeforeValidator(as_list)]
DurationText = Annotated[Text, AfterValidator(lambda text: (parse_duration(text), text)[1])]
ShareText = Annotated[Text, AfterValidator(lambda text: (parse_share(text), text)[1])]
SizeText = Annotated[Text, AfterValidator(lambda text: (parse_size(text), text)[1])]
