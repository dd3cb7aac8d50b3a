"""What every kind of finding starts from: the data, the options in its own codes and ticks, and its profile."""

import math
from fractions import Fraction

import numpy as np

from seqmine.execution.workers import Workers
from seqmine.findings.batches import BatchedCustomers
from seqmine.findings.profile import profile_data
from seqmine.findings.windows import choose_windows, same_visit_gap
from seqmine.sequences.filters import Filters
from seqmine.sequences.model import Sequences
from seqmine.settings.findings import FindingSettings
from seqmine.settings.values import parse_share

_FLOOR_SHARE, _FLOOR_CUSTOMERS = Fraction(1, 200), 20


class Scope:
    def __init__(self, sequences: Sequences, settings: FindingSettings, workers: Workers) -> None:
        self.sequences, self.settings, self.workers = sequences, settings, workers
        self.batches = BatchedCustomers(sequences, workers)
        self.profile = profile_data(self.batches)
        self.filters = Filters.of(sequences.items, settings)
        self.gaps = sequences.clock.gaps(settings)
        self.false_discovery_rate = float(parse_share(settings.false_discovery_rate))
        self.floor = settings.findings_floor or max(
            _FLOOR_CUSTOMERS, math.ceil(_FLOOR_SHARE * sequences.customers)
        )
        """The fewest customers in a finding."""
        buyers = self.profile.buyers
        frequent = np.flatnonzero(self.filters.mined & (buyers >= self.floor))
        self.frequent = frequent[np.argsort(-buyers[frequent], kind="stable")].astype(np.int32)
        """The codes of the items that are tested, the most bought first."""
        self.windows = choose_windows(sequences, settings, self.profile)
        self.same_visit_gap = same_visit_gap(sequences.clock, settings, self.profile, self.windows)
        self.evidence_gaps = self.gaps._replace(min_gap=self.same_visit_gap or self.gaps.min_gap)
        """The limits within which one basket's following another is evidence of an order."""
