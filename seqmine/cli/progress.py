"""On a terminal, a spinner that names what a flow is doing. Finished stages are printed above it."""

import logging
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
    """Shows the last message of the logger `seqmine.activity`."""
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
