"""The journeys that habit and the calendar don't explain. docs/findings.md gives the method."""

from seqmine.analysis.findings.result import Findings, load_findings, save_findings
from seqmine.analysis.findings.search import find_journeys

__all__ = ["Findings", "find_journeys", "load_findings", "save_findings"]
