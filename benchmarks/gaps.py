"""`python -m benchmarks.gaps`: mining with a maximum gap, against seq2pat and SPMF.

The inputs have one item a basket, and time is the basket's position, so a gap means the same to all three.
"""

import sys
from itertools import chain
from multiprocessing.connection import Connection
from statistics import geometric_mean

import cyclopts
import numpy as np

from benchmarks.peers.digest import of_entries
from benchmarks.peers.inputs import files_of
from benchmarks.peers.miners import Job, Run, in_process, run_peer, run_seqmine, timed
from seqmine.kernels.arrays import starts_of

MIN_COUNTS = {"bms1": 30, "sign": 10, "fifa": 200, "kosarak70k": 70, "leviathan": 30}


def compare(*names: str, max_gap: int = 3, repeats: int = 1, limit: float = 60) -> None:
    """Time each miner on all frequent patterns. Exits with 1 if no peer confirms seqmine's.

    Parameters
    ----------
    names: Inputs. Default: all five.
    max_gap: Most positions from one step to the next.
    repeats: Take the best of this many runs of seqmine.
    limit: Most seconds for a run. A peer is also cut off once it is slower than a correct one.
    """
    if unknown := set(names) - set(MIN_COUNTS):
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose from {', '.join(MIN_COUNTS)}.")
    ratios, disputed = [], []
    for name in names or MIN_COUNTS:
        job = Job(files_of(name, 0), MIN_COUNTS[name], "all", max_gap)
        ours = min((run_seqmine(job, None, limit) for _ in range(repeats)), key=lambda run: run.seconds)
        if ours.digest is None:
            sys.exit(f"seqmine failed on {name}, or passed the time limit.")
        print(
            f"{name}, count {job.min_count}: seqmine {ours.seconds:.3f} s, {ours.digest.patterns:,} patterns"
        )
        finished, confirmed = [], []
        for peer in ("seq2pat", "CM-SPAM", "SPAM"):
            run = _run(peer, job, min([limit, *confirmed]))
            if run.digest is None:
                print(f"    {peer}: no answer in {run.seconds:.2f} s")
                continue
            agrees = run.digest.agrees_with(ours.digest)
            verdict = "the same" if agrees else f"{run.digest.patterns:,} DIFFERENT"
            print(f"    {peer}: {run.seconds:.2f} s, {verdict} patterns")
            finished.append(run.seconds)
            confirmed += [run.seconds] if agrees else []
        if not confirmed:
            disputed.append(name)
        if finished:
            ratios.append(min(finished) / ours.seconds)
            print(f"    the fastest peer, right or wrong, takes {ratios[-1]:.1f} times as long", flush=True)
    if len(ratios) > 1:
        print(f"Least ratio {min(ratios):.1f}, geometric mean {geometric_mean(ratios):.1f}")
    if disputed:
        sys.exit(f"No peer confirms seqmine's patterns on: {', '.join(disputed)}.")


def _run(peer: str, job: Job, limit: float) -> Run:
    return in_process(_seq2pat, (job,), limit) if peer == "seq2pat" else run_peer(peer, job, limit)


def _seq2pat(parent: Connection, job: Job) -> None:
    """Reading the file isn't timed, nor is the second process in which `get_patterns` would run the miner."""
    from sequential.seq2pat import Attribute, Seq2Pat

    lines = job.files.dense_spmf.read_text().splitlines()
    sequences = [[int(token) for token in line.split() if token[0] != "-"] for line in lines]
    miner = Seq2Pat(sequences, max_span=None)
    miner.add_constraint(Attribute([list(range(len(items))) for items in sequences]).gap() <= job.max_gap)
    patterns = [row[:-1] for row in timed(parent, lambda: miner._get_cython_imp(job.min_count).mine())]
    items = np.load(job.files.ids)[np.fromiter(chain.from_iterable(patterns), np.int64)]
    starts = starts_of(np.fromiter(map(len, patterns), np.int64))
    parent.send(of_entries(starts, np.arange(len(items)), items, None))


if __name__ == "__main__":
    cyclopts.run(compare)
