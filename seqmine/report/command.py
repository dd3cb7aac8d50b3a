"""The commands that reproduce a run, as a shared report may show them."""

import shlex
from typing import Any

from seqmine.settings import Settings
from seqmine.settings.base import flag
from seqmine.store.manifest import shareable_settings


def changed_settings(settings: Settings) -> dict[str, Any]:
    """The shareable settings that differ from their defaults."""
    defaults = Settings().model_dump(mode="json")
    return {name: value for name, value in shareable_settings(settings).items() if value != defaults[name]}


def run_command(settings: Settings) -> str:
    """
    >>> run_command(Settings(inputs=["May sales.csv"], min_support="2%", exclude=["bag", "-"]))
    "seqmine run 'May sales.csv' --min-support 2% --exclude bag --exclude=-"
    """
    changed = changed_settings(settings)
    inputs = [f"./{name}" if name.startswith("-") else name for name in changed.pop("inputs", [])]
    parts = ["seqmine", "run", *inputs]
    for name, value in changed.items():
        if isinstance(value, bool):
            parts.append(flag(name if value else f"no_{name}"))
            continue
        for text in map(str, value if isinstance(value, list) else [value]):
            parts += [f"{flag(name)}={text}"] if text.startswith("-") else [flag(name), text]
    return shlex.join(parts)


def rerun_command(run_id: str, settings: Settings) -> str:
    named = ["--name", settings.name] if "name" in changed_settings(settings) else []
    return shlex.join(["seqmine", "rerun", run_id, *named])
