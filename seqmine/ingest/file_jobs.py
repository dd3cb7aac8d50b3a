"""Parsing many files: small ones side by side on threads, or on Dask, where several workers share a large one."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from seqmine.errors import InputError, SeqmineError
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Part, Workers, numbered
from seqmine.ingest import stages
from seqmine.ingest.clean_rows import CleanTable
from seqmine.ingest.file_shares import join_shares
from seqmine.ingest.formats.table import WHOLE, CannotShareError, Share
from seqmine.ingest.inputs import JoinSource
from seqmine.ingest.joins.loading import Lookups
from seqmine.ingest.sources.files import InputFile
from seqmine.progress import activity
from seqmine.settings import Parsing

_SMALL_BYTES = 1 << 23
"""A larger file keeps several threads busy by itself, and is worth a worker."""
_MOST_FILES = 32
"""In one job. Each job's files are stored as soon as it ends."""

_Outcome = stages.IngestedFile | CleanTable | Exception | None
"""A whole file's folder, a share's table, what went wrong, or None if the job could not be done that way."""


class _Task(NamedTuple):
    place: int
    file: InputFile
    share: Share = WHOLE


@dataclass(frozen=True)
class _Parser:
    settings: Parsing
    joins: Sequence[JoinSource]
    scratch: Path
    is_remote: bool

    def __call__(self, here: Workers, job: Part) -> list[_Outcome]:
        held = here.cache(_held_lookups)
        lookups = held.setdefault(self.scratch, Lookups(self.joins, self.settings.encoding, here.resources))
        # Joined tables are loaded by the first file that needs them, so threads would each load their own.
        resources = replace(here.resources, threads=1) if self.joins else here.resources
        return resources.map(partial(self._parse, here.resources, lookups), job.source)

    def _parse(self, resources: Resources, lookups: Lookups, task: _Task) -> _Outcome:
        """A fault is handed back: the first file's is the one to show, and a worker's log is no place for it."""
        files = [task.file, *(file for source in self.joins for file in source.files)]
        if self.is_remote and not all(file.is_here() for file in files):
            return None
        activity.debug(f"ingest {task.file.name}")
        folder = Path(tempfile.mkdtemp(prefix="rows", dir=self.scratch))
        try:
            if task.share != WHOLE:
                return stages.clean_file(task.file, self.settings, resources, folder, lookups, task.share)[0]
            sequences = stages.ingest_file(task.file, self.settings, resources, folder, lookups)
        except (CannotShareError, SeqmineError, OSError) as error:
            return None if task.share != WHOLE and isinstance(error, CannotShareError | InputError) else error
        return stages.IngestedFile(folder, None if self.is_remote else sequences)


def _held_lookups(resources: Resources) -> dict[Path, Lookups]:
    """By the scratch folder of each attempt, since a joined file may change between attempts."""
    return {}


def ingest_files(
    files: Sequence[InputFile],
    settings: Parsing,
    joins: Sequence[JoinSource],
    workers: Workers,
    scratch: Path,
) -> Iterator[stages.IngestedFile]:
    """`stages.ingest_file` for each file, in order, into new folders under `scratch`, which the workers share."""
    if not files:
        return
    here = Workers(workers.resources)
    if workers.is_remote:
        # Only this process has to have the credentials.
        files = [file.downloaded(scratch) for file in files]
        joins = [each._replace(files=[file.downloaded(scratch) for file in each.files]) for each in joins]
    parser = _Parser(settings, joins, scratch, workers.is_remote)
    jobs = _jobs(files, workers.concurrent_jobs())
    results = zip(jobs, workers.map(parser, numbered(jobs)), strict=True)
    done = (pair for tasks, outcomes in results for pair in zip(tasks, outcomes, strict=True))
    for place, own in groupby(done, key=lambda pair: pair[0].place):
        outcomes, whole = [outcome for _, outcome in own], numbered([[_Task(place, files[place])]])
        outcome = outcomes[0] if len(outcomes) == 1 else _joined(outcomes, scratch)
        if outcome is None and len(outcomes) > 1:
            ((outcome,),) = workers.map(parser, whole)
        if outcome is None:  # The workers don't have the file.
            ((outcome,),) = here.map(replace(parser, is_remote=False), whole)
        if isinstance(outcome, Exception):
            raise outcome
        assert isinstance(outcome, stages.IngestedFile)
        yield outcome


def _jobs(files: Sequence[InputFile], workers: int) -> list[list[_Task]]:
    """No job has much more than a worker's share of the bytes."""
    even = max(sum(file.size for file in files) / workers, 1)
    jobs: list[list[_Task]] = []
    room = 0.0
    for place, file in enumerate(files):
        if file.size > _SMALL_BYTES:
            shares = 1 if file.is_spmf else min(math.ceil(file.size / even - 0.1), file.size // _SMALL_BYTES)
            jobs += [[_Task(place, file, Share(number, max(shares, 1)))] for number in range(max(shares, 1))]
            room = 0
            continue
        if room <= 0 or len(jobs[-1]) == _MOST_FILES:
            jobs.append([])
            room = even
        jobs[-1].append(_Task(place, file))
        room -= file.size
    return jobs


def _joined(outcomes: list[_Outcome], scratch: Path) -> _Outcome:
    tables = [outcome for outcome in outcomes if isinstance(outcome, CleanTable)]
    if len(tables) < len(outcomes):
        return next((outcome for outcome in outcomes if isinstance(outcome, Exception)), None)
    folder = Path(tempfile.mkdtemp(prefix="rows", dir=scratch))
    return stages.IngestedFile(folder) if join_shares(tables, folder) else None
