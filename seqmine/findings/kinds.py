"""Every kind of finding. To add one, list its function here and give `Findings` a field for its table."""

from seqmine.execution.workers import Workers
from seqmine.findings.journeys.search import find_journeys
from seqmine.findings.repeats import find_repeats
from seqmine.findings.result import Findings
from seqmine.findings.scope import Scope
from seqmine.sequences.model import Sequences
from seqmine.settings.findings import FindingSettings

KINDS = {"journeys": find_journeys, "repeats": find_repeats}


def find_all(sequences: Sequences, settings: FindingSettings, workers: Workers) -> Findings:
    """The mining threshold plays no part. The same data and options always give the same tables."""
    scope = Scope(sequences, settings, workers)
    found = {kind: find(scope) for kind, find in KINDS.items()}
    return Findings(
        **{kind: result.table for kind, result in found.items()},
        floor=scope.floor,
        windows=tuple(window.name for window in scope.windows),
        tested=found["journeys"].tested,
        notes=tuple(note for result in found.values() for note in result.notes),
    )
