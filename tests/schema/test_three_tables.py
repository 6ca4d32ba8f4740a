"""Nodes, links and memberships with late labels, at arrival, and with attributes on links."""

import numpy as np
import polars as pl
import pytest

import kinwise as kw

NODES = pl.DataFrame(
    {"id": list("abcd"), "label": ["ok", "fraud", "ok", "ok"], "time": [1, 2, 5, 8], "ip": [1, 1, 2, 2]}
)
LINKS = pl.DataFrame(
    [
        ("b", "a", 2, -3, "x"),
        ("c", "a", 1, 4, "y"),
        ("a", "b", 7, 1, "x"),
        ("c", "c", 6, 0, "x"),
        ("z", "d", 9, 2, None),
    ],
    ["source", "target", "time", "weight", "note"],
    orient="row",
)
MEMBERSHIPS = pl.DataFrame(
    [("a", "d1", 1), ("b", "d1", 2), ("b", "d2", 6), ("c", "d2", 5), ("c", "d3", 5)],
    ["id", "entity", "time"],
    orient="row",
).with_columns(kind=pl.lit("device"))


def rows_of(network, name):
    """Each row's ids and attributes, its time, and whether that lies an instant before a whole number."""
    database = network.database
    table = database.tables[name]
    ids = [
        [None if code < 0 else database.spaces[key.space][int(code)] for code in key.codes]
        for key in table.keys.values()
    ]
    times = [] if table.times is None else [np.ceil(table.times), table.times % 1 > 0]
    return sorted(zip(*ids, *table.attributes, *times, strict=True), key=str)


def test_only_frauds_with_a_label_time_are_refused_but_positives_alone_are_not():
    nodes = NODES.with_columns(label_time=pl.Series([None, 6, None, None]))
    with pytest.raises(kw.InputError, match="--label-delay"):
        kw.Network(nodes, LINKS.drop("weight"))
    network = kw.Network(nodes, LINKS.drop("weight"), label_delay=2)
    assert network.database is None and network.figures()["labels_per_class"] == {"fraud": 1, "ok": 2}
    assert network.as_of(5).figures()["labels_per_class"] == {"ok": 1}
    assert kw.Network(nodes.with_columns(label=pl.Series(["fraud", "fraud", None, None]))).classes == ["fraud"]


def test_at_arrival_a_node_sees_the_ties_that_came_with_it_and_no_tie_precedes_its_ends():
    network = kw.Network(NODES, LINKS, MEMBERSHIPS, directed=True, weight="none", score_at="arrival", label_delay=0)
    assert rows_of(network, "links") == [
        ("a", "b", 7, False),
        ("b", "a", 2, True),
        ("c", "a", 5, True),
        ("z", "d", 9, True),
    ]
    assert [row[:3] for row in rows_of(network, "nodes")] == [
        ("a", "d1", 1), ("b", "d1", 2), ("c", None, 5), ("d", None, 8), ("z", None, 9),
    ]  # fmt: skip
    assert rows_of(network, "shared device") == [("b", "d2", 6, False), ("c", "d2", 5, True), ("c", "d3", 5, True)]
    earlier = network.until(np.nextafter(5, 0))
    assert rows_of(earlier, "links") == [("b", "a", 2, True)] and rows_of(earlier, "shared device") == []
    assert earlier.figures()["links"] == 1


def test_links_keep_their_attributes_and_a_weight_among_them_may_be_negative(contents, tmp_path):
    nodes, links = NODES.drop("time"), LINKS.drop("time")
    network = kw.Network(nodes, links, directed=True, link_attributes=["weight", "note"])
    assert rows_of(network, "links") == [
        ("a", "b", 1, "x"),
        ("b", "a", -3, "x"),
        ("c", "a", 4, "y"),
        ("z", "d", 2, None),
    ]
    assert rows_of(network.subgraph(["a", "c"]), "links") == [("c", "a", 4, "y")]
    network.prepare(tmp_path / "folder")
    opened = kw.Network(tmp_path / "folder")
    assert contents(opened) == contents(network) and opened.figures() == network.figures()

    one_way, other_way = (
        kw.Network(nodes, table, link_attributes="weight")
        for table in (links, links.reverse().with_columns(source="target", target="source"))
    )
    assert contents(one_way) == contents(other_way)


def test_shared_columns_add_to_links():
    network = kw.Network(NODES, LINKS.drop("weight"), shared=["ip"])
    assert network.database is None and [network.figures()[name] for name in ("links", "memberships")] == [3, 4]
    assert network.as_of(5).figures()["memberships"] == 3
