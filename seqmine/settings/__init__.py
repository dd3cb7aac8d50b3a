"""One model behind the flags, seqmine.toml, Python keywords and flow parameters."""

from seqmine.settings.analysis import Analysis
from seqmine.settings.base import Options
from seqmine.settings.compute import Compute
from seqmine.settings.file import Settings, inherit_settings, load_settings
from seqmine.settings.findings import Finding
from seqmine.settings.mining import Gaps, Mining
from seqmine.settings.parsing import Parsing
from seqmine.settings.prediction import Prediction
from seqmine.settings.reading import Reading
from seqmine.settings.sharing import Sharing
from seqmine.settings.workspace import Workspace

__all__ = [
    "Analysis",
    "Compute",
    "Finding",
    "Gaps",
    "Mining",
    "Options",
    "Parsing",
    "Prediction",
    "Reading",
    "Settings",
    "Sharing",
    "Workspace",
    "inherit_settings",
    "load_settings",
]
