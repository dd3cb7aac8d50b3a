"""Where runs are kept."""

from pydantic import Field

from seqmine.settings.base import Options
from seqmine.settings.values import Text


class Workspace(Options):
    workspace: Text = Field(".", description="Folder that holds data/store and reports.")
    name: Text = Field("patterns", description="Name of the report: runs go to reports/NAME.")
