"""What is being done, and how far it has come, for whoever listens to the logger `seqmine.activity`."""

import logging
from collections.abc import Iterable, Iterator
from typing import TypeVar

Step = TypeVar("Step")

activity = logging.getLogger("seqmine.activity")


def with_progress(steps: Iterable[Step], total: int) -> Iterator[Step]:
    """One step a shard. The records have `done` and `total`, and a lone shard has none."""
    done = 0
    for step in steps:
        yield step
        # Otherwise this shard would stay in memory while the next is loaded.
        del step
        done += 1  # noqa: SIM113
        if total > 1:
            activity.debug("shard %d of %d", done, total, extra={"done": done, "total": total})
