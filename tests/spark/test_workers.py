"""The executors' part of a dated job, run in this process with sorting for a shuffle."""

from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import kinwise as kw
from kinwise.history.columns import columns

workers = pytest.importorskip("kinwise.cluster.workers", reason="needs PySpark")
shuffling = pytest.importorskip("kinwise.cluster.shuffling")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(shuffling, "BLOCK_BYTES", 400)
    monkeypatch.setattr(shuffling, "CHUNK_BYTES", 5000)


def batches(table, rows):
    return table.sort_by([("key", "ascending"), ("time", "ascending")]).to_batches(rows)


@pytest.mark.parametrize("hub_rows", [40, 10**6])  # a hub from early on, or a busy entity that never becomes one
@pytest.mark.slow
def test_an_entity_that_comes_in_pieces_gets_the_features_of_one_sweep(monkeypatch, hub_rows):
    from kinwise.cluster.tables import Spelling, as_arrow
    from kinwise.history.logs import History

    drawn = kw.generate_orders(1500, hub=0.33, fraud=0.1, seed=2)
    orders = drawn.orders.with_columns(pl.col("ts").dt.truncate("2d"))
    network = replace(drawn, orders=orders).network()
    plan = kw.Auto().fit(network).history_.plan
    layout = replace(plan.layout, hub_rows=dict.fromkeys(plan.layout.hub_rows, hub_rows))
    plan = replace(plan, layouts={plan.target: layout})
    history = History.of(plan, network.database, network.labels, network.nodes.label_times)

    spelling = Spelling(plan.target, network.database.schema[plan.target], network.nodes.label_delay)
    rows = spelling.checked(orders).with_columns(arrival=pl.int_range(pl.len()))
    for column in (spelling.keys[key] for key in layout.hub_rows):
        is_hub = pl.col("time").rank("min").over(column) > hub_rows
        rows = rows.with_columns(is_hub.alias(f"{column}_is_hub"))
    rows = rows.with_columns(asked=pl.col("row") % 3 == 0)
    job = workers.Job(plan, {plan.target: spelling}, {plan.target: len(rows)}, ["0", "1"])
    bits = workers.wanted_bits(job, 1024, as_arrow(rows.filter("asked")).to_batches())
    job = replace(job, wanted=next(workers.bloom_filter(1024, bits))["data"][0].as_py())
    assert 0.5 < job.is_wanted(job.keys(plan.target, "card", rows)).mean() < 0.9

    monkeypatch.setattr("kinwise.cluster.tables.CHUNK_ROWS", 400)
    dealt = pa.Table.from_batches(workers.deal(job, job.streams, as_arrow(rows).to_batches(400)))
    own = pa.Table.from_batches(workers.own_parts(job, as_arrow(rows.filter("asked")).to_batches()))
    answers = pa.Table.from_batches(workers.sweep(job, batches(dealt, 5)))
    parts, found = pa.concat_tables([own, answers], promote_options="default"), []
    scored = list(workers.assemble(job, lambda rows, x: found.append(x) or rows, batches(parts, 50)))
    asked = rows.sort("row")["asked"].to_numpy()
    assert pa.Table.from_batches(scored)["id"].to_pylist() == network.ids.filter(asked).cast(pl.String).to_list()
    np.testing.assert_allclose(
        np.vstack(found), columns(history, np.arange(len(history.rows.times))[asked]), rtol=1e-5, atol=1e-5
    )


def test_blocks_merge_into_sorted_items_and_a_hub_is_never_held_whole():
    rng, dtype = np.random.default_rng(0), shuffling.item_type(("number", np.int64))
    items = np.zeros(6000, dtype)
    keys = rng.integers(2**63, size=300) & ~7
    items["key"] = np.where(rng.random(6000) < 1 / 3, keys[0], rng.choice(keys, 6000) + rng.integers(2, size=6000))
    items["time"], items["number"] = rng.integers(500, size=6000), range(6000)
    runs = [shuffling.packed(shuffling.in_order(run), 0, 3) for run in np.split(items, 6)]
    blocks, chunks = pa.Table.from_batches(runs), []
    for task in range(3):
        chunks += shuffling.merged(batches(blocks.filter(pa.array(np.equal(blocks["task"], task))), 4), {0: dtype})
    parts = [chunk.items[0] for chunk in chunks]
    found = np.concatenate(parts)
    assert found[["key", "time"]].tolist() == sorted(items[["key", "time"]].tolist())
    assert sorted(found.tolist()) == sorted(items.tolist()) and max(map(len, parts)) < 400
    for chunk, part in zip(chunks, parts, strict=True):
        same = np.isin(items["key"], part["key"])
        if chunk.is_piece:
            same &= np.isin(items["time"], part["time"]) & (items["key"] == part["key"][0])
        assert same.sum() == len(part)
