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
    reading: options.ReadingFlags = None,
    mining: options.MiningFlags = None,
    gaps: options.GapFlags = None,
    analysis: options.AnalysisFlags = None,
    finding: options.FindingFlags = None,
    prediction: options.PredictionFlags = None,
    workspace: options.WorkspaceFlags = None,
    sharing: options.SharingFlags = None,
    compute: options.ComputeFlags = None,
    config: options.Config = None,
) -> None:
    from seqmine.flows import schedule

    groups = reading, mining, gaps, analysis, finding, prediction, workspace, sharing, compute
    settings = options.settings_from(config, *groups, inputs=inputs)
    schedule.serve(settings, schedule.Schedule(cron, settings.timezone), port)
