"""What the commands that run a flow show: a spinner that names the stage, and where the report went."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from seqmine.cli.output import printable


class _Activity(logging.Handler):
    def __init__(self, show: Callable[[str], object]) -> None:
        super().__init__()
        self.show = show

    def emit(self, record: logging.LogRecord) -> None:
        self.show(printable(record.getMessage()))


@contextmanager
def show_progress() -> Iterator[None]:
    """On a terminal, show the last message of the logger `seqmine.activity`. Notes are printed above it."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    activity = logging.getLogger("seqmine.activity")
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        line = progress.add_task("")
        activity.handlers = [_Activity(lambda text: progress.reset(line, description=text))]
        activity.setLevel(logging.DEBUG)
        activity.propagate = False
        try:
            yield
        finally:
            activity.handlers = []


def short_path(path: os.PathLike[str]) -> str:
    """From the current folder, unless the whole path is shorter."""
    return min(os.path.relpath(path), os.fspath(path), key=len)
