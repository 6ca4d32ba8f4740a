"""A backtest of ten periods beside ten separate runs, each of which fits before its period and replays it.

usage: python benchmarks/backtest.py [--orders 50000] [--periods 10]
Both go from the file to the scores through the command line, and their scores are compared.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

from kinwise.synthetic import generate_orders


def clocks():
    return np.array([time.perf_counter(), os.times().children_user + os.times().children_system])


def kinwise(folder, command):
    """The seconds that it took, on the clock and on the processors."""
    start = clocks()
    subprocess.run([sys.executable, "-m", "kinwise", *command.split()], cwd=folder, check=True, capture_output=True)
    return clocks() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--orders", type=int, default=50_000)
    parser.add_argument("--periods", type=int, default=10)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        generate_orders(5_000).write(folder, "parquet")
        kinwise(folder, "evaluate schema.toml --periods 1")  # compiles the kernels
        generate_orders(args.orders).write(folder, "parquet")
        once = kinwise(folder, f"evaluate schema.toml --period week --periods {args.periods} --predictions all.parquet")
        backtest = pl.read_parquet(folder / "all.parquet").filter(model="auto")
        separately, scores = 0.0, []
        for (week,), rows in backtest.group_by("split", maintain_order=True):
            last = date.fromisoformat(week) + timedelta(days=6)
            separately += kinwise(folder, f"classify schema.toml --replay-from {week} --as-of {last} -o one.parquet")
            rows = rows.join(pl.read_parquet(folder / "one.parquet").select("id", alone="p_1"), "id")
            scores.append([average_precision_score(rows["label"], rows[column]) for column in ("p_1", "alone")])
    together, alone = np.mean(scores, axis=0)
    print(f"{args.orders:,} orders, {len(scores)} weeks")
    print(f"one backtest   {once[0]:6.2f} s  average precision {together:.3f}")
    print(f"separate runs  {separately[0]:6.2f} s  average precision {alone:.3f}")
    print("Separate runs take {:.1f}x the time, and {:.1f}x the processor time.".format(*separately / once))


if __name__ == "__main__":
    main()
