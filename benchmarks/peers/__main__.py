"""`python -m benchmarks.peers`: time seqmine and the peers, and check that they find the same patterns."""

import json
import math
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import Annotated, Literal

import cyclopts

from benchmarks.peers.digest import Digest
from benchmarks.peers.inputs import FRESH, INPUTS, LONG_PATHS, STANDARD, files_of
from benchmarks.peers.miners import FAILED, PEERS, Job, Run, run_peer, run_seqmine

Switch = Annotated[bool, cyclopts.Parameter(negative=())]
_GROUPS = {"standard": STANDARD, "fresh": FRESH, "long-paths": LONG_PATHS}
_ROW = "{:<15}{:>10}{:>9}{:>10}{:>7}  {:<11}{:>8}{:>9}{:>10}{:>9}"
_HEADERS = (
    "input",
    "patterns",
    "seqmine",
    "1 thread",
    "MB",
    "best peer",
    "seconds",
    "ratio",
    "1 thread",
    "SPMF MB",
)


def compare(
    *names: str,
    patterns: Literal["all", "maximal", "closed"] = "all",
    seed: int = 0,
    reuse: Switch = False,
    peers_only: Switch = False,
    peers: Annotated[list[str] | None, cyclopts.Parameter(consume_multiple=True, negative=())] = None,
    one_thread: bool = True,
    repeats: int = 1,
    limit: float = 60,
    cut_off: float = math.inf,
) -> None:
    """Time seqmine and the peers on the same sequence files. Exits with 1 if no finished peer agrees.

    Parameters
    ----------
    names: Inputs, or the groups `standard`, `fresh` and `long-paths`. Default: the first two.
    patterns: Which patterns to mine.
    seed: Of the fresh inputs.
    reuse: Take the peers' last results from benchmarks/work, and run seqmine alone.
    peers_only: Run the peers alone, and keep their results for --reuse.
    peers: Run only these peers.
    one_thread: Also run seqmine on one thread.
    repeats: Take the best of this many runs of seqmine.
    limit: Most seconds for a run. A peer is also cut off once it is slower than a correct one.
    cut_off: Cut each peer off at this many times seqmine's time, so that the ratio is only a lower bound.
    """
    chosen = [name for group in names or ("standard", "fresh") for name in _GROUPS.get(group, [group])]
    for given, known in ((chosen, INPUTS), (peers or [], PEERS[patterns])):
        if unknown := set(given) - set(known):
            sys.exit(f"Unknown: {', '.join(unknown)}. Choose from {', '.join(known)}.")
    ratios: dict[str, list[float]] = {}
    disputed = []
    if not peers_only:
        print(_ROW.format(*_HEADERS))
    for name in chosen:
        job = Job(files_of(name, seed), INPUTS[name].min_count, patterns)
        order = sorted(peers or PEERS[patterns], key=lambda peer: peer != INPUTS[name].likely_fastest)
        if peers_only:
            print(f"{name}: {_describe(_run_peers(job, order, limit, None), None)}", flush=True)
            continue
        ours = [
            min((run_seqmine(job, threads, limit) for _ in range(repeats)), key=lambda run: run.seconds)
            for threads in ((None, 1) if one_thread else (None,))
        ]
        truth = ours[0].digest
        if truth is None or any(run.digest != truth for run in ours):
            print(f"{name}: seqmine failed, passed the time limit, or changed its answer with the threads")
            disputed.append(name)
            continue
        allowed = min(limit, cut_off * ours[0].seconds)
        runs = _saved_runs(job) if reuse else _run_peers(job, order, allowed, truth)
        if any(run.digest for run in runs.values()) and not any(
            _is_right(run, truth) for run in runs.values()
        ):
            disputed.append(name)
        ratios[name] = _print_row(name, ours, runs, truth)
    _print_means(ratios)
    if disputed:
        sys.exit(f"No finished peer confirms seqmine's patterns on: {', '.join(disputed)}.")


def _is_right(run: Run, truth: Digest | None) -> bool:
    return run.digest is not None and (truth is None or run.digest.agrees_with(truth))


def _results_path(job: Job) -> Path:
    return job.files.spmf.with_suffix(f".{job.patterns}-{job.min_count}.json")


def _saved_runs(job: Job) -> dict[str, Run]:
    saved = json.loads(_results_path(job).read_text()) if _results_path(job).exists() else {}
    return {
        peer: Run(seconds, size, found and Digest(*found)) for peer, (seconds, size, found) in saved.items()
    }


def _run_peers(job: Job, order: list[str], limit: float, truth: Digest | None) -> dict[str, Run]:
    """Peers that are not in `order` keep their saved results."""
    runs = {peer: run for peer, run in _saved_runs(job).items() if peer not in order}
    for peer in order:
        to_beat = [run.seconds for run in runs.values() if _is_right(run, truth)]
        runs[peer] = run_peer(peer, job, min([limit, *to_beat]))
        _results_path(job).write_text(json.dumps(runs))
    return runs


def _figure(value: float, run: Run, digits: int) -> str:
    return f"{'' if run.digest else '>'}{value:.{digits}f}"


def _describe(runs: dict[str, Run], truth: Digest | None) -> str:
    return "; ".join(f"{peer} {_outcome(run, truth)}" for peer, run in runs.items())


def _outcome(run: Run, truth: Digest | None) -> str:
    if run == FAILED:
        return "failed"
    cost = f"{_figure(run.seconds, run, 2)} s, {_figure(run.megabytes, run, 0)} MB"
    if not run.digest:
        return cost
    patterns = f"{run.digest.patterns:,} patterns"
    if not truth:
        return f"{cost}, {patterns}"
    return cost if _is_right(run, truth) else f"{cost}, DIFFERENT ({patterns})"


def _print_row(name: str, ours: list[Run], runs: dict[str, Run], truth: Digest) -> list[float]:
    """Returns the ratios. Where no peer finished with the right answer they are lower bounds."""
    ran = {peer: run for peer, run in runs.items() if run != FAILED}
    finished = {peer: run for peer, run in ran.items() if _is_right(run, truth)}
    rivals = finished or {peer: run for peer, run in ran.items() if run.digest is None}
    times = [f"{run.seconds:.3f}" for run in ours]
    cells = [name, f"{truth.patterns:,}", *[*times, ""][:2], f"{ours[0].megabytes:.0f}"]
    ratios = []
    if rivals:
        peer, best = min(rivals.items(), key=lambda pair: pair[1].seconds)
        ratios = [best.seconds / run.seconds for run in ours]
        spmf = [run for peer, run in ran.items() if peer != "HTMiner"]
        leanest = min(spmf, key=lambda run: (run.digest is None, run.megabytes), default=None)
        cells += [peer, _figure(best.seconds, best, 2), *[*(_figure(r, best, 1) for r in ratios), ""][:2]]
        cells.append(_figure(leanest.megabytes, leanest, 0) if leanest else "")
    print(_ROW.format(*cells, *[""] * len(_HEADERS)))
    print(f"    {_describe(runs, truth) or 'no peer has run'}", file=sys.stderr, flush=True)
    return ratios


def _print_means(ratios: dict[str, list[float]]) -> None:
    for title, group in _GROUPS.items():
        if rows := [row for name, row in ratios.items() if name in group and row]:
            means = " and, on one thread, ".join(f"{geometric_mean(r):.1f}" for r in zip(*rows, strict=True))
            print(f"Geometric mean of {len(rows)} {title} inputs: {means}")


if __name__ == "__main__":
    cyclopts.run(compare)
