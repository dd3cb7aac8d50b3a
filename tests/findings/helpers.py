from seqmine.execution.workers import Workers
from seqmine.findings import find_all
from seqmine.findings.scope import Scope
from seqmine.ingest import load_sequences
from seqmine.sequences.model import Sequences
from seqmine.settings import Settings
from seqmine.settings.findings import FindingSettings


def _arguments(source, options):
    settings = Settings.parse(options)
    sequences = source if isinstance(source, Sequences) else load_sequences(source, settings)
    return sequences, FindingSettings.select(settings), Workers.on_threads(settings)


def findings_of(source, **options):
    return find_all(*_arguments(source, options))


def scope_of(source, **options):
    return Scope(*_arguments(source, options))
