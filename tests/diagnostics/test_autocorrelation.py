from collections import Counter
from itertools import permutations

import networkx as nx
import numpy as np
import polars as pl
import pytest
from helpers import SHARED_DATA, needs_shared_data, sketch
from scipy.stats import chi2_contingency

import kinwise as kw
from kinwise.diagnostics import paths
from kinwise.diagnostics.autocorrelation import autocorrelation, contingency_coefficient, local_autocorrelation
from kinwise.diagnostics.permutations import measure
from kinwise.diagnostics.snowballs import snowballs


def by_scipy(table):
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    chi2, side = chi2_contingency(table, correction=False).statistic, min(table.shape)
    return np.sqrt(chi2 / (chi2 + table.sum()) * side / (side - 1))


def enumerated(drawn, length):
    """The table of all paths that visit no node twice, by brute force."""
    label = {node: int(name[1:]) for node, name in drawn.nodes.drop_nulls().rows()}
    steps = [step for link in drawn.links.rows() for step in (link, link[::-1])]
    for _, members in drawn.memberships.group_by("entity"):
        steps += permutations(members["id"], 2)
    onward = {node: [far for near, far in steps if near == node] for node in drawn.nodes["id"]}
    walks = [(node,) for node in label]
    for _ in range(length):
        walks = [(*walk, node) for walk in walks for node in onward[walk[-1]] if node not in walk]
    table = np.zeros((3, 3))
    for ends, count in Counter((label[walk[0]], label.get(walk[-1])) for walk in walks).items():
        if ends[1] is not None:
            table[ends] = count
    return table


@pytest.fixture(scope="module")
def drawn():
    return kw.generate(60, 120, classes=3, group_size=15, memberships=40, shown=0.7, seed=1)


def test_the_coefficient_agrees_with_scipy():
    rng = np.random.default_rng(0)
    for shape in [(2, 2), (3, 5), (7, 7)]:
        table = np.pad(rng.integers(1, 40, shape), 1)
        assert contingency_coefficient(table) == pytest.approx(by_scipy(table))


def test_every_path_length_agrees_with_enumeration(drawn):
    for row in kw.diagnose(drawn.network()).by_length.to_dicts():
        table = enumerated(drawn, row["length"])
        assert (row["pairs"], row["sampled"], row["error"]) == (table.sum() / 2, False, 0)
        assert row["autocorrelation"] == pytest.approx(by_scipy(table))


def test_sampled_paths_scatter_as_their_stated_error_says(drawn, monkeypatch):
    monkeypatch.setattr(paths, "MOST_WALKS", 3000)
    table, network = enumerated(drawn, 3), drawn.network()
    walks, rng = paths.Walks(network.links.whole.plain, network.labels), np.random.default_rng(0)
    rows = pl.DataFrame([measure(walks.paths(3, rng), network.labels, rng)[0] for _ in range(12)])
    assert rows["sampled"].all()
    assert rows["pairs"].mean() == pytest.approx(table.sum() / 2, rel=0.02)
    assert 0.5 < np.sqrt((((rows["autocorrelation"] - by_scipy(table)) / rows["error"]) ** 2).mean()) < 1.8


def test_linked_pairs_stay_exact_when_they_are_too_many_to_shuffle(drawn, monkeypatch):
    monkeypatch.setattr(paths, "MOST_WALKS", 50)
    assert kw.diagnose(drawn.network()).autocorrelation == pytest.approx(by_scipy(enumerated(drawn, 1)))


def test_adjusted_homophily_is_networkx_assortativity():
    drawn = kw.generate(200, classes=3, shown=1.0)
    graph = nx.Graph(drawn.links.rows())
    nx.set_node_attributes(graph, dict(drawn.nodes.rows()), "label")
    expected = nx.attribute_assortativity_coefficient(graph, "label")
    assert kw.diagnose(drawn.network()).figures()["adjusted_homophily"] == pytest.approx(expected)


def test_shuffles_agree_with_all_permutations():
    links, classes = [(0, 1), (1, 2), (0, 2), (2, 3), (3, 4), (4, 5), (3, 5)], (0, 0, 0, 1, 1, 1)

    def coefficient(codes):
        table = np.zeros((2, 2))
        np.add.at(table, tuple(np.array(codes)[links].T), 1)
        return by_scipy(table + table.T)

    null = np.array([coefficient(codes) for codes in set(permutations(classes))])
    network = sketch(" ".join(f"n{a}-n{b}" for a, b in links) + " n0=n1=n2=A n3=n4=n5=B")
    row = kw.diagnose(network).by_length.row(0, named=True)
    assert row["shuffled"] == pytest.approx(null.mean(), abs=0.03)
    assert row["p_value"] == pytest.approx((null >= coefficient(classes) - 1e-9).mean(), abs=0.03)


def test_unknown_is_not_a_class():
    row = kw.diagnose(sketch("a-b c-d a-u c-v a=b=A c=d=B")).by_length.row(0, named=True)
    assert (row["autocorrelation"], row["pairs"]) == (1.0, 2)


def test_a_walk_back_to_its_start_is_not_a_pair():
    network = kw.generate(2000, 3000, types=[[0.25] * 4], shown=1.0).network()
    assert kw.diagnose(network).by_length["autocorrelation"].max() < 0.1


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("a-b", "no node is labelled"),
        ("a-b b-c a=b=A", "only one class is labelled"),
        ("a-u b-u a=A b=B", "no pair has both ends labelled"),
        ("a=A b=B", "no pair has both ends labelled"),
        ("a-b c-u a=b=A c=B", "the labelled pairs hold only one class"),
    ],
)
def test_undefined_comes_with_its_reason_and_no_p_value(text, reason):
    diagnosis = kw.diagnose(sketch(text))
    figures = diagnosis.figures()
    assert figures["autocorrelation"] is figures["autocorrelation_p"] is figures["stationarity_p"] is None
    assert reason in diagnosis.verdict()[0]


def test_each_kind_is_measured_alone():
    nodes = pl.DataFrame({"id": list("abcd"), "label": list("AABB")})
    links = pl.DataFrame({"source": list("acab"), "target": list("bdcd"), "kind": ["like"] * 2 + ["unlike"] * 2})
    diagnosis = kw.diagnose(kw.Network(nodes, links, directed=True))
    assert diagnosis.by_kind.select("kind", "homophily").rows() == [("like links", 1), ("unlike links", -1)]
    assert diagnosis.autocorrelation == 0


def test_the_class_table_stands_beside_its_shuffled_shares():
    table = kw.diagnose(sketch("a-b b-c c-d a=b=c=A d=B")).class_table
    assert table.select("class", "neighbour", "pairs").rows() == [
        ("A", "A", 4),
        ("A", "B", 1),
        ("B", "A", 1),
        ("B", "B", 0),
    ]
    assert table["share"].to_list() == pytest.approx([0.8, 0.2, 1, 0])
    assert table["shuffled"].to_list() == pytest.approx([2 / 3, 1 / 3, 1, 0])


def test_a_part_is_measured_like_its_subgraph(drawn):
    network = drawn.network()
    part = snowballs(network, 20)
    local = local_autocorrelation(network, part)
    expected = [autocorrelation(network.among(part == number)) for number in local["part"]]
    assert len(local) == 3
    np.testing.assert_allclose(local["autocorrelation"].to_numpy(), expected)


def test_an_address_shared_by_all_is_never_spelt_out_as_pairs():
    ids = pl.int_range(100_000, eager=True)
    network = kw.Network(pl.DataFrame({"id": ids, "label": ids % 2}), None, pl.DataFrame({"id": ids, "entity": "x"}))
    diagnosis = kw.diagnose(network)
    assert diagnosis.by_length["pairs"][0] == 100_000 * 99_999 / 2
    assert diagnosis.by_length["autocorrelation"].max() < 0.02


@needs_shared_data
def test_cora_ml():
    network = kw.Network(SHARED_DATA / "cora_ml/nodes.csv", SHARED_DATA / "cora_ml/edges.csv")
    assert autocorrelation(network) == pytest.approx(0.949, abs=5e-4)


@needs_shared_data
def test_random_labels_on_cora_are_unrelated_two_steps_apart():
    network = kw.Network(SHARED_DATA / "cora/nodes.csv", SHARED_DATA / "cora/edges.csv")
    labels = pl.DataFrame({"id": network.ids, "label": np.random.default_rng(0).integers(7, size=len(network))})
    assert kw.diagnose(network.with_labels(labels)).by_length["autocorrelation"][1] < 0.05


def test_with_many_classes_a_sample_s_scatter_is_not_taken_for_association(monkeypatch):
    network = kw.generate(1500, 15_000, types=[[1 / 40] * 40], shown=1.0).network()
    exact = kw.diagnose(network).by_length
    monkeypatch.setattr(paths, "MOST_WALKS", 4000)
    sampled = kw.diagnose(network).by_length
    assert sampled["shuffled"][0] == pytest.approx(exact["shuffled"][0], abs=0.05)
    assert sampled["autocorrelation"][1:].max() < 0.25  # the sample's own coefficient is 0.4
