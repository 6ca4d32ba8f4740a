"""Compare a network on Spark with the same tables read locally."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import kinwise as kw


def rich_tables(nodes=120, seed=5):
    """Two kinds of weighted, dated links with repeats, loops and zero weights, and two kinds of entity."""
    drawn, rng = (
        kw.generate(nodes, 4 * nodes, memberships=nodes, shown=0.4, text_ids=True, seed=seed),
        np.random.default_rng(seed),
    )
    links = pl.concat(
        [drawn.links, drawn.links.head(30), pl.DataFrame({"source": ["n1", "new"], "target": ["n1", "n2"]})]
    )
    links = links.with_columns(
        weight=rng.integers(4, size=len(links)) / 2,
        kind=pl.Series(rng.choice(["pays", "calls"], len(links))),
        time=rng.integers(2020, 2025, len(links)),
    )
    shared = drawn.memberships.with_columns(kind=pl.Series(rng.choice(["device", "address"], nodes)))
    return drawn.nodes, links, shared


def as_frames(spark, *tables, partitions=None):
    frames = [spark.createDataFrame(table.to_arrow()) for table in tables]
    return [frame.repartition(partitions) for frame in frames] if partitions else frames


def assert_same_network(ours, local):
    assert not ours.links.is_local
    assert ours.ids.equals(local.ids, check_dtypes=True)
    np.testing.assert_array_equal(ours.links.vertex_keys, local.links.vertex_keys)
    said, expected = (
        sorted(line for line in each.summary().splitlines() if "Spark" not in line) for each in (ours, local)
    )
    assert said == expected
    for relation, twin in zip(ours.relations, local.relations, strict=True):
        rows = np.arange(twin.shape[0])
        for mine, theirs in zip(relation.rows(rows), twin.rows(rows), strict=True):
            np.testing.assert_allclose(mine, theirs, rtol=1e-6)


def assert_same_prediction(ours, local):
    assert_frame_equal(ours.to_polars(), local.to_polars(), rel_tol=0, abs_tol=1e-4)


def assert_same_error(on_spark, locally, match):
    with pytest.raises(kw.InputError, match=match) as expected:
        locally()
    with pytest.raises(kw.InputError) as raised:
        on_spark()
    assert str(raised.value) == str(expected.value)
