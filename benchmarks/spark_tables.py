"""Dated tables on Spark: the sweep against window functions, and the driver's memory as the rows grow.

usage: python -m benchmarks.spark_tables [--race 300000] [--memory 1000000 3000000]
Each size has a driver of its own, so that its peak memory is its own. Linux only.
"""

import argparse
import math
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import combinations
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
from pyspark.sql import Window
from pyspark.sql import functions as sql

import kinwise as kw
from kinwise.cluster.features import features
from kinwise.cluster.tables import tables_of
from kinwise.history.attributes import Number
from kinwise.history.logs import OWN
from kinwise.history.plan import DAY, EVER, Feature, Layout, Plan, Reading
from kinwise.spark import session_for

MASTER = os.environ.get("KINWISE_TEST_MASTER", "local-cluster[2,1,2048]")
KEYS = ["card", "email", "device", "ip", "address"]
PAIRS = list(combinations(KEYS, 2))
OPTIONS = {"id": "order_id", "label": "is_fraud", "time": "ts", "label_time": "chargeback_ts", "label_delay": "45d"}
# Short half-lives would overflow the exponentials that window functions need.
HALF_LIVES = (7.0 * DAY, 30.0 * DAY)
ROWS_PER_FILE = 1_000_000


def network_of(folder, rows):
    """A file at a time, each of other customers. One ip has a third of all the rows."""
    for first in range(0, rows, ROWS_PER_FILE):
        orders = kw.generate_orders(min(ROWS_PER_FILE, rows - first), hub=0.33, text_ids=False, seed=first).orders
        is_hub = orders["ip"] == orders["ip"].mode()[0]
        orders = orders.with_columns(pl.col("order_id", *KEYS).cast(pl.Int64) + 16 * first)
        orders.with_columns(orders["ip"].set(is_hub, -1)).write_parquet(Path(folder, f"part-{first:012}.parquet"))
    return folder


def opened(folder):
    return kw.Network(folder, **OPTIONS, shared=KEYS, attributes=["amount", "category"], spark=session_for(MASTER, ()))


def plan_of_the_race():
    """What window functions can state: counts, decayed counts, means, label rates and distinct partners."""
    keys = {"order_id": "rows"} | {key: f"rows.{key}" for key in KEYS}
    amount = Number("amount", 0.0, 1.0, 0.0, 1.0)
    layout = Layout("rows", "order_id", True, keys, [amount], PAIRS, dict.fromkeys(KEYS, 2.0**30))
    readings = []
    for key in KEYS:
        own = [Feature("total", level) for level in (EVER, 1, 2)] + [Feature("mean", EVER, 0)]
        own += [Feature("partners", EVER, column) for column, pair in enumerate(PAIRS) if key in pair]
        labels = [Feature("total", level, 0, 1) for level in (EVER, 1, 2)] + [Feature("rate", EVER, 0, 1, 0.03, 2.0)]
        readings += [Reading(key, "rows", key, HALF_LIVES, own), Reading(key, "rows", key, HALF_LIVES, labels, OWN)]
    return Plan("rows", {"rows": layout}, [], [], readings, 1)


def by_sweep(tables, plan):
    def totals(rows, x):  # executors cannot import this script, so it must travel whole
        return pl.DataFrame({"totals": [np.nansum(x[:, len(plan.own) :], axis=0, dtype=float).tolist()]})

    found = features(tables, plan, ["0", "1"], -np.inf, totals, "totals array<double>")
    return np.sum([row.totals for row in found.collect()], axis=0)


def by_windows(tables):
    held = tables.spelling.keys
    rows = tables.frames["rows"].withColumns({key: sql.col(held[key]) for key in KEYS})
    rows = rows.select(*KEYS, "time", "known_at", "label", sql.asinh("a0").alias("amount"))
    for pair in PAIRS:
        is_first = sql.row_number().over(Window.partitionBy(*pair).orderBy("time")) == 1
        rows = rows.withColumn(
            "_".join(pair), (is_first & sql.col(pair[0]).isNotNull() & sql.col(pair[1]).isNotNull()).cast("int")
        )
    labels = rows.where("known_at is not null").select(
        *KEYS, sql.col("known_at").alias("time"), (sql.col("label") == "1").cast("int").alias("fraud")
    )
    events = rows.withColumn("one", sql.lit(1)).unionByName(labels, allowMissingColumns=True)
    events = events.withColumn("micros", sql.round(sql.col("time") * 1e6).cast("long"))
    age, columns = sql.col("time") - tables.now, []
    for key in KEYS:
        earlier = Window.partitionBy(key).orderBy("micros").rangeBetween(Window.unboundedPreceding, -1)

        def total(value, half_life=math.inf, earlier=earlier):
            growth = sql.exp(age * (math.log(2) / half_life))
            return sql.coalesce(sql.sum(sql.col(value) * growth).over(earlier), sql.lit(0.0)) / growth

        own = [total("one", life) for life in (math.inf, *HALF_LIVES)] + [sql.avg("amount").over(earlier)]
        own += [total("_".join(pair)) for pair in PAIRS if key in pair]
        own += [total("fraud", life) for life in (math.inf, *HALF_LIVES)]
        own.append((total("fraud") + 0.06) / (sql.count("fraud").over(earlier) + 2))
        columns += [sql.when(sql.col(key).isNotNull(), column) for column in own]
    table = events.select("one", *(column.alias(f"x{number}") for number, column in enumerate(columns))).where(
        "one = 1"
    )
    return np.array(table.agg(*(sql.sum(name) for name in table.columns[1:])).collect()[0], float)


def race(folder):
    tables, seconds, found = tables_of(opened(folder)), {}, {}
    jobs = {"sweep": lambda: by_sweep(replace(tables), plan_of_the_race()), "windows": lambda: by_windows(tables)}
    for name, job in [*jobs.items()] * 2:  # the first round warms up
        started = time.perf_counter()
        found[name] = job()
        seconds[name] = time.perf_counter() - started
    np.testing.assert_allclose(found["sweep"], found["windows"], rtol=1e-3)
    return len(found["sweep"]), seconds


def driver_megabytes(folder, output):
    kw.classify(opened(folder)).write(f"{output}/")
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def alone(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--race", type=int, default=300_000, help="rows, or 0 for no race")
    parser.add_argument("--memory", type=int, nargs="*", default=[], help="rows, ascending")
    arguments = parser.parse_args()
    if arguments.race:
        with tempfile.TemporaryDirectory() as folder:
            count, seconds = alone(race, alone(network_of, folder, arguments.race))
        print(f"{count} features of {arguments.race:,} rows: {seconds['sweep']:.1f} s by the sweep, ", end="")
        print(
            f"{seconds['windows']:.1f} s by window functions, {seconds['windows'] / seconds['sweep']:.1f} times as long"
        )
    for rows in arguments.memory:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as output:
            peak = alone(driver_megabytes, alone(network_of, folder, rows), output)
        print(f"Fitting and scoring {rows:,} rows: the driver's Python peaked at {peak:,} MB")


if __name__ == "__main__":
    main()
