"""A part of a report: a table, with a sentence for each of its best rows. Every kind of output is made of these."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from seqmine.report.columns import Column
from seqmine.text.words import Sentence

MOST_ROWS = 5000


class Headline(NamedTuple):
    sentence: Sentence
    pattern: Sequence[Sequence[str]] = ()
    """The ids of the items that it is about."""
    bars: Sequence[tuple[float, str]] = ()
    """A figure and its caption, and then what it is compared with."""

    @property
    def text(self) -> str:
        return "".join(self.sentence)


@dataclass(frozen=True, kw_only=True)
class Section:
    id: str
    title: str
    lead: str = ""
    columns: Sequence[Column] = ()
    """With at most `MOST_ROWS` rows."""
    total: int = 0
    """The rows that there are in all."""
    file: str = ""
    """The published table that has them."""
    headlines: Sequence[Headline] = ()
    """The best first."""
    headline_title: str = ""
    """On the first screen, if it isn't `title`."""
    leads: bool = True
    """Whether its headlines belong on the first screen, even beside findings."""
    is_finding: bool = False
    """Whether the rows passed a test against chance."""
    none: str = ""
    """Why there is no row, where a reader would look for one."""
    notes: Sequence[str] = ()

    @property
    def rows(self) -> int:
        return len(self.columns[0].values) if self.columns else 0
