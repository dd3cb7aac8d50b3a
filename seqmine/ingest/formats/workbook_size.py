"""Whether a workbook fits in memory, tried before it is opened.

The library holds the whole rectangle around a sheet's cells, so one far cell in a tiny file can take any amount of
memory, and running out of it ends the process. So a small process with a limit opens the file first.
"""

import re
import subprocess
import sys
from pathlib import Path

from seqmine.errors import BudgetError, InputError
from seqmine.execution.resources import Resources
from seqmine.settings.values import format_size

_FLOOR, _PER_BYTE = 600_000_000, 1_000
"""A workbook may take the floor, or this many times its own size if that is more. A full sheet takes about 30."""
_PYTHON_ITSELF = 50_000_000
_TRIAL = """
import resource, sys
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

path, limit, wanted = sys.argv[1:]
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_AS, (int(limit), int(limit)))
book = CalamineWorkbook.from_filelike(open(path, "rb"))
sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
named = [sheet for sheet in sheets if sheet.name.casefold() == wanted.casefold()]
shown = [sheet for sheet in sheets if wanted not in ("", "all") or sheet.visible == SheetVisibleEnum.Visible]
held = []
for sheet in named or shown:
    sys.stdout.buffer.write(sheet.name.encode() + b"\\0")
    sys.stdout.flush()
    held.append(book.get_sheet_by_name(sheet.name, load_merged_cells=False))
"""


def check_workbook_size(path: Path, sheet: str | None, resources: Resources) -> None:
    """Any other fault of the file is left for the real reading to name."""
    usual, free = max(_FLOOR, _PER_BYTE * path.stat().st_size), max(resources.free_memory(), 0)
    limit = min(usual, free) + _PYTHON_ITSELF
    command = [sys.executable, "-P", "-c", _TRIAL, str(path), str(limit), sheet or ""]
    trial = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    is_past_any_limit = b"Cell limit exceeded" in trial.stderr
    if not is_past_any_limit and not re.search(b"memory allocation of|MemoryError", trial.stderr):
        return
    *_, name, _ = ["", *trial.stdout.decode().split("\0")]
    which = f"sheet {name!r}" if name else "a sheet"
    far_cell = "a cell far from its table, delete that cell's row and column (Ctrl+End leads there)"
    if is_past_any_limit or usual <= free:
        raise InputError(
            f"{which} spans far more cells than it fills. If it has {far_cell}, or save the table as CSV."
        )
    raise BudgetError(
        f"Reading {which} of a workbook needs more than the memory limit of {format_size(resources.memory_limit)}. "
        f"If it has {far_cell}. Otherwise raise --memory-limit, or save the table as CSV."
    )
