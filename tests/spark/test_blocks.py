"""What only a cluster has: balance, caches, broadcasts and lost executors."""

import gc
import os
import signal
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from spark.agreeing import assert_same_prediction

import kinwise as kw
from kinwise.graph.blocks import LocalBlocks
from kinwise.groups import contraction

pytestmark = pytest.mark.spark


def executors(spark):
    """The executor processes that this test's own Spark started."""
    if not spark.sparkContext.master.startswith("local-cluster"):
        pytest.skip("this master has no executor processes")
    children = psutil.Process(spark.sparkContext._gateway.proc.pid).children()
    # The JVM can have a dead child, whose command line cannot be read.
    return [child for child in children if "ExecutorBackend" in str(child.as_dict(["cmdline"]))]


def cached(spark):
    return set(spark.sparkContext._jsc.getPersistentRDDs())


def test_blocks_are_balanced_by_links(spark):
    spark.conf.set("spark.kinwise.blocks", "4")
    rng = np.random.default_rng(0)
    source = np.r_[np.zeros(9000, int), rng.integers(10_000, size=20_000)]
    links = pl.DataFrame({"source": source, "target": np.r_[1:9001, rng.integers(10_000, size=20_000)]})
    relation = kw.Network(links=links, spark=spark).relations[0]
    work = relation.blocks.map(lambda block: len(block.indices) + len(block.indptr))
    hub_free = sorted(work)[:-1]
    assert len(work) == 4 and max(work) < sum(work) / 4 + 9000 and np.median(hub_free) > sum(work) / 5


@pytest.mark.parametrize("few", [True, False])
def test_links_between_groups_are_totalled_on_executors_and_come_to_the_driver_if_few(spark, monkeypatch, few):
    drawn, group = kw.generate(500, seed=1), np.arange(500, dtype=np.int32) % 5
    local = contraction.links_between(drawn.network().relations[0], group, 500)
    monkeypatch.setattr(contraction, "LOCAL_LINKS_PER_ROW", 0)
    monkeypatch.setattr(contraction, "LOCAL_LINKS_FLOOR", 0)
    monkeypatch.setattr("kinwise.spark.blocks.MOST_GATHERED_TOTALS", 100 if few else 0)
    ours = contraction.links_between(drawn.network(spark=spark).relations[0], group, 500)
    assert isinstance(ours.blocks, LocalBlocks) == few
    np.testing.assert_array_equal(ours.sum(np.eye(5)), local.sum(np.eye(5)))


def test_only_the_blocks_stay_cached_and_they_go_with_their_network(spark):
    gc.collect()
    other = kw.generate(50).network(spark=spark).relations[0]
    other.sum(np.ones(50))
    before = cached(spark)
    relation = kw.generate(50).network(spark=spark).relations[0]
    relation.only(np.arange(5)).sum(np.ones(50))
    assert len(cached(spark) - before) == 1
    del relation
    gc.collect()
    other.sum(np.ones(50))
    assert cached(spark) <= before


def test_a_broadcast_lasts_while_blocks_are_made_with_it_and_no_longer(spark):
    def broadcasts():
        return set(Path(spark.sparkContext._temp_dir).iterdir())

    drawn, x = kw.generate(40_000, 40_000), np.arange(40_000.0)
    relation, rows = drawn.network(spark=spark).relations[0], np.arange(0, 40_000, 2)
    before = broadcasts()
    part = relation.only(rows)
    for _ in range(3):
        np.testing.assert_array_equal(part.sum(x), drawn.network().relations[0].sum(x)[rows])
    assert len(broadcasts() - before) == 1
    del part
    gc.collect()
    relation.sum(x)
    assert broadcasts() <= before


def test_large_results_come_in_several_jobs_and_out_carries_values_in(spark, monkeypatch):
    monkeypatch.setattr("kinwise.spark.jobs.SMALL_RESULT_BYTES", 1000)
    monkeypatch.setattr("kinwise.spark.jobs.heap_bytes", lambda context: 4000)
    drawn, x = kw.generate(2000), np.random.default_rng(0).random((2000, 20))
    ours, local = drawn.network(spark=spark).relations[0], drawn.network().relations[0]
    np.testing.assert_array_equal(ours.sum(x), local.sum(x))

    def add_degree(block, out):
        out += np.diff(block.indptr)[:, None]

    np.testing.assert_array_equal(ours.blocks.fill(add_degree, x.copy()), x + local.degree[:, None])


def test_a_table_that_changes_is_refused_when_it_has_to_be_read_again(spark, tmp_path):
    path = tmp_path / "links.parquet"
    pl.DataFrame({"source": [1, 2], "target": [2, 3]}).write_parquet(path)
    spark.conf.set("spark.kinwise.blocks", "1")  # so that no shuffle keeps a copy
    relation = kw.Network(links=path, spark=spark).relations[0]
    pl.DataFrame({"source": [1, 1], "target": [2, 3]}).write_parquet(path)
    for rdd in spark.sparkContext._jsc.getPersistentRDDs().values():
        rdd.unpersist(True)
    with pytest.raises(kw.InputError, match=r"links\.parquet changed"):
        relation.sum(np.ones(3))


def test_killing_an_executor_in_mid_run_changes_nothing(spark, tmp_path, monkeypatch):
    """The network is large enough for broadcasts, which the new executor must fetch."""
    from kinwise.spark import blocks

    spark.conf.set("spark.kinwise.blocks", "4")
    drawn = kw.generate(40_000, 120_000, seed=1)
    drawn.write(tmp_path, "parquet")
    kept = np.arange(40_000) % 10 > 0
    network = kw.Network(tmp_path / "nodes.parquet", tmp_path / "links.parquet", spark=spark).among(kept)
    relation, results, jobs = network.relations[0], blocks.results, []
    holders = relation.blocks.map(lambda _: psutil.Process().parent().ppid())
    victim = next(process.pid for process in executors(spark) if process.pid == holders[0])

    def die_if_on_victim(task, items):
        if psutil.Process().parent().ppid() == victim:
            os.kill(victim, signal.SIGKILL)
            time.sleep(5)
        return task(items)

    def later_jobs_kill(rdd, task, size):
        """Any from the fourth on, since Spark is free to give the victim no task of one job."""
        jobs.append(rdd)
        return results(rdd, task if len(jobs) < 4 else partial(die_if_on_victim, task), size)

    monkeypatch.setattr(blocks, "results", later_jobs_kill)
    prediction = kw.classify(network, "shrinkage")
    assert_same_prediction(prediction, kw.classify(drawn.network().among(kept), "shrinkage"))
    assert victim not in [process.pid for process in executors(spark)]
