"""A scorer's speed, as ratios in one run: one raw row against LightGBM on a ready one, and a day against a full run.

usage: python -m benchmarks.scorer [--orders 500000] [--schema schema.toml] [--cpu]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl

import kinwise as kw

ROWS = 1000


def median_ms(call, items, clock):
    spans = []
    for item in items:
        started = clock()
        call(item)
        spans.append(clock() - started)
    return 1000 * float(np.median(spans))


def one_row(section, rows, clock):
    """Milliseconds to score and to add, with all the history and with its last tenth, and LightGBM's."""
    history, later = rows[:-ROWS], rows[-ROWS:].rows(named=True)
    whole, tenth = (
        kw.Network.from_schema({"rows": section | {"file": part}}) for part in (history, history[-len(history) // 10 :])
    )
    model, figures = kw.Auto().fit(whole), {}
    for name, network in (("a tenth of the history", tenth), ("all the history", whole)):
        scorer, scoring, adding = model.scorer(network), [], []
        for row in later:
            scoring.append(median_ms(scorer.score, [row], clock))
            adding.append(median_ms(scorer.add, [row], clock))
        figures[name] = np.median(scoring), np.median(adding)
    # The rival has as many columns, and LightGBM's default hundred trees.
    x = np.random.default_rng(0).normal(size=(20_000, len(model.history_.plan.ids)))
    rival = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(x, x[:, :5].prod(axis=1) > 0.5)
    ready = median_ms(rival.predict_proba, x[:ROWS, None], clock)
    print(f"LightGBM's predict_proba on one ready row: {ready:.3f} ms")
    for name, (scoring, adding) in figures.items():
        print(f"With {name}: score {scoring:.3f} ms ({scoring / ready:.2f} times LightGBM's), add {adding:.3f} ms")


def one_day(section, rows, clock, own_clock):
    day = rows[section["time"]].dt.date()
    is_last = day >= day.unique().sort()[-2]  # the last may be cut short
    with tempfile.TemporaryDirectory() as folder:
        rows.filter(~is_last).write_parquet(Path(folder, "history.parquet"))
        rows.filter(day < day.max()).write_parquet(Path(folder, "all.parquet"))
        (today := rows.filter(is_last & (day < day.max()))).write_parquet(Path(folder, "today.parquet"))
        options = [
            f"--{key.replace('_', '-')}={value if isinstance(value, str) else ','.join(value)}"
            for key, value in section.items()
        ]

        def seconds(*arguments):
            started = clock()
            command = [sys.executable, "-m", "kinwise", *arguments, "-o", "scores.parquet"]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            return clock() - started

        seconds("classify", "history.parquet", *options, "--save-scorer", "live.kinwise")
        shutil.copy(Path(folder, "live.kinwise"), Path(folder, "before.kinwise"))
        kw.classify(kw.generate_orders(2000).network())  # loads the kernels and XGBoost
        full = seconds("classify", "all.parquet", *options)
        day_only = min(seconds("score", "live.kinwise", "today.parquet") for _ in range(2))
        updating = seconds("score", "live.kinwise", "today.parquet", "--update")
        started = own_clock()
        kw.classify(kw.Network.from_schema({"rows": section | {"file": Path(folder, "all.parquet")}})).to_polars()
        middle = own_clock()
        kw.load(Path(folder, "before.kinwise")).score(Path(folder, "today.parquet"))
        inside = middle - started, own_clock() - middle
    print(f"In a running process, a full run: {inside[0]:.2f} s")
    print(f"Loading the scorer and scoring a day: {inside[1]:.2f} s ({inside[1] / inside[0]:.2f} of it)")
    print(f"As commands, a full run on {len(rows):,} rows: {full:.2f} s")
    print(
        f"A day's {len(today):,} rows: {day_only:.2f} s ({day_only / full:.2f} of it), with --update {updating:.2f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--orders", type=int, default=500_000)
    parser.add_argument("--schema", type=Path, help="a schema of one dated Parquet table, in place of drawn orders")
    parser.add_argument("--cpu", action="store_true", help="count processor time, on a busy machine")
    parser.add_argument("--only", choices=["row", "day"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if (schema := arguments.schema) is None:
            kw.generate_orders(arguments.orders).write(folder, "parquet")
            schema = Path(folder, "schema.toml")
        (section,) = tomllib.loads(schema.read_text()).values()
        rows = pl.read_parquet(schema.parent / section.pop("file")).sort(section["time"])
    if arguments.only != "day":
        one_row(section, rows, time.thread_time if arguments.cpu else time.perf_counter)
    if arguments.only != "row":
        clocks = (lambda: sum(os.times()[2:4]), time.process_time) if arguments.cpu else (time.perf_counter,) * 2
        one_day(section, rows, *clocks)


if __name__ == "__main__":
    main()
