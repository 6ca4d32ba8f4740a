"""The executors' part of a dated job, run in this process with sorting for a shuffle."""

from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import kinwise as kw
from kinwise.history.columns import columns

workers = pytest.importorskip("kinwise.cluster.workers", reason="needs PySpark")


def batches(table, rows):
    return table.sort_by([("key", "ascending"), ("time", "ascending")]).to_batches(rows)


@pytest.mark.parametrize("hub_rows", [40, 10**6])  # a hub from early on, or a busy entity that never becomes one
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
    hubs = {}
    for key in layout.hub_rows:
        since = pl.col("time").sort().get(hub_rows - 1, null_on_oob=True)
        hubs[plan.target, key] = rows.group_by(id=spelling.keys[key]).agg(since=since).drop_nulls()
    job = workers.Job(plan, {plan.target: spelling}, ["0", "1"], hubs, -np.inf)

    dealt = pa.Table.from_batches(workers.deal(job, job.streams, as_arrow(rows).to_batches()))
    own = pa.Table.from_batches(workers.own_parts(job, as_arrow(rows).to_batches()))
    monkeypatch.setattr("kinwise.cluster.tables.CHUNK_ROWS", 200)
    sizes = [(len(items), is_piece) for items, is_piece in workers._whole_groups(batches(dealt, 50))]
    assert max(sizes)[0] <= 400 and sum(is_piece for _, is_piece in sizes) >= 4
    answers = pa.Table.from_batches(workers.sweep(job, batches(dealt, 50)))
    parts, found = pa.concat_tables([own, answers], promote_options="default"), []
    list(workers.assemble(job, lambda rows, x: found.append(x) or rows, batches(parts, 50)))
    np.testing.assert_allclose(np.vstack(found), columns(history, history.row_of_node), rtol=1e-5, atol=1e-5)
