"""All that turns the input into sequences."""

from seqmine.settings.baskets import CatalogueFile, Grouping
from seqmine.settings.parsing import Parsing


class Reading(Grouping, CatalogueFile, Parsing):
    alternatives = ("basket", "bucket", "session_gap")
