"""`seqmine learn`."""

from typing import Annotated, Any

from cyclopts import Group, Parameter

from seqmine.cli import options
from seqmine.cli.output import note, print_json, print_table, say
from seqmine.cli.progress import short_path, show_progress
from seqmine.errors import InputError
from seqmine.settings import learning

_ENVIRONMENT = learning.Learning.model_fields["environment"].description
_HEADINGS = ("Training", "Evaluation", "Environment", "Retail")
_leading = ""
"""The heading of the options that the help begins with."""


def lead_help_with(environment: str) -> None:
    global _leading
    _leading = "Retail" if environment == "retail" else "" if environment.startswith("-") else "Environment"


def _flags_of(title: str) -> Parameter:
    group = Group(title, sort_key=lambda _: (0, [_leading, *_HEADINGS].index(title)))
    return Parameter(name="*", group=group, consume_multiple=True, json_list=False)


def learn(
    environment: Annotated[str | None, Parameter(help=_ENVIRONMENT)] = None,
    *,
    training: Annotated[learning.Training | None, _flags_of("Training")] = None,
    judging: Annotated[learning.Judging | None, _flags_of("Evaluation")] = None,
    simulation: Annotated[learning.Simulation | None, _flags_of("Environment")] = None,
    retail: Annotated[learning.RetailSource | None, _flags_of("Retail")] = None,
    publishing: Annotated[learning.Publishing | None, options.flags("Report")] = None,
    compute: options.ComputeFlags = None,
    play: Annotated[bool, Parameter(negative=(), help="nim: play the trained policy afterwards.")] = False,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    from seqmine.flows.session import run_flow
    from seqmine.learning.registry import check_options, kind_of, ready_to_run

    groups = training, judging, simulation, retail, publishing, compute
    given = options.given_flags(*groups)
    config = options.settings_file(config)
    settings = ready_to_run(learning.load_learning(given | {"environment": environment}, config))
    check_options(kind_of(settings.environment), given)
    if play and (json or settings.environment != "nim"):
        raise InputError("--play is for nim, and doesn't go with --json.")
    with show_progress():
        published = run_flow("seqmine.flows.learning:learning_flow", settings.given(), settings.workspace)

    from seqmine.learning.result import read_summary

    summary = read_summary(published.folder)
    for text in summary["notes"]:
        note(text)
    if json:
        about = {
            "run_id": published.run_id,
            "stages": published.manifest["stages"],
            "report": published.folder,
        }
        print_json(summary | about)
        return
    _summarise(summary)
    say(f"\nReport: {short_path(published.folder / 'index.html')}")
    say(f"Policy: {short_path(published.folder / 'policy.parquet')}")
    if play:
        from seqmine.cli.nim import play_nim
        from seqmine.learning.policy import load_policy

        play_nim(load_policy(published.folder / "policy.parquet"), settings.row_sizes)


def _summarise(summary: dict[str, Any]) -> None:
    from seqmine.learning.report import offers
    from seqmine.learning.report.text import comparison_table, headlines

    say("\n".join(["", *headlines(summary), ""]))
    print_table(*comparison_table(summary))
    if retail := summary.get("retail"):
        say("\n".join(["", *offers.offer_headlines(retail)]))
        for headers, rows in (offers.recommended_table(retail), offers.rejected_table(retail)):
            if rows:
                say()
                print_table(headers, rows, text_columns=3)
