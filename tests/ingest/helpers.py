"""Sequences as plain Python, to compare with what was written."""

import json
import re
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from seqmine import InputError
from seqmine.ingest import load_sequences
from seqmine.settings import Settings

CASES = Path(__file__).parent.parent / "cases"
HEADER = "customer,time,item\n"


def load(source, **options):
    return load_sequences(source, Settings.parse(options))


def write(folder, text, name="export.csv", encoding="utf-8"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def entries(sequences):
    """(customer, time, item), in the order held, with the value if there is one. Dates are text, in UTC."""
    ids, clock, found = sequences.items.ids.to_pylist(), sequences.clock, []
    for shard in sequences.shards():
        basket_starts, item_starts, items, times, _ = shard.histories
        for number, customer in enumerate(shard.customer_ids.to_pylist()):
            for basket in range(basket_starts[number], basket_starts[number + 1]):
                tick = int(times[basket])
                time = tick if clock.ticks_per_unit == 1 else tick / clock.ticks_per_unit
                if clock.kind == "timestamp":
                    time = str(datetime(1970, 1, 1) + timedelta(microseconds=tick)).removesuffix(" 00:00:00")
                for entry in range(item_starts[basket], item_starts[basket + 1]):
                    value = () if shard.values is None else (float(shard.values[entry]),)
                    found.append((customer, time, ids[items[entry]], *value))
    return found


def read(folder, text, **options):
    return entries(load(write(folder, text), **options))


def pair_counts(sequences):
    """How many customers have each item in a basket before one with each other."""
    histories = {}
    for customer, time, item, *_ in entries(sequences):
        histories.setdefault(customer, []).append((time, item))
    pairs = ({f"{a} > {b}" for s, a in rows for t, b in rows if s < t} for rows in histories.values())
    return dict(Counter(pair for each in pairs for pair in each))


def check_case(name, sequences):
    """Against the values in cases.json."""
    right = json.loads((CASES / "cases.json").read_text())[name]
    assert (sequences.customers, sequences.baskets) == (right["customers"], right["baskets"])
    assert pair_counts(sequences) == right["pair_counts"]


def proposals(source, **options):
    """Each option that the refusal spells out with a value, as keywords."""
    with pytest.raises(InputError) as refusal:
        load(source, **options)
    found = re.findall(r"--(\w+) ('[^']*'|[^\s']+?)(?=[.,]?(?:\s|$))", str(refusal.value))
    offered = [{name: value.strip("'")} for name, value in found if name != "columns"]
    names = re.search(r"--columns ((?:\w+ ?)+)", str(refusal.value))
    return (
        [{"columns": names[1].split()} | next((each for each in offered if "split" in each), {})]
        if names
        else offered
    )
