"""How often a planted cause is found, and how often a pattern is proven where there is none.

python -m benchmarks.drivers_power [FIRST_SEED]
"""

import sys

import seqmine
from tests.findings.drivers.logs import Log

PLANTED = {
    "a column": Log(outcome="label"),
    "an item after the last basket": Log(),
    "the same, with 1,000 items": Log(items=1000),
    "a column, half as common": Log(outcome="label", rate=0.06),
    "an item after any basket": Log(outcome="hazard"),
}
NULL = {
    "activity alone": [Log(5000, causes=(), outcome=outcome) for outcome in ("goal", "hazard", "label")],
    "a marker after the outcome": [
        Log(5000, causes=(), outcome=outcome, marker=True) for outcome in ("goal", "hazard")
    ],
}


def proven_patterns(log: Log, seed: int) -> list[list[list[str]] | None]:
    """One for each proven row, in order. A plain fact has none."""
    table = seqmine.drivers(log.table(seed), **log.options, threads=1).table
    return table.filter(table["proven"])["pattern"].to_pylist()


def is_found(log: Log, seed: int) -> bool:
    (cause,), patterns = log.causes, proven_patterns(log, seed)
    parts = [other for other in patterns if other and other != cause and all(step in cause for step in other)]
    return cause in patterns[:3] and not parts


def main(first_seed: int) -> None:
    for name, log in PLANTED.items():
        found = sum(is_found(log, first_seed + seed) for seed in range(20))
        print(f"Outcome is {name}: in the top three, without its parts, in {found} of 20", flush=True)
    for name, logs in NULL.items():
        false = sum(any(proven_patterns(logs[seed % len(logs)], first_seed + seed)) for seed in range(100))
        print(f"With {name}: a pattern is proven in {false} of 100", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
