"""`python -m benchmarks.shifts [LOGS [FIRST_SEED]]`: how often a planted shift is found, and a false one reported."""

import sys
import time

from tests.findings.site_logs import is_found, proven_shifts, site_log

_STEADY = {
    "weekly rhythm and growth": {},
    "and rates that differ at weekends": {"weekend": 0.4},
    "and rates that vary by day": {"weekend": 0.4, "noise": 0.15},
    "and rates that drift": {"drift": 0.6},
    "and 2,000 users with habits": {"users": 2000},
}


def main(logs: int = 100, first_seed: int = 1000) -> None:
    seeds, start = range(first_seed, first_seed + logs), time.process_time()
    for name, options in _STEADY.items():
        false = sum(bool(proven_shifts(site_log(seed, **options)[0])) for seed in seeds)
        print(f"{false:>4} of {logs} steady logs have a shift: {name}", flush=True)
    for name, options in {
        "everyone": {},
        "weekend rates": {"weekend": 0.4},
        "one segment": {"segment": "mobile"},
    }.items():
        planted = (site_log(seed, factor=0.5, **options) for seed in seeds)
        found = sum(is_found(plant, proven_shifts(rows)) for rows, plant in planted)
        print(f"{found:>4} of {logs} halved rates are found and dated: {name}", flush=True)
    print(f"{time.process_time() - start:.0f} CPU seconds")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
