"""Read a pattern as people write it, and as seqmine prints it: `tent > not map > fuel | gas, "pot, large"`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from seqmine.errors import InputError, first_few
from seqmine.sequences.model import Items

Written = str | Sequence[str | int | Iterable[str | int]]
"""Text, or a list of steps that are each a name or a list of names."""

_SEPARATOR = re.compile(r"[>,|→]|\s(?:and|then)\s|\Z")
"""The last three are how pages and sentences show a pattern."""
_QUOTED = re.compile(rf'"((?:[^"]|"")*)"\s*?({_SEPARATOR.pattern})')
_KEYWORD = re.compile(r'(not|then)(?:\s+|(?="))', re.IGNORECASE)
_SPACE = re.compile(r"\s*")
_MOST_SEPARATORS = 20
"""Within a name that has no quotes."""
_HOW = 'Write steps as tent > fuel, stove, with double quotes around a name that holds "," or ">".'
_SUGGESTIONS = 5


class PatternStep(NamedTuple):
    choices: tuple[tuple[int, ...], ...]
    """A basket fits if it has one item of each: `a, b | c` is `((a,), (b, c))`."""
    negated: bool = False

    @property
    def items(self) -> list[int]:
        return [item for choice in self.choices for item in choice]


def parse_steps(pattern: Written, items: Items) -> list[PatternStep]:
    """A name is an item's id, or else its label. A text that is a name means the item, whatever signs it holds.

    >>> import pyarrow as pa
    >>> [tuple(step) for step in parse_steps("a > not b | c > not found", Items(pa.array([*"abc", "not found"])))]
    [(((0,),), False), (((1, 2),), True), (((3,),), False)]
    """
    reader = _PatternReader(items)
    if isinstance(pattern, str):
        try:
            steps = reader.read(pattern, longest_names=False)
        except InputError as error:
            try:
                steps = reader.read(pattern, longest_names=True)
            except InputError:
                raise error from None
    else:
        steps = [_step([[reader.code(name)] for name in _names_of(step)]) for step in pattern]
    if not steps or not all(step.choices for step in steps):
        raise InputError("A pattern needs at least one step, and each step at least one item.")
    if all(step.negated for step in steps):
        raise InputError("A pattern needs a step without `not`, as in: tent > not stove.")
    return steps


def parse_pattern(pattern: Written, items: Items) -> list[list[int]]:
    """The item codes of each step, for uses that take neither `|` nor `not`."""
    steps = parse_steps(pattern, items)
    if any(step.negated or max(map(len, step.choices)) > 1 for step in steps):
        raise InputError(f"Give a pattern without `|` or `not` here, and not {pattern!r}.")
    return [[item for (item,) in step.choices] for step in steps]


def parse_item(name: str | int, items: Items) -> int:
    """The code of one item, whose name may be in quotes."""
    reader, quoted = _PatternReader(items), _QUOTED.fullmatch(str(name))
    return reader.code(quoted[1].replace('""', '"') if quoted and not reader.find(str(name)) else str(name))


def step_text(step: PatternStep, items: Items) -> str:
    """As `parse_steps` reads it: by labels, but for one that is not the item's alone."""

    def name(code: int, risky: str) -> str:
        text: str = items.names[code].as_py()
        text = text if items.find(text) == [code] else items.ids[code].as_py()
        return '"' + text.replace('"', '""') + '"' if re.search(risky, text) else text

    def write(risky: str) -> str:
        choices = (" | ".join(name(code, risky) for code in choice) for choice in step.choices)
        return "not " * step.negated + ", ".join(choices)

    # With `|` or `not`, the text might also be an item's name. Then every name takes quotes.
    text = write('^"|[,>]')
    with suppress(InputError):
        if _PatternReader(items).read(text, longest_names=False) == [step]:
            return text
    return write("")


class _PatternReader:
    def __init__(self, items: Items) -> None:
        self._items = items

    def read(self, text: str, *, longest_names: bool) -> list[PatternStep]:
        """A name ends at the first `,` or `>` if it can, and with `longest_names` at the last."""
        steps: list[PatternStep] = []
        choices: list[list[int]] = []
        position, separator, negated = 0, ">", False
        while separator:
            position = _SPACE.match(text, position).end()  # type: ignore[union-attr]
            found = next(self._names_at(text, position, longest_names), None)
            if not found and (keyword := _KEYWORD.match(text, position)):
                if keyword[1].lower() == "then" and separator == ",":
                    position, separator = keyword.end(), ">"
                    continue
                if keyword[1].lower() == "not" and separator in (">", "→", "then"):
                    position, separator = keyword.end(), "not"
                    continue
            if separator in (">", "→", "then", "not"):
                steps += [_step(choices, negated)] if choices else []
                choices, negated = [], separator == "not"
            if separator != "|":
                choices.append([])
            name, position, separator = found or self._unknown_name_at(text, position)
            choices[-1].append(self.code(name))
        return [*steps, _step(choices, negated)]

    def find(self, name: str) -> list[int]:
        """Letter case and runs of spaces count only where an item is written exactly so."""
        return self._items.find(name) or self._by_folded_name.get(_folded(name), [])

    def code(self, name: str) -> int:
        codes = self.find(name)
        if len(codes) == 1:
            return codes[0]
        if codes:
            ids = first_few([repr(self._items.ids[code].as_py()) for code in codes], _SUGGESTIONS)
            raise InputError(f"{len(codes)} items are labelled {name!r}. Use the id of one: {ids}.")
        nearest = _nearest(name, self._items)
        advice = f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""
        if _KEYWORD.match(name) and name.lower().startswith("not"):
            advice += " `not` goes at the start of a step."
        raise InputError(f"No item in the data is named {name!r}.{advice}")

    def _names_at(self, text: str, position: int, longest_names: bool) -> Iterator[tuple[str, int, str]]:
        """Each name that starts here, the likeliest first, with the end of the separator after it and its kind."""
        if quoted := _QUOTED.match(text, position):
            yield quoted[1].replace('""', '"'), quoted.end(), quoted[2].strip()
        ends = list(islice(_SEPARATOR.finditer(text, position), _MOST_SEPARATORS))
        last = next((place for place, end in enumerate(ends) if end[0] in (",", ">")), len(ends))
        for end in reversed(ends if longest_names else ends[: last + 1]):
            if self.find(text[position : end.start()]):
                yield text[position : end.start()].strip(), end.end(), end[0].strip()

    def _unknown_name_at(self, text: str, position: int) -> tuple[str, int, str]:
        name = re.split("[,>|]", text[position:])[0].strip()
        if name and name[0] != '"':
            return name, position, ""
        fault = "a quote is not closed where its name ends" if name else "a name is missing"
        raise InputError(f"Cannot read the pattern {text!r}: at character {position + 1}, {fault}. {_HOW}")

    @cached_property
    def _by_folded_name(self) -> dict[str, list[int]]:
        codes: dict[str, list[int]] = {}
        for code, names in enumerate(
            zip(self._items.ids.to_pylist(), self._items.names.to_pylist(), strict=True)
        ):
            for name in set(map(_folded, names)):
                codes.setdefault(name, []).append(code)
        return codes


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())


def _step(choices: list[list[int]], negated: bool = False) -> PatternStep:
    return PatternStep(tuple(sorted({tuple(sorted(set(choice))) for choice in choices})), negated)


def _names_of(step: str | int | Iterable[str | int]) -> list[str]:
    return (
        [str(name) for name in step]
        if isinstance(step, Iterable) and not isinstance(step, str)
        else [str(step)]
    )


def _nearest(name: str, items: Items) -> list[str]:
    """The names that are spelt like it and those that contain it, whatever the letter case."""
    known = {text.casefold(): text for text in [*items.ids.to_pylist(), *items.names.to_pylist()]}
    wanted = name.casefold()
    containing = sorted((text for text in known if wanted in text), key=lambda text: (len(text), text))
    nearest = dict.fromkeys([*get_close_matches(wanted, known, 2, 0.7), *containing])
    return [known[text] for text in list(nearest)[:_SUGGESTIONS]]
