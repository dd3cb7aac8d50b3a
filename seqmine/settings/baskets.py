"""How the clean rows of all the files are formed into baskets."""

from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from pydantic import Field, field_validator

from seqmine.errors import did_you_mean
from seqmine.settings.base import Options
from seqmine.settings.parsing import Parsing
from seqmine.settings.values import DurationText, Text, Texts


class CatalogueFile(Options):
    """A stage's key covers the content of these files, and not their paths."""

    items: Text | None = Field(None, description="Item catalogue file, keyed by the item column.")
    join: Texts = Field(
        [], description="Further tables, such as orders or customers, joined on the columns that they share."
    )

    @field_validator("join", mode="before")
    @classmethod
    def _names_only(cls, names: object) -> object:
        if any(hasattr(name, "columns") for name in (names if isinstance(names, list | tuple) else [names])):
            raise ValueError("give the names of files or tables. Frames can be merged before they are mined")
        return names


class Grouping(Options):
    level: Texts = Field([], description="Catalogue column to mine by. Several mine across levels.")
    bucket: Literal["hour", "day", "week", "month", "quarter", "year"] | None = Field(
        None, description="Make one basket of each such period."
    )
    session_gap: DurationText | None = Field(None, description="Start a new basket after a longer pause.")
    since: Text | None = Field(None, description="First day to use, or a duration back from the end.")
    until: Text | None = Field(None, description="Last day to use.")
    timezone: Text = Field("UTC", description="Where days begin, such as Europe/Berlin.")
    overlap: Literal["add", "replace"] | None = Field(
        None,
        description="Where files disagree about a period, count the rows of all, or of the last by name.",
    )
    leading_zeros: Literal["keep", "ignore"] | None = Field(
        None,
        description="Whether the ids 007 and 7 stay apart. Default: they do, unless many ids are written both ways.",
    )

    @property
    def has_calendar_buckets(self) -> bool:
        """Days and longer periods are told by the wall clock, on which every day has 24 hours."""
        return self.bucket not in (None, "hour")

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name.upper() == "UTC":
            return "UTC"
        try:
            ZoneInfo(name)
            if name.startswith(("localtime", "posix", "right/", "Factory")):
                raise ZoneInfoNotFoundError(name)  # These are files beside the zones, and differ by machine.
        except (ZoneInfoNotFoundError, ValueError, OSError):
            hint = did_you_mean(name, available_timezones()) or " Write one like Europe/Berlin"
            raise ValueError(f"{name!r} is not a time zone.{hint}") from None
        return name


class SequenceSettings(Grouping, Parsing):
    """All that turns the files' clean rows into sequences."""


class CatalogueSettings(Options):
    """What tells the catalogue's header, and its sheet or table."""

    item: Text | None = None
    label: Text | None = None
    level: Texts = Field([])
    encoding: Text | None = None
