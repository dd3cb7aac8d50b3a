"""The quick way through JSON Lines: Arrow reads a block whose records are alike."""

import json
from contextlib import suppress

import pyarrow as pa
import pyarrow.json as arrow_json

_SAMPLE_LINES = 100


def split_regular(block: str, keys: list[str], amounts: tuple[int, ...]) -> list[pa.Array] | None:
    """The keys' columns, if every line is one object and each key's values are plain and of one type.

    `amounts` are the places of the keys that may hold fractions. Any other keeps a fraction's spelling.
    """
    lines = block.count("\n") + (not block.endswith("\n"))
    if block.count("\n{") + block.startswith("{") != lines or any("." in key for key in keys):
        return None
    with suppress(ValueError, RecursionError, pa.ArrowException):
        sample = [json.loads(line) for line in block.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES] if line]
        types = {}
        for place, key in enumerate(keys):
            number = pa.float64() if place in amounts and keys.count(key) == 1 else pa.int64()
            types[key] = (
                number if any(isinstance(each.get(key), int | float) for each in sample) else pa.string()
            )
        data = block.encode()
        table = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            arrow_json.ParseOptions(pa.schema(types), unexpected_field_behavior="ignore"),
        )
        table.validate(full=True)
        # A key that some lines lack may be spelled another way there.
        lacking = any(table[key].null_count and block.count(f'"{key}"') < lines for key in keys)
        if len(table) == lines and not lacking:
            return [table[key].combine_chunks() for key in keys]
    return None
