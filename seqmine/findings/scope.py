"""What every kind of finding starts from: the data, the options in its own codes and ticks, and its profile."""

import math
from fractions import Fraction

import numpy as np

from seqmine.execution.workers import Workers
from seqmine.findings.batches import BatchedCustomers
from seqmine.findings.catalogue_levels import CatalogueRelatives
from seqmine.findings.profile import profile_data
from seqmine.findings.time_slots import choose_slots, count_sales
from seqmine.findings.windows import choose_windows, same_visit_gap
from seqmine.kernels.arrays import Bools, Floats, Int64s
from seqmine.sequences.filters import Filters
from seqmine.sequences.model import Sequences
from seqmine.settings.findings import FindingSettings
from seqmine.settings.values import parse_share

CANDIDATES_SHOWN = 20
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
        self.rows = np.full(len(sequences.items), len(frequent), np.int32)
        """(item codes) Each one's place in `frequent`. The others share the row after the last."""
        self.rows[self.frequent] = np.arange(len(frequent))
        self.relatives = CatalogueRelatives(sequences.items.ancestors)
        self.slots = choose_slots(sequences, self.profile)
        self.sales = count_sales(self.batches, self.slots, self.rows, len(frequent) + 1)
        """(rows + 1, slots)"""
        self.windows = choose_windows(sequences, settings, self.profile)
        self.same_visit_gap = same_visit_gap(sequences.clock, settings, self.profile, self.windows)
        self.evidence_gaps = self.gaps._replace(min_gap=self.same_visit_gap or self.gaps.min_gap)
        """The limits within which one basket's following another is evidence of an order."""

    def select(self, q_values: Floats, passes: Bools) -> Int64s:
        """The proven ones, and then the strongest candidates that pass the filters. Those with q = 1 are noise."""
        proven, strongest = q_values <= self.false_discovery_rate, np.argsort(q_values, kind="stable")
        candidates = strongest[(~proven & passes & (q_values < 1))[strongest]]
        return np.concatenate([np.flatnonzero(proven), candidates[:CANDIDATES_SHOWN]])
