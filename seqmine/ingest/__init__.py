"""Files and frames to clean rows and a ledger. Names load on first use: an SPMF file needs few of them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seqmine.ingest.files import FileChangedError as FileChangedError
    from seqmine.ingest.files import Found as Found
    from seqmine.ingest.files import InputFile as InputFile
    from seqmine.ingest.files import find_file as find_file
    from seqmine.ingest.files import find_inputs as find_inputs
    from seqmine.ingest.ledger import describe_ledger as describe_ledger
    from seqmine.ingest.load import load_sequences as load_sequences
    from seqmine.ingest.reading import read_table as read_table
    from seqmine.ingest.stages import CATALOGUE_SETTINGS as CATALOGUE_SETTINGS
    from seqmine.ingest.stages import INGEST_SETTINGS as INGEST_SETTINGS
    from seqmine.ingest.stages import SEQUENCE_SETTINGS as SEQUENCE_SETTINGS
    from seqmine.ingest.stages import build_sequences as build_sequences
    from seqmine.ingest.stages import ingest_catalogue as ingest_catalogue
    from seqmine.ingest.stages import ingest_file as ingest_file

_NAMES = {
    "files": ("FileChangedError", "Found", "InputFile", "find_file", "find_inputs"),
    "ledger": ("describe_ledger",),
    "load": ("load_sequences",),
    "reading": ("read_table",),
    "stages": (
        "CATALOGUE_SETTINGS",
        "INGEST_SETTINGS",
        "SEQUENCE_SETTINGS",
        "build_sequences",
        "ingest_catalogue",
        "ingest_file",
    ),
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
