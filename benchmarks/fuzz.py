"""`python -m benchmarks.fuzz`: fuzz each parser for some minutes. Exits with 1 if one crashes."""

import sys
import time
from collections import Counter
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import cyclopts

from tests.fuzzing import PARSERS, is_accepted


def fuzz(*parsers: str, seconds: float = 120, first_seed: int = 0) -> None:
    crashes = set()
    for parser in parsers or PARSERS:
        outcomes, deadline = Counter[str](), time.monotonic() + seconds
        with TemporaryDirectory() as folder:
            while time.monotonic() < deadline:
                seed = first_seed + outcomes.total()
                try:
                    outcomes["read" if is_accepted(parser, Random(seed), Path(folder)) else "refused"] += 1
                except Exception as error:
                    outcomes["crashed"] += 1
                    if (kind := (parser, repr(error)[:40])) not in crashes:
                        print(f"{parser}, seed {seed}: {error!r:.300}")
                        crashes.add(kind)
        print(f"{parser}: {dict(outcomes)}", flush=True)
    sys.exit(bool(crashes))


if __name__ == "__main__":
    cyclopts.run(fuzz)
