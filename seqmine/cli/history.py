"""`seqmine runs`, `diff` and `clean`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, validators

from seqmine.cli import options
from seqmine.cli.output import note, print_json, print_table, say
from seqmine.settings import Workspace
from seqmine.settings.values import format_size
from seqmine.text.words import percent, plural

if TYPE_CHECKING:
    import pyarrow as pa

    from seqmine.sequences.model import Items

RunName = Annotated[str | None, Parameter(help="A run's id, the start of one, its folder, or latest.")]
_TIMES = ("before", "after")
_POSITIVE = validators.Number(gte=1)
_LISTED = {"run_id", "name", "kind", "status", "started", "seconds", "error", "rerun_of", "slots", "alerts"}


def runs(
    *,
    workspace: options.WorkspaceFlags = None,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Failed and skipped runs are listed too, with their cause."""
    from seqmine.store import api

    place = _place(workspace, config)
    records = api.runs(**place)
    if json:
        print_json({"runs": [run.summary | run.model_dump(mode="json", include=_LISTED) for run in records]})
    elif not records:
        say(f"There are no runs in {Path(place['workspace']).absolute()}.")
    else:
        rows = [
            (
                run.run_id,
                run.name,
                run.status,
                "" if run.seconds is None else f"{run.seconds:.1f}",
                (f"Rerun of {run.rerun_of}. " if run.rerun_of else "") + run.outcome.partition("\n")[0],
            )
            for run in records
        ]
        print_table(["run (UTC)", "name", "status", "seconds", "result"], rows, text_columns=5)


def diff(
    before: RunName = None,
    after: RunName = "latest",
    /,
    *,
    limit: Annotated[int, Parameter(help="Most changes to show.", validator=_POSITIVE)] = 20,
    workspace: options.WorkspaceFlags = None,
    compute: options.ComputeFlags = None,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Without runs, compares the latest with the last sound one before it.

    ```
    seqmine run sales.csv --until 2024-06-30
    seqmine run sales.csv --since 2024-07-01
    seqmine diff
    ```
    """
    from seqmine.analysis.changes.comparison import Changes
    from seqmine.comparing import diff_any
    from seqmine.store.erasing.pipeline import keeping_erase_away

    settings = options.settings_from(config, workspace, compute)
    with keeping_erase_away(settings.workspace):
        compared = diff_any(before, str(after), settings)
    old, new, changes = compared.before, compared.after, compared.changes
    shown = changes.table.slice(0, limit)
    if json:
        print_json(
            {"before": old.run_id, "after": new.run_id, **changes.summary(), "changes": shown.to_pylist()}
        )
        return
    for alert in changes.alerts:
        say(f"Warning: {alert}")
    say(f"From {old.run_id} to {new.run_id}: {changes.headline}")
    if not isinstance(changes, Changes):
        if rows := [[cell or "" for cell in row.values()] for row in shown.to_pylist()]:
            print_table(["state", *_TIMES], rows, text_columns=3)
        return
    _print_changes(shown, changes.items)
    if len(changes.unproven):
        say("\nToo few customers to be sure:")
        _print_changes(changes.unproven.slice(0, limit), changes.items)
    if max(len(changes.table), len(changes.unproven)) > limit:
        note(f"These are the surest {limit:,}. Raise --limit for more.")
    for text in changes.notes:
        note(text)


def clean(
    *,
    keep: Annotated[
        int | None, Parameter(help="Keep each report's last N runs.", validator=_POSITIVE)
    ] = None,
    older_than: Annotated[
        str | None, Parameter(help="Remove only runs older than this, such as 90d.")
    ] = None,
    dry_run: Annotated[bool, Parameter(negative=(), help="Say what would go, and remove nothing.")] = False,
    workspace: options.WorkspaceFlags = None,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Without --keep or --older-than, removes only what no run needs. The latest run always stays.

    ```
    seqmine clean --keep 30
    ```
    """
    from seqmine.store import api

    cleaned = api.clean(keep=keep, older_than=older_than, dry_run=dry_run, **_place(workspace, config))
    if json:
        print_json({"dry_run": dry_run, **vars(cleaned)})
        return
    verb = "Would remove" if dry_run else "Removed"
    for run_id in cleaned.runs:
        say(f"{verb} run {run_id}")
    for path in cleaned.left:
        note(f"{path} stays: seqmine did not write it, or it was edited.")
    outputs = plural(cleaned.outputs, "stored output")
    say(f"{verb} {plural(len(cleaned.runs), 'run')} and {outputs}: {format_size(cleaned.size)}.")
    if keep is None and older_than is None:
        note("To remove runs, give --keep N or --older-than 90d.")


def _print_changes(table: "pa.Table", items: "Items") -> None:
    from seqmine.text.tables import pattern_text

    rows = [
        (row["change"], name, *(f"{row[f'count_{at}']:,} ({percent(row[f'support_{at}'])})" for at in _TIMES))
        for name, row in zip(
            pattern_text(table["pattern"], items).to_pylist(), table.to_pylist(), strict=True
        )
    ]
    if rows:
        print_table(["change", "pattern", *_TIMES], rows, text_columns=2)


def _place(workspace: Workspace | None, config: Path | None) -> dict[str, Any]:
    """All reports are meant, unless --name is given."""
    return options.given_flags(workspace) | {"workspace": options.settings_from(config, workspace).workspace}
