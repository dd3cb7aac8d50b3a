"""A run's settings as a shared report may show them, and the command that they amount to."""

import os
import shlex
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from seqmine.settings import Settings
from seqmine.settings.base import flag


def shareable_settings(settings: Settings) -> dict[str, Any]:
    """Every setting, without the machine's folders, passwords in addresses, or customers' ids."""
    values = settings.model_dump(mode="json")
    workspace = Path(settings.workspace)
    return values | {
        "workspace": ".",
        "inputs": [shareable_path(name, workspace) for name in settings.inputs],
        "items": settings.items and shareable_path(settings.items, workspace),
        "for_customers": [],
    }


def shareable_path(name: str, workspace: Path) -> str:
    """A path from the workspace for a file inside it, and otherwise just the file's name.

    >>> shareable_path("/srv/shop/in/a.csv", Path("/srv/shop")), shareable_path("/home/a.csv", Path("/srv"))
    ('in/a.csv', 'a.csv')
    >>> shareable_path("https://user:secret@example.com/a.csv?token=1", Path())
    'https://example.com/a.csv'
    """
    if "://" in name:
        address = urlsplit(name)
        if address.scheme != "file":
            return f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path}"
        name = address.path
    path, home = Path(os.path.abspath(os.path.expanduser(name))), os.path.abspath(workspace)
    return path.relative_to(home).as_posix() if path.is_relative_to(home) else path.name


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
    parts = ["seqmine", "run", *changed.pop("inputs", [])]
    for name, value in changed.items():
        if isinstance(value, bool):
            parts.append(flag(name if value else f"no_{name}"))
            continue
        for text in map(str, value if isinstance(value, list) else [value]):
            parts += [f"{flag(name)}={text}"] if text.startswith("-") else [flag(name), text]
    return shlex.join(parts)
