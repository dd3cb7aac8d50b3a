"""The commands that reproduce a run, as a shared report may show them. They are run in its workspace."""

import os
import shlex
from pathlib import Path
from typing import Any

from seqmine.settings import Compute, Settings, Sharing
from seqmine.settings.base import flag
from seqmine.store.manifest import shareable_settings

_COPY_NAME = "reproduced"


def changed_settings(settings: Settings) -> dict[str, Any]:
    """The shareable settings that differ from their defaults."""
    defaults = Settings().model_dump(mode="json")
    return {name: value for name, value in shareable_settings(settings).items() if value != defaults[name]}


def rerun_command(run_id: str) -> str:
    return shlex.join(["seqmine", "rerun", run_id, "--workspace", "."])


def run_command(settings: Settings) -> str | None:
    """Reads no settings file, sends nothing anywhere, and leaves the report's `latest` as it is.

    There is none where it would need what a report may not show, or a folder, whose files may change.
    """
    workspace, changed = Path(settings.workspace).expanduser(), changed_settings(settings)
    shown = shareable_settings(settings)
    real = settings.model_dump(mode="json")
    for name in real.keys() - {"workspace", *Sharing.model_fields, *Compute.model_fields}:
        if real[name] and not _is_usable(name, real[name], shown.get(name), workspace):
            return None
    inputs = [f"./{name}" if name.startswith("-") else name for name in changed.pop("inputs", [])]
    parts = ["seqmine", "run", *inputs]
    for name, value in changed.items():
        if name in ("name", *Sharing.model_fields, *Compute.model_fields):
            continue
        if isinstance(value, bool):
            parts.append(flag(name if value else f"no_{name}"))
            continue
        for text in map(str, value if isinstance(value, list) else [value]):
            parts += [f"{flag(name)}={text}"] if text.startswith("-") else [flag(name), text]
    return shlex.join([*parts, "--name", _COPY_NAME, "--config", os.devnull]) if inputs else None


def _is_usable(name: str, real: Any, shown: Any, workspace: Path) -> bool:
    """Whether the setting as it is shown means the same, from the workspace."""
    if name not in ("inputs", "items", "join"):
        return bool(real == shown)
    pairs = zip(*([real], [shown]) if isinstance(real, str) else (real, shown), strict=True)
    return all(
        (workspace / path).is_file() and (workspace / path).resolve() == Path(typed).expanduser().resolve()
        for typed, path in pairs
    )
