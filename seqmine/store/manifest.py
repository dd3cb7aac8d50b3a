"""manifest.json: what a run read, how, and what it wrote. It is shared, so it gives nothing private away."""

from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import urlsplit

from seqmine.settings import Workspace
from seqmine.settings.values import is_join_path
from seqmine.store.files import FORMAT
from seqmine.store.keys import versions
from seqmine.store.private_options import unpublished_options
from seqmine.store.run import Run

MANIFEST = "manifest.json"


def describe_run(run: Run[Any], facts: Mapping[str, Any]) -> dict[str, Any]:
    """The manifest, but for `outputs`, which publishing adds."""
    record = run.record.model_dump(mode="json", include={"run_id", "name", "kind", "started", "rerun_of"})
    return {
        "format": FORMAT,
        **record,
        "seconds": run.seconds,
        **facts,
        "settings": shareable_settings(run.settings),
        "versions": versions(),
        "stages": run.stages,
    }


def shareable_settings(settings: Workspace) -> dict[str, Any]:
    """Every option, without the machine's folders, logins, or the customers that the user named."""
    workspace = Path(settings.workspace).expanduser()
    values = settings.model_dump(mode="json", exclude=unpublished_options(settings)) | {"workspace": "."}
    if values.get("inputs"):
        values["inputs"] = [public_path(path, workspace) for path in values["inputs"]]
    if values.get("items"):
        values["items"] = public_path(values["items"], workspace)
    if values.get("join"):
        values["join"] = [
            public_path(name, workspace) if is_join_path(name) else name for name in values["join"]
        ]
    if urlsplit(values.get("publish") or "").scheme == "file":
        values["publish"] = None
    if values.get("write_to"):
        values["write_to"] = public_path(values["write_to"], workspace)
    return values


def public_path(path: str, workspace: Path) -> str:
    """A path from the workspace, or else only its last part; a URL without its login and query.

    >>> [public_path(path, Path("/shop")) for path in ("/shop/in/a.csv", "/home/kim/b.csv")]
    ['in/a.csv', 'b.csv']
    >>> public_path("s3://key:secret@exports/c.csv?token=1", Path("/shop"))
    's3://exports/c.csv'
    """
    if "://" in path:
        url = urlsplit(path)
        if url.scheme != "file":
            return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
        path = url.path
    whole, workspace = Path(path).expanduser().resolve(), workspace.resolve()
    is_inside = whole.is_relative_to(workspace) and workspace != Path(workspace.anchor)
    return whole.relative_to(workspace).as_posix() if is_inside else PurePath(path).name
