"""The flags that commands share. Each group is a settings model, so an option is defined once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter, validators

from seqmine import settings
from seqmine.settings.drivers import Scoring
from seqmine.settings.file import DEFAULT_FILE


def flags(title: str, *, leading: bool = False) -> Parameter:
    """Shows a settings model's fields as flags under one heading. A command's own question leads its help."""
    group = Group.create_ordered(title, sort_key=int(not leading))
    return Parameter(name="*", group=group, consume_multiple=True, json_list=False)


ReadingFlags = Annotated[settings.Reading | None, flags("Reading")]
MiningFlags = Annotated[settings.Mining | None, flags("Patterns")]
GapFlags = Annotated[settings.Gaps | None, flags("Time constraints")]
AnalysisFlags = Annotated[settings.Analysis | None, flags("Analysis")]
FindingFlags = Annotated[settings.Finding | None, flags("Findings")]
OutcomeFlags = Annotated[Scoring | None, flags("Outcome")]
PredictionFlags = Annotated[settings.Prediction | None, flags("Prediction")]
WorkspaceFlags = Annotated[settings.Workspace | None, flags("Workspace")]
SharingFlags = Annotated[settings.Sharing | None, flags("Sharing")]
ComputeFlags = Annotated[settings.Compute | None, flags("Compute")]
Inputs = Annotated[str, Parameter(help="Files, folders or globs. Default: inputs in seqmine.toml.")]
InputsOrRun = Annotated[str, Parameter(help="Files, folders or globs. Default: the latest run's data.")]
Run = Annotated[str | None, Parameter(help="Use the data of this published run.")]
Config = Annotated[Path | None, Parameter(help="Settings file. Default: seqmine.toml, if there is one.")]
Json = Annotated[bool, Parameter(name="--json", negative=(), help="Print the summary as one JSON object.")]


@Parameter(name="*")
@dataclass(frozen=True)
class RunFlags:
    """All that the mining flow takes."""

    reading: ReadingFlags = None
    mining: MiningFlags = None
    gaps: GapFlags = None
    analysis: AnalysisFlags = None
    finding: FindingFlags = None
    outcome: OutcomeFlags = None
    prediction: PredictionFlags = None
    workspace: WorkspaceFlags = None
    sharing: SharingFlags = None
    compute: ComputeFlags = None

    @property
    def groups(self) -> list[settings.Options | None]:
        return list(vars(self).values())


NO_FLAGS = RunFlags()


def show_rows(default: str, least: int = 0) -> Parameter:
    return Parameter(help=f"Rows to print. Default: {default}.", validator=validators.Number(gte=least))


def given_flags(*groups: settings.Options | None) -> dict[str, Any]:
    return {name: value for group in groups if group for name, value in group.given().items()}


def settings_file(config: Path | None) -> Path | None:
    """The file that --config names, or else seqmine.toml if there is one."""
    return config or (DEFAULT_FILE if DEFAULT_FILE.exists() else None)


def settings_from(
    config: Path | None, *groups: settings.Options | None, inputs: tuple[str, ...] = ()
) -> settings.Settings:
    """The flags given, over the settings file."""
    given = given_flags(*groups)
    if inputs:
        given["inputs"] = list(inputs)
    return settings.load_settings(given, settings_file(config))
