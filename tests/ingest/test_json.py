"""JSON read a column at a time gives what it gives a record at a time."""

import json
import random

import pytest

from seqmine import InputError
from seqmine.ingest.formats import json_blocks, json_records
from tests.ingest.helpers import entries, load, write

LAYOUTS = {
    "lines": lambda records: "\n".join(map(json.dumps, records)),
    "one line": lambda records: json.dumps(records, ensure_ascii=False),
    "indented": lambda records: json.dumps(records, indent=1),
    "one after another": lambda records: "\n".join(json.dumps(record, indent=1) for record in records),
}
IDS = {
    "whole": [1, 7, 17850, None],
    "floats": [1.0, 7.0, 17850.0, None],
    "text": ["007", "Käse", "},{", '"{', "\\", '\\"}', "", None],
    "mixed": [7, "007", 2.1, 1e22, -0.0, True, None],
}
SHAPES = {
    "flat": lambda who, items: {"customer": who, "item": items[0], "qty": len(items) - 2},
    "nested": lambda who, items: {"customer": {"id": who}, "item": {"id": items[0], "tags": [{"a": 1}]}},
    "dotted": lambda who, items: {"customer.id": who, "item": items[0]},
    "listed": lambda who, items: {"customer": who, "items": items[1:]},
    "lines": lambda who, items: {
        "customer": who,
        "line_items": [{"sku": sku, "qty": 1} for sku in items[1:]],
    },
}


def shop(seed, shape, ids):
    chance = random.Random(seed)
    records = [
        {"time": chance.randrange(9)}
        | SHAPES[shape](chance.choice(ids), chance.choices(ids, k=chance.randint(1, 4)))
        for _ in range(60)
    ]
    return [{key: cell for key, cell in record.items() if cell is not None or seed % 2} for record in records]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("ids", IDS)
def test_columns_agree_with_records(tmp_path, monkeypatch, shape, ids):
    seed = [*SHAPES].index(shape) + [*IDS].index(ids)
    path = write(tmp_path, [*LAYOUTS.values()][seed % len(LAYOUTS)](shop(seed, shape, IDS[ids])))
    batches, regular = [], json_records.regular_batch

    def watched(*arguments):
        batches.append(regular(*arguments))
        return batches[-1]

    monkeypatch.setattr(json_records, "regular_batch", lambda *_: None)
    expected = load(path)
    monkeypatch.setattr(json_records, "regular_batch", watched)
    monkeypatch.setattr(json_blocks, "_BLOCK_CHARACTERS", 700)
    found = load(path)
    assert (entries(found), found.ledger) == (entries(expected), expected.ledger)
    assert any(batches) or ids == "mixed" or (shape, ids) == ("listed", "floats")


def test_fractions_that_are_ids_keep_their_spelling(tmp_path):
    records = ",".join(f'{{"customer": 1.0, "time": 1, "item": {item}}}' for item in ("2.1", "2.10", "1E5"))
    assert entries(load(write(tmp_path, f"[{records}]"))) == [
        ("1", 1, item) for item in ("1E5", "2.1", "2.10")
    ]


@pytest.mark.parametrize("characters", [7, 10_000])
@pytest.mark.parametrize(
    ("last", "message"),
    [
        ('{"customer": "a", "time": "soon", "item": "x"}]', "line 4: time 'soon'"),
        ('{"customer": "a", "time": 1, "item": x}]', "line 4 is not a whole"),
        ('{"customer": "a", "time": 1, "item": "x}]', "line 4 is not a whole"),
        ('null, {"customer": "a", "time": 1, "item": "x"}]', "line 4 is not a whole"),
        ('}, {"customer": "a", "time": 1, "item": "x"}]', "line 4 is not a whole"),
        ('{"customer": "a", "time": 1, "item": "x"},', "never closed"),
    ],
)
def test_a_fault_in_an_array_is_named_with_its_line(tmp_path, monkeypatch, characters, last, message):
    monkeypatch.setattr(json_blocks, "_BLOCK_CHARACTERS", characters)
    with pytest.raises(InputError, match=message):
        load(write(tmp_path, "[\n" + '{"customer": "a", "time": "2024-01-15", "item": "x"},\n' * 2 + last))


def test_an_object_past_the_limit_is_refused_as_such(tmp_path, monkeypatch):
    monkeypatch.setattr(json_blocks, "_BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(json_blocks, "LONGEST_LINE", 1000)
    with pytest.raises(InputError, match="line 1 is not closed within 1,000 bytes"):
        load(write(tmp_path, json.dumps({"orders": shop(0, "flat", IDS["whole"])}, indent=1)))
