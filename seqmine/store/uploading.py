"""A published report, copied to an fsspec URL. An object store has no rename and no link, so order stands in."""

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from seqmine.errors import InputError, SeqmineError
from seqmine.execution.scratch import Scratch
from seqmine.ingest.sources.remote import file_system
from seqmine.store.manifest import MANIFEST
from seqmine.store.published import LATEST, PublishedRun

_REDIRECT = """<!doctype html>
<meta http-equiv="refresh" content="0; url={run_id}/index.html">
<title>Latest report</title>
<a href="{run_id}/index.html">{run_id}</a>
"""


def upload_report(published: PublishedRun, url: str) -> str:
    """Copy the run to URL/NAME/RUN_ID, and give that address.

    The manifest goes last, so a folder that has one is whole. Only then do latest.txt and latest.html name it.
    """
    folder, run_id = published.folder, published.run_id
    place = f"{url.removesuffix('/')}/{folder.parent.name}"
    try:
        with file_system(place, "write to") as (system, path):
            # Other file systems make folders as they go. On S3, this would create a mistyped bucket.
            if isinstance(system, LocalFileSystem):
                system.makedirs(f"{path}/{run_id}", exist_ok=True)
            for name in (*published.manifest["outputs"], MANIFEST):
                system.put_file(str(folder / name), f"{path}/{run_id}/{name}")
            if folder.with_name(LATEST).resolve() == folder.resolve():
                _point_to(run_id, system, path)
    except (InputError, OSError) as error:
        kind = InputError if isinstance(error, InputError) else SeqmineError
        raise kind(f"The report is in {folder}, but was not copied to {url}. {error}") from None
    return f"{place}/{run_id}"


def _point_to(run_id: str, system: AbstractFileSystem, path: str) -> None:
    """Through files, since a file's name gives the object its content type."""
    with Scratch() as scratch:
        for suffix, text in (("html", _REDIRECT.format(run_id=run_id)), ("txt", f"{run_id}\n")):
            pointer = scratch.path / f"{LATEST}.{suffix}"
            pointer.write_text(text, encoding="utf-8")
            system.put_file(str(pointer), f"{path}/{pointer.name}")
