"""What a job may use. None of these changes a result."""

import re

from pydantic import Field, field_validator

from seqmine.settings.base import Options
from seqmine.settings.values import SizeText, Text

MAX_THREADS = 1024
LOCAL = "local"


class Compute(Options):
    memory_limit: SizeText | None = Field(
        None, description="Most memory to use, such as 4GB. Default: 80% of the machine's or container's."
    )
    threads: int | None = Field(None, ge=1, le=MAX_THREADS, description="Threads to use. Default: all cores.")
    shards: int | None = Field(
        None, ge=1, le=10_000, description="Split the customers into this many parts. Default: as few as fit."
    )
    dask: Text | None = Field(
        None, description="Work on Dask: local, or a scheduler's address, such as tcp://host:8786."
    )

    @field_validator("dask")
    @classmethod
    def _dask_is_an_address(cls, dask: str | None) -> str | None:
        # The value isn't quoted: it might hold a password, which Dask has no use for.
        if dask not in (None, LOCAL) and not re.fullmatch(r"(\w+://)?([\w.-]+|\[[\w:.]+\]):\d{1,5}/?", dask):
            raise ValueError("give local, or a scheduler's host and port, such as tcp://host:8786")
        return dask and dask.rstrip("/")
