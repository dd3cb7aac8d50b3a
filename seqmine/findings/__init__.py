"""What stands out from chance in the data. docs/findings.md gives the methods."""

from seqmine.findings.kinds import find_all
from seqmine.findings.result import Findings, load_findings, save_findings

__all__ = ["Findings", "find_all", "load_findings", "save_findings"]
