"""
Small jobs as whole processes, each the median of five but for the first run. The small network has the size of Cora:
2,708 nodes and 5,278 links. The prepared folder holds the base case.
"""

import tempfile
from pathlib import Path

import kinwise as kw
from benchmarks.suite.measuring import Run, isolated, median_run, run_kinwise, timed, verdict

COLUMNS = ("Job", "Seconds, peak memory, accuracy", "Target")


def rows(base):
    small = base.but(nodes=2708, links=5278, inside=0.8, shown=0.5)
    yield _row("`kinwise --help`", median_run(lambda: run_kinwise("--help"), 5), 0.3)
    yield _row("`classify`, small network", median_run(lambda: small.classified("auto"), 5), 1.5)
    with tempfile.TemporaryDirectory(dir=base.cache) as scratch:
        first = run_kinwise("classify", *small.arguments, numba_cache=scratch)
        yield _row("the same, on the first run, which compiles", first, 20)

        folder = Path(scratch, "prepared")
        yield "`prepare`", str(run_kinwise("prepare", *base.arguments, "-o", folder)), ""
        yield _row("opening the folder, after the imports", median_run(lambda: isolated(_opening, folder), 5), 0.5)
        yield "`classify` from the folder", str(base.classified("auto", folder)), ""


def _row(job, run, target):
    return job, str(run), f"{target} s: {verdict(run.seconds < target)}"


def _opening(folder):
    return Run(timed(kw.Network, folder)[1])
