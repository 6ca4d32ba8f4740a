"""Time and peak memory. Each measurement has its own process, so that none inherits another's memory or threads."""

import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

COMPILING = "Compiling the kernels"


class Run(NamedTuple):
    seconds: float
    peak: int | None = None  # bytes
    accuracy: float | None = None

    def __str__(self):
        memory = "" if self.peak is None else f", {self.peak / 1e9:.2f} GB"
        accuracy = "" if self.accuracy is None else f", {self.accuracy:.1%}"
        return f"{self.seconds:.{2 if self.seconds >= 0.1 else 3}f} s{memory}{accuracy}"


def speedup(ours, theirs):
    return f"{theirs.seconds / ours.seconds:.1f}×"


def verdict(met):
    return "met" if met else "**missed**"


def timed(function, *arguments):
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started


def median_run(measure, repeats):
    return statistics.median_low(measure() for _ in range(repeats))


def isolated(function, *arguments):
    """Call a module-level function in a fresh process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def run_python(*arguments):
    return _run([sys.executable, *arguments], {})[0]


def run_kinwise(*arguments, numba_cache=None):
    """One command. A run that had to compile is repeated, unless it was given a cache folder of its own."""
    command = [Path(sys.executable).with_name("kinwise"), *arguments]
    run, said = _run(command, {"NUMBA_CACHE_DIR": numba_cache} if numba_cache else {})
    return _run(command, {})[0] if COMPILING in said and not numba_cache else run


def _run(command, environment):
    return _launcher().submit(_launch, list(map(str, command)), environment).result()


@cache
def _launcher():
    """Linux counts a parent's peak memory into its child's, so commands start from a process that stays small."""
    return ProcessPoolExecutor(1, get_context("spawn"))


def _launch(command, environment):
    started = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        said = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(command)} ended with {os.waitstatus_to_exitcode(status)}: {said[-1000:]}")
    return Run(time.perf_counter() - started, usage.ru_maxrss * 1024), said
