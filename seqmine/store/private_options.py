"""The options that may name customers. A run's record has them, and neither its manifest nor Prefect does."""

import re

from seqmine.settings import Workspace

PRIVATE_OPTIONS = frozenset({"for_customers", "scores", "where"})


def unpublished_options(settings: Workspace) -> set[str]:
    """A report's reader needs to know which rows count, so `where` is published unless it is about customers."""
    return set(PRIVATE_OPTIONS - (set() if _selects_customers(settings) else {"where"}))


def _selects_customers(settings: Workspace) -> bool:
    if not (where := getattr(settings, "where", None)):
        return False
    from seqmine.ingest.usual_names import likelihood
    from seqmine.ingest.values.text import plain_name

    customer = plain_name(getattr(settings, "customer", None) or "")
    words = [*re.findall(r"\w+", where), *re.findall(r'"([^"]+)"', where)]
    return any(likelihood(word, "customer") or plain_name(word) == customer for word in words)
