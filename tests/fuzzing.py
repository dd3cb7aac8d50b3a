"""Seeded fuzzing of the parsers that seqmine has of its own. Every outcome must be a result or an `InputError`."""

import contextlib
import csv
import io

import pyarrow as pa

from seqmine import InputError
from seqmine.execution.workers import Workers
from seqmine.ingest import load_sequences
from seqmine.mining import mine_sequences
from seqmine.sequences.model import Clock, Items
from seqmine.sequences.notation import parse_pattern
from seqmine.settings import Settings, load_settings

_ODD = [
    *"0123456789 -+.,:;/%\"'>=#@<\n\r\t\\[]{}eETZ\0é€٣²",
    "-1",
    "-2",
    "1e99",
    "9" * 25,
    "nan",
    "inf",
    "\ufeff",
    "\u202e",
]
_ITEMS = Items(pa.array(["a", "a, b", 'say "x"', "é"]))
_TIMES = [
    *(
        "2024-03-31",
        "2024-03-31T02:30:00+02:00",
        "2024-03-31 02:30:00.123456Z",
        "31/03/2024 2:30 PM",
        "03-31-24",
    ),
    *("31.03.24", "31 Mar 2024", "March 31, 2024", "20240331", "1711852200", "1711852200000", "-17", "2.5"),
]
_VALUES = [
    "2%",
    "0.5",
    "30d",
    "2GB",
    "2024-01-31",
    "Europe/Berlin",
    "%d/%m/%Y",
    "closed",
    "day",
    "cp1252",
    "a",
    "3",
]


def mutate(random, text):
    for _ in range(random.randint(0, 3)):
        start = random.randint(0, len(text))
        text = (
            text[:start]
            + random.choice(["", *_ODD, text[start : start + 5]])
            + text[start + random.randint(0, 2) :]
        )
    return text


def patterns(random, folder):
    parse_pattern(mutate(random, random.choice(["a > é, a", '"a, b" > a', '"say ""x""" > a'])), _ITEMS)


def durations(random, folder):
    gap = mutate(random, random.choice(["30d", "1h 30m", "2.5", "4 weeks", "1e3s"]))
    ticks = random.choice([Clock(), Clock("timestamp", 10**6)]).gaps(Settings.parse({"max_gap": gap}))
    assert 0 <= ticks.max_gap < 2**63


def spmf(random, folder):
    text = mutate(random, "@ITEM=1=milk\n1 2 -1 123456789012 -1 -2\n# note\n2 -1 1 -1 -2\n")
    (folder / "a.spmf").write_bytes(text.encode(random.choice(["utf-8"] * 8 + ["utf-16", "utf-7"])))
    settings = Settings(min_count=1)
    assert len(
        mine_sequences(
            load_sequences(folder / "a.spmf", settings), settings, Workers.on_threads(settings)
        ).table
    )


def times(random, folder):
    usual, text = random.choice(_TIMES), io.StringIO()
    csv.writer(text).writerows(
        [("customer", "time", "item"), *((n, mutate(random, usual), "a") for n in range(2))]
    )
    (folder / "a.csv").write_text(text.getvalue(), encoding="utf-8")
    options = {
        "bucket": random.choice([None, None, "hour", "week", "month"]),
        "timezone": random.choice(["UTC", "Europe/Berlin"]),
        "since": random.choice([None, None, None, mutate(random, random.choice(["2024-01-01", "30d"]))]),
        "date_format": random.choice([None, None, None, mutate(random, "%d/%m/%Y %I:%M %p")]),
    }
    ledger = load_sequences(folder / "a.csv", Settings.parse(options)).ledger
    assert ledger.read == ledger.accepted + sum(ledger.set_aside.values())


def settings(random, folder):
    value = random.choice(
        [*(f'"{value}"' for value in _VALUES), "3", "0.5", "true", '["a", 1]', "2024-01-31", "{a=1}"]
    )
    line = f"{random.choice(list(Settings.model_fields))} = {mutate(random, value)}"
    (folder / "seqmine.toml").write_text(
        mutate(random, line) if random.random() < 0.1 else line, encoding="utf-8"
    )
    load_settings({}, folder / "seqmine.toml")


PARSERS = {fuzzer.__name__: fuzzer for fuzzer in (patterns, durations, spmf, times, settings)}


def is_accepted(parser, random, folder):
    with contextlib.suppress(InputError):
        PARSERS[parser](random, folder)
        return True
    return False
