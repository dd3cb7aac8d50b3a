"""Every kind of finding. To add one, list its function here and give `Findings` a field for its table."""

import pyarrow.compute as pc

from seqmine.execution.workers import Workers
from seqmine.findings.followups.search import find_followups
from seqmine.findings.journeys.search import find_journeys
from seqmine.findings.progressions import find_progressions
from seqmine.findings.repeats import find_repeats
from seqmine.findings.result import Findings, SearchSummary
from seqmine.findings.scope import Scope
from seqmine.findings.shifts.search import find_shifts
from seqmine.sequences.model import Sequences
from seqmine.settings.findings import FindingSettings
from seqmine.text.tables import pattern_text
from seqmine.text.words import plural

KINDS = {
    "journeys": find_journeys,
    "repeats": find_repeats,
    "followups": find_followups,
    "progressions": find_progressions,
    "shifts": find_shifts,
}


def find_all(sequences: Sequences, settings: FindingSettings, workers: Workers) -> Findings:
    """The mining threshold plays no part. The same data and options always give the same tables."""
    scope, tables, searches, notes = Scope(sequences, settings, workers), {}, {}, list[str]()
    for kind, find in KINDS.items():
        found = find(scope)
        tables[kind] = found.table.append_column(
            "text", pattern_text(found.table["pattern"], sequences.items)
        )
        notes += found.notes
        if "proven" in found.table.column_names:
            proven = pc.sum(found.table["proven"], min_count=0).as_py()
            searches[kind] = SearchSummary(
                found.tested, proven, found.hidden, "" if found.tested else found.obstacle
            )
            notes.append(searches[kind].in_words(kind))
    if untested := scope.profile.untested:
        notes.append(
            f"{plural(untested, 'history is', 'histories are')} far longer than the rest or too long to test, "
            "as a crawler's would be, and gave no evidence."
        )
    windows = tuple(window.name for window in scope.windows)
    return Findings(**tables, floor=scope.floor, windows=windows, searches=searches, notes=tuple(notes))
