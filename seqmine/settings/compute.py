"""What a job may use. None of these changes a result."""

from pydantic import Field

from seqmine.settings.base import Options
from seqmine.settings.values import SizeText

MAX_THREADS = 1024


class Compute(Options):
    memory_limit: SizeText | None = Field(
        None, description="Most memory to use, such as 4GB. Default: 80% of the machine's or container's."
    )
    threads: int | None = Field(None, ge=1, le=MAX_THREADS, description="Threads to use. Default: all cores.")
    shards: int | None = Field(
        None, ge=1, le=10_000, description="Split the customers into this many parts. Default: as few as fit."
    )
