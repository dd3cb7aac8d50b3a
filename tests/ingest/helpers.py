"""Sequences as plain Python, to compare with what was written."""

from datetime import datetime, timedelta

from seqmine.ingest import load_sequences
from seqmine.settings import Settings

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
