"""What the commands that run a flow show: a spinner that names the stage, and where the report went."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from seqmine.cli.output import printable
from seqmine.progress import activity

if TYPE_CHECKING:
    from rich.progress import Progress


class _Activity(logging.Handler):
    def __init__(self, progress: "Progress") -> None:
        super().__init__()
        self.progress = progress
        self.line = progress.add_task("", shards="")

    def emit(self, record: logging.LogRecord) -> None:
        """A record from `with_progress` moves the bar. Any other begins a new step, as yet without one."""
        text, facts = printable(record.getMessage()), vars(record)
        if "total" in facts:
            # A full bar would stop the clock and the spinner, and a step may pass over the shards again.
            done = min(facts["done"], facts["total"] - 0.01)
            self.progress.update(self.line, completed=done, total=facts["total"], shards=text)
        else:
            self.progress.reset(self.line, description=text, shards="")


@contextmanager
def show_progress() -> Iterator[None]:
    """On a terminal, show the last message of the logger `seqmine.activity`. Notes are printed above it."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, Task, TextColumn, TimeElapsedColumn
    from rich.text import Text

    class ShardBar(BarColumn):
        def render(self, task: Task) -> Any:
            return super().render(task) if task.fields["shards"] else Text()

    columns = (
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        ShardBar(20),
        TextColumn("{task.fields[shards]}"),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        activity.handlers = [_Activity(progress)]
        activity.setLevel(logging.DEBUG)
        activity.propagate = False
        try:
            yield
        finally:
            activity.handlers = []


def short_path(path: os.PathLike[str]) -> str:
    """From the current folder, unless the whole path is shorter."""
    return min(os.path.relpath(path), os.fspath(path), key=len)
