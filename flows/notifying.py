"""Messages about runs, through Apprise. They hold only what a report may: no customer's id or row."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from seqmine.settings import Settings
from seqmine.store.published import PublishedRun

URLS = "SEQMINE_NOTIFY"

log = logging.getLogger("seqmine")


@contextmanager
def notifying_of_failure(settings: Settings) -> Iterator[None]:
    """The error's text may quote rows, so the message only says where to read it."""
    try:
        yield
    except Exception as error:
        notify_of_failure(
            settings,
            f"Run {getattr(error, 'run_id', 'of ' + settings.name)} failed with {type(error).__name__}.",
        )
        raise


def notify_of_failure(settings: Settings, what: str) -> None:
    if "failure" in settings.notify_on:
        _send(
            f"seqmine {settings.name}: a run failed",
            [what, "`seqmine runs` in the workspace gives the cause."],
        )


def notify_of_result(settings: Settings, published: PublishedRun) -> None:
    manifest, changes = published.manifest, published.manifest["changes"] or {}
    alerts = manifest["alerts"] if "alert" in settings.notify_on else []
    has_changed = "change" in settings.notify_on and any(
        changes.get(kind) for kind in ("new", "gone", "rising", "falling")
    )
    if alerts or has_changed:
        lines = [
            *alerts,
            *([changes["headline"]] if has_changed else []),
            f"Run {published.run_id}: {manifest['result']}",
        ]
        _send(f"seqmine {settings.name}: {'check the data' if alerts else 'patterns changed'}", lines)


def _send(title: str, lines: list[str]) -> None:
    """A message that can't be sent doesn't fail the run."""
    if not (urls := os.environ.get(URLS)):
        return
    import apprise

    # Its log quotes the URLs, which are secrets.
    logging.getLogger("apprise").disabled = True
    services = apprise.Apprise()
    is_valid = services.add(urls)
    if not (services.notify("\n".join(lines), title, body_format=apprise.NotifyFormat.TEXT) and is_valid):
        log.warning(f"A message could not be sent. Check the URLs in {URLS}.")
