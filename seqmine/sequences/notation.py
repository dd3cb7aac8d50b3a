"""Read a pattern as people write it, and as seqmine prints it: `tent > fuel, "pot, large"`."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from seqmine.errors import InputError
from seqmine.sequences.model import Items

Written = str | Sequence[str | int | Iterable[str | int]]
"""Text, or a list of steps that are each a name or a list of names."""

_NAME = re.compile(r'\s*(?:"(?P<quoted>(?:[^"]|"")*)"\s*|(?P<plain>[^\s",>][^,>]*))(?P<separator>[,>]|\Z)')
_HOW = 'Write steps as tent > fuel, stove, with double quotes around a name that holds "," or ">".'
_SUGGESTIONS = 5


def parse_pattern(pattern: Written, items: Items) -> list[list[int]]:
    """The item codes of each step. A name is an item's id, or else its label."""
    steps = split_pattern(pattern) if isinstance(pattern, str) else [_names_of(step) for step in pattern]
    if not steps or not all(steps):
        raise InputError("A pattern needs at least one step, and each step at least one item.")
    return [sorted({_code(name, items) for name in step}) for step in steps]


def split_pattern(text: str) -> list[list[str]]:
    """
    >>> split_pattern('tent>fuel , "pot, 9"" wide"')
    [['tent'], ['fuel', 'pot, 9" wide']]
    """
    steps: list[list[str]] = [[]]
    position = 0
    while match := _NAME.match(text, position):
        steps[-1].append(match["plain"].strip() if match["plain"] else match["quoted"].replace('""', '"'))
        if not match["separator"]:
            return steps
        if match["separator"] == ">":
            steps.append([])
        position = match.end()
    fault = (
        "a quote is not closed where its name ends"
        if text[position:].lstrip()[:1] == '"'
        else "a name is missing"
    )
    raise InputError(f"Cannot read the pattern {text!r}: at character {position + 1}, {fault}. {_HOW}")


def _names_of(step: str | int | Iterable[str | int]) -> list[str]:
    return (
        [str(name) for name in step]
        if isinstance(step, Iterable) and not isinstance(step, str)
        else [str(step)]
    )


def _code(name: str, items: Items) -> int:
    codes = items.find(name)
    if len(codes) == 1:
        return codes[0]
    if codes:
        ids = ", ".join(repr(items.ids[code].as_py()) for code in codes[:_SUGGESTIONS])
        more = ", ..." if len(codes) > _SUGGESTIONS else ""
        raise InputError(f"{len(codes)} items are labelled {name!r}. Use the id of one: {ids}{more}.")
    nearest = _nearest(name, items)
    advice = f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""
    if any(re.search("[,>]", known) for known in nearest):
        advice += ' Put double quotes around a name that holds "," or ">".'
    raise InputError(f"No item in the data is named {name!r}.{advice}")


def _nearest(name: str, items: Items) -> list[str]:
    """Whatever the letter case: the same name, or else those spelt like it and those that contain it."""
    known = {text.casefold(): text for text in [*items.ids.to_pylist(), *items.names.to_pylist()]}
    wanted = name.casefold()
    if wanted in known:
        return [known[wanted]]
    containing = sorted((text for text in known if wanted in text), key=lambda text: (len(text), text))
    nearest = dict.fromkeys([*get_close_matches(wanted, known, 2, 0.7), *containing])
    return [known[text] for text in list(nearest)[:_SUGGESTIONS]]
