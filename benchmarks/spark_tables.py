"""Dated tables on Spark: the sweep against window functions, memory as the rows grow, and agreement with a local run.

usage: python -m benchmarks.spark_tables [--race 300000] [--memory 1000000 30000000] [--agree SCHEMA...]
Each size has a driver of its own with a heap of 1 GB, so that its peak memory is its own. Linux only.
`--agree` takes schemas of Parquet files, and fails if a probability is further than 1e-4 from a local run's.
"""

import argparse
import math
import os
import pkgutil
import socket
import subprocess
import sys
import tempfile
import time
import tomllib
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import psutil
from pyspark.sql import Window
from pyspark.sql import functions as sql

import kinwise as kw
from benchmarks.spark import peak_bytes, print_header, print_row
from benchmarks.suite.measuring import isolated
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
LARGEST_GAP = 1e-4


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

    found = features(tables, plan, ["0", "1"], sql.lit(True), totals, "totals array<double>")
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


def memory(folder, output):
    """The cells of a row of the table: peaks in bytes, what the driver's heap still holds, and processor seconds."""
    os.environ["SPARK_DRIVER_MEMORY"] = "1g"
    prediction = kw.classify(opened(folder))
    prediction.write(f"{output}/")
    java, driver = prediction.tables.session._jvm, psutil.Process()
    family = [one for one in (driver, *driver.children(recursive=True)) if one.status() != psutil.STATUS_ZOMBIE]
    peaks = [peak_bytes("self"), peak_bytes(java.ProcessHandle.current().pid())]
    java.System.gc()
    peaks.append(java.Runtime.getRuntime().totalMemory() - java.Runtime.getRuntime().freeMemory())
    peaks.append(max(peak_bytes(one.pid) for one in family if "pyspark.daemon" in one.cmdline()))
    seconds = sum(sum(one.cpu_times()[:4]) for one in family)
    return [*(f"{peak / 1e6:,.0f} MB" for peak in peaks), f"{seconds:,.0f} s"]


@contextmanager
def connect_server(master):
    """The address of a Spark Connect server on the loopback interface, in a child process."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = {"plugins": "org.apache.spark.sql.connect.SparkConnectPlugin"}
    settings |= {"connect.grpc.binding.address": "127.0.0.1", "connect.grpc.binding.port": port}
    submit = " ".join(f"--conf spark.{name}={value}" for name, value in settings.items())
    environment = os.environ | {"PYSPARK_SUBMIT_ARGS": f"{submit} pyspark-shell", "PYSPARK_PYTHON": sys.executable}
    script = f"import sys, kinwise.spark as on; on.session_for({master!r}, ()); print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([sys.executable, "-c", script], env=environment, cwd=folder, **pipes) as server,
    ):
        if not server.stdout.readline():
            raise RuntimeError("The Spark Connect server did not start.")
        yield f"sc://127.0.0.1:{port}"


@contextmanager
def losing_an_executor(step):
    """The first executor to have done a task of `workers.<step>` is killed, with its cached rows and shuffle files."""
    owner = os.getpid()
    with tempfile.TemporaryDirectory() as folder:
        mark = Path(folder, "killed")

        def then_kill_once(*arguments):
            yield from pkgutil.resolve_name(f"kinwise.cluster.workers:{step}")(*arguments)
            above = psutil.Process().parents()
            executor = next(one for one in above if "CoarseGrainedExecutor" in " ".join(one.cmdline()))
            if owner in [one.pid for one in executor.parents()]:
                with suppress(FileExistsError):
                    mark.touch(exist_ok=False)
                    executor.kill()

        with mock.patch(f"kinwise.cluster.workers.{step}", then_kill_once):
            yield
        if not mark.exists():
            raise RuntimeError("No executor was killed.")


def with_rows_to_predict(schema, folder):
    """The schema as a dict, with a third of the labels in the later half of its history hidden."""
    sections = tomllib.loads(schema.read_text())
    for section in sections.values():
        section["file"] = schema.parent / section["file"]
        if "label" in section:
            rows, when = pl.read_parquet(section["file"]), pl.col(section["time"])
            is_shown = (when.rank() <= pl.len() / 2) | (pl.int_range(pl.len()) % 3 > 0)
            secrets = [section[role] for role in ("label", "label_time") if role in section]
            section["file"] = Path(folder, "target.parquet")
            rows.with_columns(pl.when(is_shown).then(name) for name in secrets).write_parquet(section["file"])
    return sections


def largest_gap(ours, local):
    """Infinite unless both have the same rows in the same order, and agree on which have evidence."""
    if not ours.select("id", "has_evidence").equals(local.select("id", "has_evidence")):
        return math.inf
    return float(np.abs(ours.select("^p_.*$").to_numpy() - local.select("^p_.*$").to_numpy()).max())


def agreement(schemas, through_connect):
    """Prints a row for each schema, and returns the largest gap under the same model."""
    found = []
    server = connect_server(MASTER) if through_connect else nullcontext(MASTER)
    # A client that outlives its server would wait ten minutes for it on exit.
    with server as master, session_for(master, ()) as session:
        for schema in schemas:
            with tempfile.TemporaryDirectory() as folder:
                sections = with_rows_to_predict(schema, folder)
                local, spread = (kw.Network.from_schema(sections, spark=spark) for spark in (None, session))
                model = kw.Auto().fit(local)
                if not model.stays_on_spark(spread, fitted=True):
                    model = kw.Auto().fit(spread)
                tables = [model.predict(spread).to_polars()]
                for step in ("sweep", "assemble"):
                    with losing_an_executor(step):
                        tables.append(model.predict(spread).to_polars())
                tables.append(kw.classify(spread).to_polars())
                expected = model.predict(local).to_polars()
            found += (gaps := [largest_gap(table, expected) for table in tables])[:-1]
            way = "Spark Connect" if through_connect else MASTER
            print_row(f"`{schema.parent.name}`", way, f"{len(expected):,}", *(f"{gap:.1e}" for gap in gaps))
    return np.max(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--race", type=int, default=300_000, help="rows, or 0 for no race")
    parser.add_argument("--memory", type=int, nargs="*", default=[], help="rows, ascending")
    parser.add_argument("--agree", type=Path, nargs="*", default=[], help="schemas")
    arguments = parser.parse_args()
    if arguments.race:
        with tempfile.TemporaryDirectory() as folder:
            count, seconds = isolated(race, isolated(network_of, folder, arguments.race))
        print(f"{count} features of {arguments.race:,} rows: {seconds['sweep']:.1f} s by the sweep, ", end="")
        print(
            f"{seconds['windows']:.1f} s by window functions, {seconds['windows'] / seconds['sweep']:.1f} times as long"
        )
    if arguments.memory:
        print_header("Rows", "Driver's Python", "Driver's JVM", "Its live heap", "A worker's Python", "Processor")
    for rows in arguments.memory:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as output:
            print_row(f"{rows:,}", *isolated(memory, isolated(network_of, folder, rows), output))
    if arguments.agree:
        print_header("Schema", "On", "Rows", "Same model", "Killed in the sweep", "Killed in scoring", "Fitted there")
        gaps = [isolated(agreement, arguments.agree, through_connect) for through_connect in (False, True)]
        if not np.max(gaps) <= LARGEST_GAP:
            sys.exit(f"Under the same model, a gap is over {LARGEST_GAP}.")


if __name__ == "__main__":
    main()
