"""`seqmine erase`."""

from typing import Annotated

from cyclopts import Parameter

from seqmine.cli import options
from seqmine.cli.output import note, print_json, say
from seqmine.errors import first_few
from seqmine.text.words import plural

_MOST_EXPORTS = 5


def erase(
    *ids: Annotated[str, Parameter(help="The customers' ids, as the exports write them.")],
    dry_run: Annotated[bool, Parameter(negative=(), help="Say what would go, and erase nothing.")] = False,
    workspace: options.WorkspaceFlags = None,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Later runs leave them out too. Reports stay, and so do your exports. This cannot be undone.

    ```
    seqmine erase ann@example.com --dry-run
    ```
    """
    from seqmine.store.erasing.api import erase_customers

    erasure = erase_customers(ids, options.settings_from(config, workspace), dry_run=dry_run)
    if json:
        print_json(vars(erasure))
        return
    for customer, rows in erasure.rows.items():
        say(f"{'Would erase' if dry_run else 'Erased'} {customer}: {plural(rows, 'stored row')}.")
    for customer in erasure.erased_before:
        say(f"{customer} was erased before.")
    for customer in erasure.not_found:
        say(f"{customer} has no stored rows. Check the spelling.")
    for customer, others in erasure.similar.items():
        note(f"Not erased, since seqmine counts them apart from {customer}: {', '.join(others)}.")
    if not dry_run:
        say("Later runs leave out any rows with these ids.")
    if exports := erasure.exports:
        note(f"seqmine doesn't change your exports. The rows came from {first_few(exports, _MOST_EXPORTS)}.")
    for path in erasure.left:
        note(f"{path} may still name them. Check it, and remove it if so.")
