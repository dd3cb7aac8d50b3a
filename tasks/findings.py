"""The findings. They don't depend on the threshold, so they are stored apart from the measures."""

from seqmine.findings import Findings, find_all, load_findings, save_findings
from seqmine.sequences.model import Sequences
from seqmine.settings.findings import FindingSettings
from seqmine.tasks.stage import Output, Work, stored


@stored("findings", reads=FindingSettings, load=load_findings)
def search_findings(work: Work[FindingSettings], sequences: Output[Sequences]) -> Findings:
    findings = find_all(sequences.value, work.settings, work.workers)
    save_findings(findings, work.folder)
    work.summary.update({f"proven_{kind}": search.proven for kind, search in findings.searches.items()})
    return findings
