"""The journeys that habit and the calendar don't explain. docs/findings.md gives the method."""

from seqmine.findings.journeys.search import find_journeys
from seqmine.findings.result import Findings, load_findings, save_findings

__all__ = ["Findings", "find_journeys", "load_findings", "save_findings"]
