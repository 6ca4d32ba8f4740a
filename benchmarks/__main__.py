"""Time, peak memory and accuracy beside the peers, as Markdown tables. Run it on an idle Linux machine."""

import argparse
import os
import platform
import re
import sys
import time
from importlib import import_module
from importlib.metadata import distributions
from pathlib import Path

import psutil

from benchmarks.suite.cases import Case
from kinwise.kernels.threads import thread_count

JOBS = ("startup", "targets", "reads", "scale", "sweep", "commands")
LIBRARIES = ("kinwise", "numba", "polars", "pandas", "scikit-network", "networkit", "lightgbm", "torch-geometric")


def hardware():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    installed = {package.name.replace("_", "-"): package.version for package in distributions()}
    return (
        f"{processor[1] if processor else platform.machine()}, {thread_count()} threads, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB. Python {platform.python_version()}, "
        f"{', '.join(f'{name} {installed[name]}' for name in LIBRARIES if name in installed)}."
    )


def print_row(cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_job(name, base):
    """Print rows as they finish. A failure ends this job alone; returns whether the job finished."""
    job, started = import_module(f"benchmarks.suite.{name}"), time.perf_counter()
    print(f"\n## {name.capitalize()}\n\n{job.__doc__.strip()}\n")
    print_row(job.COLUMNS)
    print_row(["---"] * len(job.COLUMNS))
    try:
        for row in job.rows(base):
            print_row(row)
    except RuntimeError as error:
        print(f"\nFailed: {error}", flush=True)
        return False
    print(f"({name} took {time.perf_counter() - started:.0f} s)", file=sys.stderr)
    return True


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--links", type=int, default=10_000_000, help="the base size; the other sizes follow from it")
    parser.add_argument("--seed", type=int, default=0, help="another seed draws other inputs")
    parser.add_argument("--cache", type=Path, default=Path("build/benchmarks"), help="where the inputs are kept")
    options = parser.parse_args()

    for variable in ("OMP_NUM_THREADS", "POLARS_MAX_THREADS"):
        os.environ[variable] = str(thread_count())
    base = Case(options.cache.resolve(), nodes=options.links // 10, links=options.links, seed=options.seed)
    print(f"`{' '.join([parser.prog, *sys.argv[1:]])}` on {hardware()}\n\nThe base case: {base.described()}.")
    finished = [print_job(name, base) for name in options.jobs]
    return 0 if all(finished) else 1


if __name__ == "__main__":
    sys.exit(main())
