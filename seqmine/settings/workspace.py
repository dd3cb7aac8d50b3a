"""Where runs are kept."""

import re

from pydantic import Field, field_validator

from seqmine.settings.base import Options
from seqmine.settings.compute import Compute
from seqmine.settings.values import Text


class Workspace(Options):
    workspace: Text = Field(".", description="Folder that holds data/store and reports.")
    name: Text = Field("patterns", description="Name of the report: runs go to reports/NAME.")

    @field_validator("name")
    @classmethod
    def _name_is_one_folder(cls, name: str) -> str:
        if not re.fullmatch(r"\w([\w. -]{0,58}\w)?", name):
            raise ValueError(
                f"{name!r} cannot name a folder. Use up to 60 letters and digits, "
                "with spaces, dots, dashes or underscores between them"
            )
        return name


class Repeating(Workspace, Compute):
    run: Text = Field("latest", description="The run to repeat: its id, its folder, or latest.")
    from_stage: Text | None = Field(
        None,
        description="The first stage to compute again. Default: sequences, or simulate for a learning run.",
    )
