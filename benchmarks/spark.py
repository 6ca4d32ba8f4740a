"""Time and memory on Spark, for the benchmarks page.

python -m benchmarks.spark            # up to 100 million links
python -m benchmarks.spark 0.01       # a hundredth of every size

Each run has a driver of its own, so that its peak memory is its own. Linux only.
"""

import os
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

import kinwise as kw
from kinwise.spark import session_for

MASTER = os.environ.get("KINWISE_TEST_MASTER", "local-cluster[2,1,2048]")
MODEL = "shrinkage"
GROUP_SIZE, ROWS_PER_FILE = 1000, 2_500_000
# Nodes and links. The second is the race's, and the last two each differ from it in one way.
SIZES = ((1e6, 1e6), (1e6, 1e7), (1e6, 1e8), (4e6, 1e7))


def write_network(folder, nodes, links):
    """Groups of like labels, a file at a time: `kinwise generate` would hold all the links at once."""
    rng = np.random.default_rng(0)
    (folder / "links").mkdir(parents=True)
    ids = np.arange(nodes)
    truth = (ids // GROUP_SIZE + (rng.random(nodes) < 0.2)) % 2
    label = pl.Series(truth).set(pl.Series(rng.random(nodes) > 0.1), None)
    pl.DataFrame({"id": ids, "label": label}).write_parquet(folder / "nodes.parquet")
    pl.DataFrame({"id": ids, "truth": truth}).write_parquet(folder / "truth.parquet")
    for first in range(0, links, ROWS_PER_FILE):
        source, target = rng.integers(nodes, size=(2, min(ROWS_PER_FILE, links - first)))
        near = (source // GROUP_SIZE * GROUP_SIZE + target % GROUP_SIZE) % nodes
        part = pl.DataFrame({"source": source, "target": np.where(rng.random(len(near)) < 0.8, near, target)})
        part.write_parquet(folder / "links" / f"part-{first:012}.parquet", compression="lz4")
    return folder


def frames(spark, folder):
    return spark.read.parquet(str(folder / "nodes.parquet")), spark.read.parquet(str(folder / "links"))


def accuracy(folder, output):
    rows = pl.read_parquet(folder / output / "*.parquet").join(pl.read_parquet(folder / "truth.parquet"), on="id")
    return (rows["predicted"] == rows["truth"]).mean()


def with_kinwise(spark, folder, **settings):
    started = time.perf_counter()
    network = kw.Network(*frames(spark, folder))
    read = time.perf_counter()
    kw.classify(network, MODEL, **settings).to_spark().write.parquet(str(folder / "kinwise"))
    return network, {"read": read - started, "model": time.perf_counter() - read}


def without_spark(folder, **settings):
    started = time.perf_counter()
    network = kw.Network(folder / "nodes.parquet", folder / "links")
    read = time.perf_counter()
    (folder / "local").mkdir()
    kw.classify(network, MODEL, **settings).write(folder / "local" / "scores.parquet")
    return {"read": read - started, "model": time.perf_counter() - read}


def with_joins(spark, folder, rounds=10):
    """Label propagation as one would tune it: the links are partitioned and cached once, and never sorted."""
    from pyspark.sql import functions as f

    started = time.perf_counter()
    nodes, links = frames(spark, folder)
    both = links.union(links.select("target", "source")).where("source != target")
    both = both.repartition(spark.sparkContext.defaultParallelism * 2, "source").dropDuplicates().cache()
    both.count()
    known = nodes.where("label is not null").select("id", f.col("label").cast("double").alias("known")).cache()
    scores = known.select("id", f.col("known").alias("score"))
    read = time.perf_counter()
    for _ in range(rounds):
        heard = both.join(scores.hint("shuffle_hash"), both.source == scores.id)
        means = heard.groupBy(both.target.alias("id")).agg(f.avg("score").alias("mean"))
        scores = means.join(known.hint("shuffle_hash"), "id", "full")
        scores = scores.select("id", f.coalesce("known", "mean").alias("score")).localCheckpoint()
    unknown = scores.join(known, "id", "anti")
    unknown.withColumn("predicted", (f.col("score") > 0.5).cast("long")).write.parquet(str(folder / "joins"))
    return {"read": read - started, "model": time.perf_counter() - read}


def peak_bytes(process):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1])


def measure(warm_up, folder, race):
    """One driver's figures. The race comes last, so that the joins add nothing to the peaks."""
    os.environ["SPARK_DRIVER_MEMORY"] = "1g"
    os.environ["PYSPARK_SUBMIT_ARGS"] = "--executor-memory 2g pyspark-shell"
    spark = session_for(MASTER, ())
    context = spark.sparkContext
    spark.conf.set("spark.sql.shuffle.partitions", context.defaultParallelism * 2)
    spark.conf.set("spark.kinwise.blocks", context.defaultParallelism)
    small, _ = with_kinwise(spark, warm_up, lean=True)
    spark.conf.unset("spark.kinwise.blocks")
    network, figures = with_kinwise(spark, folder)
    figures["python"], figures["jvm"] = peak_bytes("self"), peak_bytes(context._jvm.ProcessHandle.current().pid())
    for name, passed, repeats in (("least", small, 21), ("pass", network, 3)):
        columns, seconds = np.ones((len(passed), 2), np.float32), []
        for _ in range(repeats):
            started = time.perf_counter()
            passed.neighbour_sum(columns)
            seconds.append(time.perf_counter() - started)
        figures[name] = np.median(seconds)
    figures["cached"] = sum(rdd.memSize() + rdd.diskSize() for rdd in context._jsc.sc().getRDDStorageInfo())
    figures["cores"] = context.defaultParallelism
    if race:
        with_joins(spark, warm_up, rounds=1)
        figures["joins"] = with_joins(spark, folder)
        without_spark(warm_up, lean=True)
        figures["local"] = without_spark(folder)
    spark.stop()
    return figures


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_race(folder, ours):
    print_header("Method", "Reading", "Model and writing", "In all", "Accuracy")
    for name, output, run in (
        ("Ten rounds of joins", "joins", ours["joins"]),
        (f"`{MODEL}` on Spark", "kinwise", ours),
        (f"`{MODEL}` without Spark", "local", ours["local"]),
    ):
        seconds = (f"{value:.1f} s" for value in (run["read"], run["model"], run["read"] + run["model"]))
        print_row(name, *seconds, f"{accuracy(folder, output):.3f}")
    theirs = ours["joins"]
    print(
        f"\n`{MODEL}` is {(theirs['read'] + theirs['model']) / (ours['read'] + ours['model']):.1f} times as fast, "
        f"and {theirs['model'] / ours['model']:.1f} times once the links are read. "
        f"A pass over a tiny network takes {1000 * ours['least']:.0f} ms."
    )


def print_estimate(sizes, runs):
    """Differences between the runs give the cost of one more link and one more node."""
    (nodes, links), (_, more_links), (more_nodes, _) = sizes
    print_header("Cost", "Per link", "Per node", "Estimate for a billion nodes and ten billion links")
    for title, key in (
        ("Reading", "read"),
        (f"`{MODEL}` and writing", "model"),
        ("One pass", "pass"),
        ("Driver's Python", "python"),
        ("Executors' cache", "cached"),
    ):
        per_link = (runs[1][key] - runs[0][key]) / (more_links - links)
        per_node = (runs[2][key] - runs[0][key]) / (more_nodes - nodes)
        for_links, for_nodes = max(per_link, 0) * 1e10, max(per_node, 0) * 1e9
        if key in ("python", "cached"):
            print_row(title, f"{per_link:.2f} B", f"{per_node:.0f} B", f"{(for_links + for_nodes) / 1e9:,.0f} GB")
        else:
            cores = runs[0]["cores"]
            estimate = f"{for_links * cores / 200:,.1f} s on 200 cores, and {for_nodes:,.0f} s for the nodes"
            print_row(title, f"{per_link * 1e9:.0f} ns", f"{per_node * 1e9:.0f} ns", estimate)


def main(scale):
    sizes = [(int(nodes * scale), int(links * scale)) for nodes, links in SIZES]
    runs = []
    with tempfile.TemporaryDirectory() as scratch:
        print_header("Nodes", "Links", "Reading", "Model and writing", "One pass", "Driver's Python", "Driver's JVM")
        for number, (nodes, links) in enumerate(sizes):
            warm_up = write_network(Path(scratch, f"warm-up-{number}"), 3000, 15_000)
            folder = write_network(Path(scratch, str(number)), nodes, links)
            with ProcessPoolExecutor(1, get_context("spawn")) as driver:
                runs.append(run := driver.submit(measure, warm_up, folder, race=number == 1).result())
            seconds = (f"{run[key]:.2f} s" for key in ("read", "model", "pass"))
            print_row(f"{nodes:,}", f"{links:,}", *seconds, *(f"{run[key] / 1e6:,.0f} MB" for key in ("python", "jvm")))
        print_race(Path(scratch, "1"), runs[1])
    print_estimate(sizes[1:], runs[1:])


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
