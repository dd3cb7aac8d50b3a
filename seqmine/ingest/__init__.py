"""Files and frames to clean rows and a ledger. Names load on first use: an SPMF file needs few of them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seqmine.ingest.ledger import describe_ledger as describe_ledger
    from seqmine.ingest.load import load_sequences as load_sequences
    from seqmine.ingest.reading import read_table as read_table

_MODULES = {"describe_ledger": "ledger", "load_sequences": "load", "read_table": "reading"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
