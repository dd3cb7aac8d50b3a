"""What the data calls its customers and items, and whether it is a shop's or the log of a process or site."""

import re
from typing import NamedTuple

from seqmine.sequences.model import Sequences
from seqmine.text.words import plural

_CASES = ("case", "session", "ticket", "trace", "claim", "incident", "application")
_PEOPLE = ("patient", "student", "household", "member", "visitor", "subscriber", "player", "client", "user")
_EVENTS = {
    "activity": "activity",
    "conceptname": "activity",
    "task": "activity",
    "event": "event",
    "action": "action",
    "page": "page",
    "url": "page",
    "screen": "screen",
    "state": "state",
    "status": "state",
}
_QUOTED_OR_NOUN = re.compile(r"""(?<!\w)'[^']*'|"[^"]*"|(?<![-\w])(customer|basket|purchase|item)(s?)\b""")


class Noun(NamedTuple):
    one: str
    many: str

    def counted(self, count: float) -> str:
        return plural(count, self.one, self.many)

    def named(self, name: str) -> str:
        """
        >>> [_noun("case").named(name) for name in ("4081", "case-4081", "Case7", "casey")]
        ['case 4081', 'case-4081', 'Case7', 'case casey']
        """
        return name if re.match(f"(?i:{self.one})(?![a-z])", name) else f"{self.one} {name}"


class Nouns(NamedTuple):
    customer: Noun
    item: Noun
    is_process: bool
    """The data is a log of cases or sessions, in which what comes directly next matters most."""

    @property
    def has_cases(self) -> bool:
        """Whether the columns say that a history can be finished, as a case can and a customer or user can't."""
        return self.is_process and (self.customer.one in _CASES or self.item.one == "activity")

    @property
    def who(self) -> str:
        """As in "customers who" and "cases that"."""
        is_person = self.customer.one not in (*_CASES, "household")
        return "who" if is_person or not self.is_process else "that"

    @property
    def together(self) -> str:
        return "at the same time" if self.is_process else "in the same basket"

    def reword(self, note: str) -> str:
        """A note that was written about a shop, in these nouns. Flags and quoted names stay as they are.

        >>> log = Nouns(_noun("case"), _noun("activity"), is_process=True)
        >>> log.reword("2 customers have no item 'new customer'. Check --customer.")
        "2 cases have no activity 'new customer'. Check --customer."
        """
        nouns = {"customer": self.customer, "item": self.item}
        if self.is_process:
            nouns |= {"basket": _noun("step"), "purchase": _noun("event")}
        return _QUOTED_OR_NOUN.sub(
            lambda found: nouns[found[1]][bool(found[2])] if found[1] in nouns else found[0], note
        )


def nouns_of(sequences: Sequences) -> Nouns:
    """By the names of the columns. Data that names none is a log if nearly every basket holds one item."""
    columns = sequences.ledger.columns
    customer = _word_in(columns.get("customer", ""), (*_CASES, *_PEOPLE)) or "customer"
    item = _EVENTS.get(_word_in(columns.get("item", ""), tuple(_EVENTS)), "item")
    if columns:
        is_process = item != "item" or (customer in _CASES and not columns.keys() & {"price", "value"})
    else:
        is_process = sequences.ledger.accepted <= 1.05 * sequences.baskets
    return Nouns(_noun(customer), _noun(item), is_process)


def _word_in(column: str, words: tuple[str, ...]) -> str:
    """The first of the words that the name has whole, so that "transaction" is no "action".

    >>> [_word_in(name, ("case", "action")) for name in ("CaseID", "caseid", "case:concept:name", "transaction")]
    ['case', 'case', 'case', '']
    """
    parts = [part.lower() for part in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", column)]
    spellings = [*parts, "".join(parts)]
    ending = "(s|id|no|name|type|path)?"
    return next((word for word in words if any(re.fullmatch(word + ending, part) for part in spellings)), "")


def _noun(one: str) -> Noun:
    return Noun(one, re.sub("y$", "ie", one) + "s")
