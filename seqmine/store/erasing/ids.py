"""The erased customers. The store knows them only by salted hashes of their ids."""

import hashlib
import json
import re
import secrets
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Self

from seqmine.store.files import FORMAT, read_versioned, write_durably
from seqmine.store.layout import Store

ERASED = "(erased)"
"""Stands where an erased id stood."""
_CASELESS = re.compile(r".+@.+\..+|.{8}-.{4}-.{4}-.{4}-.{12}")
"""An e-mail address or a UUID."""
_PADDING = re.compile(r"^0+(?=[0-9]+$)")
_WORD_START = re.compile(r"(?<![^\W_])|(?<=\\[tnr])|(?=[\W_])")
_ZEROS = re.compile("0*")


def identity(customer: str) -> str:
    """What all spellings of one customer's id have in common, whatever the options.

    >>> [identity(customer) for customer in ("Ann@Shop.com", "Ann", "007")]
    ['ann@shop.com', 'Ann', '007']
    """
    return customer.lower() if _CASELESS.fullmatch(customer) else customer


def likeness(customer: str) -> str:
    """What ids have in common that differ only by letter case or leading zeros."""
    return _PADDING.sub("", customer).lower()


@dataclass(frozen=True)
class Erased:
    salt: str = field(default_factory=lambda: secrets.token_hex(16))
    identities: frozenset[str] = frozenset()
    unpadded: frozenset[str] = frozenset()
    """Of the numbers that are erased with any leading zeros."""
    likenesses: frozenset[str] = frozenset()
    lengths: frozenset[int] = frozenset()
    """Of the likenesses, so that a search of a text need hash only a few of its parts."""
    times: tuple[str, ...] = ()
    """One for each customer who had rows, when they were erased."""

    @classmethod
    def load(cls, store: Store) -> Self:
        """Going on without a damaged list would bring everyone on it back."""
        saved = read_versioned(store.erased, required=store.erased.exists())
        if saved is None:
            return cls()
        sets = {name: frozenset(saved[name]) for name in ("identities", "unpadded", "likenesses", "lengths")}
        return cls(salt=saved["salt"], times=tuple(saved["times"]), **sets)

    def save(self, store: Store) -> None:
        write_durably(store.erased, json.dumps({"format": FORMAT, **asdict(self)}, default=sorted))

    def __bool__(self) -> bool:
        return bool(self.identities)

    def __contains__(self, customer: str) -> bool:
        if customer not in self._known:
            self._known[customer] = self._hash(identity(customer)) in self.identities or (
                customer.isdigit() and self._hash(likeness(customer)) in self.unpadded
            )
        return self._known[customer]

    def adding(self, customers: Iterable[str], *, ignores_zeros: bool) -> Self:
        customers = list(customers)
        alike = [likeness(customer) for customer in customers]
        return replace(
            self,
            identities=self.identities | {self._hash(identity(customer)) for customer in customers},
            unpadded=self.unpadded | {self._hash(text) for text in alike if ignores_zeros and text.isdigit()},
            likenesses=self.likenesses | {self._hash(text) for text in alike},
            lengths=self.lengths | {len(text) for text in alike},
        )

    def counting(self, customers: int) -> Self:
        """With so many more customers whose rows go now."""
        return replace(self, times=self.times + (datetime.now(UTC).isoformat(),) * customers)

    def count_since(self, moment: datetime) -> int:
        return sum(datetime.fromisoformat(time) > moment for time in self.times)

    def are_named_in(self, text: str) -> bool:
        return any(self._places(unicodedata.normalize("NFC", text)))

    def redact(self, text: str) -> str:
        """Without any word that could be an erased id.

        >>> Erased().adding(["17", "Ann Lee"], ignores_zeros=False).redact("ANN LEE, 0017, 170 and 17.0")
        '(erased), (erased), 170 and (erased).0'
        """
        text, parts, done = unicodedata.normalize("NFC", text), [], 0
        for start, end in self._places(text):
            parts += [text[done:start], ERASED] if start >= done else []
            done = max(done, end)
        return "".join([*parts, text[done:]])

    def redact_error(self, error: str) -> str:
        """The lines after the first quote rows, and go whole."""
        first, *rows = error.split("\n")
        rows = [f"  {ERASED}" if self.are_named_in(row) else row for row in rows]
        return "\n".join([self.redact(first), *rows])

    def redact_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """A list of customers keeps its length, since an empty one would mean everybody."""
        redacted = dict(options)
        if self and (customers := options.get("for_customers")):
            redacted["for_customers"] = [ERASED if each.strip() in self else each for each in customers]
        if where := options.get("where"):
            redacted["where"] = self.redact(where)
        return redacted

    @cached_property
    def _known(self) -> dict[str, bool]:
        return {}

    def _hash(self, text: str) -> str:
        return hashlib.blake2b(
            text.encode(errors="replace"), digest_size=16, key=self.salt.encode()
        ).hexdigest()

    def _places(self, text: str) -> Iterator[tuple[int, int]]:
        """The start and end of each, in order."""
        for word in _WORD_START.finditer(text) if self else ():
            start = word.start()
            digits = _ZEROS.match(text, start).end()  # type: ignore[union-attr]
            for end in {begin + length for begin in (start, digits - 1, digits) for length in self.lengths}:
                is_whole = start < end <= len(text) and not text[end - 1 : end + 1].ljust(2).isalnum()
                if is_whole and self._hash(likeness(text[start:end])) in self.likenesses:
                    yield start, end
