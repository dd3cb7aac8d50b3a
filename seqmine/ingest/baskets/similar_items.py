"""Items that are kept apart, though a person may have meant the same one."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.kernels.arrays import Int32s, from_arrow, to_arrow

_SLIPS = (("[‘’´`]", "'"), ("[“”„]", '"'), ("[‐‑–—]", "-"), (r"\s+", " "), (r"[.,;]$", ""))


def lookalike_notes(ids: pa.Array) -> list[str]:
    """A note for ids that differ only by letter case, and one for those that differ by a slip in typing."""
    ids = ids.filter(pc.invert(pc.ascii_is_decimal(ids)))
    lowered = pc.utf8_lower(ids)
    notes = _note(ids, lowered, "letter case")
    plain = pc.utf8_normalize(lowered, "NFKC")
    for pattern, replacement in _SLIPS:
        plain = pc.replace_substring_regex(plain, pattern, replacement)
    firsts = to_arrow(np.unique(_groups(lowered), return_index=True)[1])
    return notes + _note(ids.take(firsts), plain.take(firsts), "spacing, punctuation or the form of a letter")


def _groups(keys: pa.Array) -> Int32s:
    return from_arrow(keys.dictionary_encode().indices, np.int32)


def _note(ids: pa.Array, keys: pa.Array, difference: str) -> list[str]:
    groups = _groups(keys)
    shared = np.flatnonzero(np.bincount(groups) > 1)
    if not len(shared):
        return []
    one, other = ids.take(to_arrow(np.flatnonzero(groups == shared[0])[:2])).to_pylist()
    more = f", as do {len(shared) - 1:,} more sets of items" if len(shared) > 1 else ""
    return [f"Items {one[:80]!r} and {other[:80]!r} differ only by {difference}{more}. They are kept apart."]
