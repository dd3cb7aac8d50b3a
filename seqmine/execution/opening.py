"""Choosing the workers that the settings ask for."""

from pathlib import Path

from seqmine.errors import InputError
from seqmine.execution.workers import Workers
from seqmine.settings import Compute, Workspace
from seqmine.settings.compute import LOCAL


def open_workers(
    settings: Compute,
    shared: Path | None = None,
) -> Workers:
    """Use them in `with`. Dask's get their shards through a private folder under `shared`.

    By default that is the workspace for a cluster, whose machines must all have it, and otherwise the system's
    temporary folder.
    """
    if not settings.dask:
        return Workers.on_threads(settings)
    try:
        from seqmine.execution.dask_workers import DaskWorkers
    except ModuleNotFoundError as error:
        raise InputError(f"--dask needs {error.name}. Install it with: pip install 'seqmine[dask]'") from None

    if shared is None and settings.dask != LOCAL:
        shared = Path(settings.workspace if isinstance(settings, Workspace) else ".").expanduser()
    return DaskWorkers(settings, shared)
