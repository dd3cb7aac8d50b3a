"""The findings. They don't depend on the threshold, so they are stored apart from the measures."""

from typing import Any

from seqmine.findings import Findings, find_journeys, load_findings, save_findings
from seqmine.sequences.model import Sequences
from seqmine.settings import Gaps, Mining
from seqmine.settings.findings import Finding
from seqmine.tasks.stage import Output, Work, stored

_FINDING_OPTIONS = {*Finding.model_fields, *Gaps.model_fields, *Mining.model_fields} - {
    "patterns",
    *Mining.alternatives,
}


@stored("findings", reads=_FINDING_OPTIONS, load=load_findings)
def search_findings(work: Work[Any], sequences: Output[Sequences]) -> Findings:
    findings = find_journeys(sequences.value, work.settings)
    save_findings(findings, work.folder)
    work.summary["proven_journeys"] = findings.proven
    return findings
