"""From what the user names to an environment. Each kind's libraries load only when it is wanted."""

import re
from collections.abc import Container
from os import PathLike
from pathlib import Path
from typing import Any

from seqmine.errors import InputError
from seqmine.execution.workers import Workers
from seqmine.learning.environments.environment import Environment
from seqmine.learning.environments.nim import nim
from seqmine.learning.environments.stimulus import stimulus
from seqmine.settings import Workspace
from seqmine.settings.base import flag
from seqmine.settings.learning import EnvironmentSettings, Learning, RetailSource
from seqmine.store.layout import Store
from seqmine.store.outside_reports import check_customer_list
from seqmine.store.published import LATEST, PublishedRun, open_run

BUILT_IN = ("stimulus", "nim", "retail")
_OWN_OPTIONS = {
    "stimulus": ["observe"],
    "nim": ["rows"],
    "retail": list(RetailSource.model_fields),
    "gymnasium": ["gymnasium_options"],
}


def kind_of(name: str | None) -> str:
    """One of `BUILT_IN`, `table` or `gymnasium`."""
    if not name:
        raise InputError(
            f"Name an environment: {', '.join(BUILT_IN)}, a Gymnasium id such as Taxi-v4, or a file of transitions."
        )
    if name in BUILT_IN:
        return name
    path = Path(name).expanduser()
    if path.is_file():
        return "table"
    if path.suffix[1:].isalpha() and ":" not in name:
        raise InputError(f"There is no file {name}.")
    return "gymnasium"


def foreign_options(kind: str) -> dict[str, str]:
    """The options that this kind of environment doesn't read, and whose they are."""
    return {name: owner for owner, names in _OWN_OPTIONS.items() if owner != kind for name in names}


def check_options(kind: str, given: Container[str]) -> None:
    """Refuse an option that the environment would ignore."""
    for name, owner in foreign_options(kind).items():
        if name in given:
            raise InputError(f"{flag(name)} is an option of {owner} environments only.")


def ready_to_run(settings: Learning) -> Learning:
    """With its files checked, and its report named after the environment unless it has a name."""
    kind, name = kind_of(settings.environment), settings.environment or ""
    for option, path in (("--initial-q", settings.initial_q_file), ("--resume", settings.resume)):
        if path is not None and not Path(path).expanduser().is_file():
            raise InputError(f"{option}: there is no file {path}.")
    if settings.audience:
        check_customer_list(settings.audience, settings.workspace)
    words = re.findall("[A-Za-z0-9]+", (Path(name).stem if kind == "table" else name)[:50])
    return Learning.parse({"name": "-".join(["learn", *words])} | settings.given())


def mining_run(settings: Learning) -> PublishedRun | None:
    """The run that `retail` fits: the one named, or else the workspace's latest, if it has one."""
    latest = Store.open(settings.workspace).reports / Workspace().name / LATEST
    return open_run(settings.run or LATEST, settings.workspace) if settings.run or latest.exists() else None


def environment_of(
    source: Any, settings: EnvironmentSettings, workers: Workers, run: PublishedRun | None = None
) -> Environment:
    """`source` is a name, a path, a table in memory, a Gymnasium environment or a result of `seqmine.mine`.

    `retail` is fitted from the mining `run`, or without one from a generated shop.
    """
    if isinstance(source, Environment):
        return source
    if isinstance(source, str | PathLike):
        return _named(str(source), settings, workers, run)
    if hasattr(source, "observation_space"):
        from seqmine.learning.environments.gym import from_gym

        return from_gym(source)
    if hasattr(source, "mined"):
        return _retail(source, settings, workers)
    from seqmine.learning.environments.tables import from_table

    return from_table(source)


def _named(
    name: str, settings: EnvironmentSettings, workers: Workers, run: PublishedRun | None
) -> Environment:
    match kind_of(name):
        case "stimulus":
            return stimulus(settings.observe)
        case "nim":
            return nim(settings.row_sizes)
        case "retail":
            return _retail(run, settings, workers)
        case "table":
            from seqmine.learning.environments.tables import from_table

            return from_table(name)
        case _:
            from seqmine.learning.environments.gym import from_gym, make_gym

            return from_gym(make_gym(name, settings.gymnasium_options, BUILT_IN))


def _retail(mined: Any, settings: EnvironmentSettings, workers: Workers) -> Environment:
    from seqmine.learning.retail.model import retail
    from seqmine.learning.retail.sources import retail_data

    return retail(retail_data(mined), settings, workers)


def list_audience(environment: Environment, mined: Any, settings: Learning) -> int:
    """Write `settings.audience`, and give its number of rows. `mined` is what the environment was fitted from."""
    from seqmine.learning.retail.audience import write_audience
    from seqmine.learning.retail.sources import retail_data

    path, workers = str(settings.audience), Workers.on_threads(settings)
    return write_audience(retail_data(mined), environment.details, settings.control, path, workers)
