"""XES event logs. An event is a row, and its trace's attributes are the columns `case:KEY`."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NoReturn
from xml.parsers import expat

from seqmine.errors import InputError
from seqmine.ingest.formats.table import Batch, ReadLog, Request, Table, batches_of
from seqmine.ingest.limits import LONGEST_LINE, check_columns

_CASE, _ACTIVITY, _TIME, _POSITION = "case:concept:name", "concept:name", "time:timestamp", "position"
_SAMPLE_EVENTS = 10_000
_READ_BYTES = 1 << 18
_TRACE_DEPTH, _EVENT_DEPTH = 2, 3

Event = dict[str, object]


def xes_table(path: Path) -> Table:
    """The columns are the attributes of the first events. Without times, time is the event's place in its trace."""
    example: Event = {}
    for _, event in islice(_events(path), _SAMPLE_EVENTS):
        example = event | example
        check_columns(len(example))
    if not example:
        raise InputError("the event log has no events within traces.")
    keys = list(example)
    defaults = {"customer": _CASE, "split": "none"} | ({"item": _ACTIVITY} if _ACTIVITY in keys else {})
    defaults |= {"time": _TIME} if _TIME in keys else {"time": _POSITION, "date_format": "number"}
    return Table(keys, [*example.values()], partial(_read, path, keys), "line", defaults=defaults)


def _read(path: Path, keys: list[str], request: Request, log: ReadLog) -> Iterator[Batch]:
    wanted = [keys[column] for column in request.columns]
    return batches_of(
        ((line, [*map(event.get, wanted)]) for line, event in _events(path)), request.narrowed()
    )


def _events(path: Path) -> Iterator[tuple[int, Event]]:
    """Each with its line. Attributes within attributes are passed over."""
    parser = expat.ParserCreate()
    done: list[tuple[int, Event]] = []
    events: list[tuple[int, Event]] = []
    trace: Event | None = None
    event: Event | None = None
    depth = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, trace, event
        depth += 1
        if depth > _EVENT_DEPTH:
            if event is not None and depth == _EVENT_DEPTH + 1:
                event[attributes.get("key", "")] = attributes.get("value")
        elif depth == _TRACE_DEPTH:
            trace, event = {} if tag.endswith("trace") else None, None
        elif trace is not None:
            event = {_POSITION: len(events) + 1} if tag.endswith("event") else None
            if event is None:
                trace[f"case:{attributes.get('key', '')}"] = attributes.get("value")
            else:
                events.append((parser.CurrentLineNumber, event))

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        if depth < _TRACE_DEPTH and events:
            if not trace or _CASE not in trace:
                raise InputError(
                    f"the trace that ends on line {parser.CurrentLineNumber} has no concept:name."
                )
            done.extend((line, each | trace) for line, each in events)
            events.clear()

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.StartDoctypeDeclHandler = _refuse_doctype
    with path.open("rb") as file:
        while True:
            block = file.read(_READ_BYTES)
            try:
                parser.Parse(block, not block)
            except (expat.ExpatError, LookupError) as error:
                raise InputError(
                    f"it cannot be read as XES, and may be damaged or cut short: {error}."
                ) from None
            if file.tell() - parser.CurrentByteIndex > LONGEST_LINE:
                raise InputError(f"it has a tag of over {LONGEST_LINE:,} bytes, which is the limit.")
            yield from done
            done.clear()
            if not block:
                return


def _refuse_doctype(*_: object) -> NoReturn:
    raise InputError(
        "it has a DOCTYPE, which can define entities and refer to other files. XES needs none: remove it."
    )
