"""`seqmine serve`."""

from typing import Annotated

from cyclopts import Parameter, validators

from seqmine.cli import options

Cron = Annotated[
    str, Parameter(help="When to run, in the zone of --timezone: minute hour day month weekday.")
]
Port = Annotated[
    int,
    Parameter(
        help="Port of the workspace's Prefect server and its UI. 0 takes any free one.",
        validator=validators.Number(gte=0, lte=65535),
    ),
]


def serve(
    *inputs: options.Inputs,
    cron: Cron = "0 2 * * *",
    port: Port = 0,
    flags: options.RunFlags = options.NO_FLAGS,
    config: options.Config = None,
) -> None:
    """Runs until it is stopped. Each run reads only new files, and says what changed since the last.

    ```
    seqmine serve exports/ --cron "0 2 * * *" --timezone Europe/Berlin
    ```
    """
    from seqmine.flows.schedule import serve_mining

    serve_mining(options.settings_from(config, *flags.groups, inputs=inputs), cron, port)
