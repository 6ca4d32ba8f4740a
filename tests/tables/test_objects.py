from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse
from tables.reading import links, memberships, nodes, refusal

import kinwise as kw
from kinwise import tables


def test_networkx():
    graph = nx.MultiDiGraph([((0, 1), "b", {"weight": np.float32(2)}), ((0, 1), "b", {"source": "ledger"})])
    graph.add_node(3, club=np.int64(1), id="other", shape={"w": 1})
    before = graph.copy()
    read = tables.from_networkx(graph)
    assert read.directed and links(read.links) == [("(0, 1)", "b", 2), ("(0, 1)", "b", 1)]
    assert nodes(read.nodes, label="club") == [("(0, 1)", None), ("b", None), ("3", 1)]
    assert nx.utils.graphs_equal(graph, before)
    assert "Two nodes have the id '1'" in refusal(tables.from_networkx, nx.Graph([(1, "1")]))
    assert links(tables.from_networkx(nx.empty_graph(2)).links) == []


def test_scipy():
    matrix = scipy.sparse.csr_array(([2.0, 0.0, 1.0], [1, 0, 0], [0, 2, 3]), (2, 2))
    read = tables.from_scipy(matrix, pd.Series(["x", pd.NA], dtype="string"), np.array(["a", "b"]))
    assert (read.directed, nodes(read.nodes)) == (True, [("a", "x"), ("b", None)])
    assert links(read.links) == [("a", "b", 2), ("b", "a", 1)]
    assert matrix.indices.tolist() == [1, 0, 0]
    assert tables.from_scipy(matrix + matrix.T).directed is False
    assert memberships(tables.from_scipy(np.array([[0, 1, 1]])).memberships) == [(0, 1), (0, 2)]
    assert "2 rows" in refusal(tables.from_scipy, matrix, ["x"])
    assert "matrix" in refusal(tables.from_scipy, "links.csv")


def test_pyg_shows_only_the_masked_labels():
    data = SimpleNamespace(
        num_nodes=4, edge_index=np.array([[0, 1, 1], [1, 0, 0]]), y=np.array([[0], [1], [-1], [1]]), x=np.eye(4)
    )

    def labels(mask=None):
        return tables.from_pyg(data, mask).nodes["label"].to_list()

    read = tables.from_pyg(data)
    assert (read.directed, links(read.links), read.attributes.shape) == (False, [(0, 1), (1, 0)], (4, 4))
    assert labels() == [0, 1, None, 1]
    data.train_mask = np.array([True, False, True, False])
    assert labels() == [0, None, None, None]
    assert labels([3, 1]) == [None, 1, None, 1]
    assert "mask" in refusal(labels, np.ones((4, 10), bool))


def test_pyg_keeps_kinds_and_times_and_names_what_it_leaves():
    ends = np.array([[0, 1, 0, 1], [1, 0, 1, 0]])
    data = SimpleNamespace(num_nodes=3, edge_index=ends, edge_type=np.array([0, 0, 1, 1]), time=np.array([5, 5, 7, 7]))
    data.edge_attr = np.array([[0.5, 1]] * 4)
    read = tables.from_pyg(data)
    assert not read.directed and links(read.links) == [(0, 1, "0", 5), (1, 0, "0", 5), (0, 1, "1", 7), (1, 0, "1", 7)]
    assert "unused: 'edge_attr_0', 'edge_attr_1'" in kw.Network.from_pyg(data).summary()
    assert links(read.links, weight="edge_attr_0", kind="none", time="none")[0] == (0, 1, 0.5)
    data.edge_type, data.time = np.array([0, 1, 0, 1]), np.array([1, 2, 3])
    read = tables.from_pyg(data)
    assert read.directed and nodes(read.nodes) == [(0, None, 1), (1, None, 2), (2, None, 3)]
    data.time = np.arange(9)
    assert "time has the shape (9,)" in refusal(tables.from_pyg, data)
