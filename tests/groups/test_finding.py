from dataclasses import replace

import networkx as nx
import numpy as np
import polars as pl
import pytest
from helpers import dense, sketch
from planted import communities, network_of
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score

import kinwise as kw
from kinwise.graph import blocks
from kinwise.groups import contraction, find_groups, louvain, named_groups, observed_groups, quick_groups, spectral
from kinwise.groups.connection import connected_parts
from kinwise.groups.contraction import Graph
from kinwise.groups.partition import renumbered
from kinwise.groups.settings import DEFAULTS, LouvainSettings
from kinwise.groups.ties import ties_of

WAYS = [{}, {"fast": True}, {"resolution": 1}, {"resolution": 1, "fast": True}, {"method": "spectral"}]


def recovery(drawn, **settings):
    network = drawn.network()
    found = find_groups(network, **settings).chosen[network.locate(drawn.truth["id"])]
    return adjusted_rand_score(drawn.truth["group"], found)


def parts_of(network, group):
    inner = dense(network.links.whole) * (group[:, None] == group)
    return connected_components(sparse.csr_array(inner))[1]


@pytest.fixture(scope="module")
def mixed():
    """Weighted links, memberships, hubs and lone nodes."""
    drawn = kw.generate(600, 900, memberships=300, tail=2.2, inside=0.7, seed=2)
    return drawn.nodes, drawn.links.with_columns(weight=np.random.default_rng(0).random(900)), drawn.memberships


@pytest.mark.parametrize("settings", [{}, {"fast": True}, {"method": "spectral"}])
def test_a_hundred_planted_groups_of_thirty_are_recovered(settings):
    assert recovery(kw.generate(3000, 15_000, inside=0.85, seed=5), **settings) > 0.93


@pytest.mark.parametrize("size", [10, 100, 750])
def test_the_links_choose_the_resolution(size):
    assert recovery(kw.generate(3000, 12_000 if size == 10 else 30_000, group_size=size, seed=5)) > 0.9


def test_a_ring_of_cliques_is_merged_at_resolution_one_only():
    network = kw.Network.from_networkx(nx.ring_of_cliques(60, 5))
    assert np.bincount(find_groups(network).chosen).tolist() == [5] * 60
    assert find_groups(network, resolution=1).chosen.max() < 40


def test_groups_are_recovered_from_memberships_alone():
    assert recovery(kw.generate(900, 0, memberships=6000, inside=0.9, seed=1)) > 0.9


@pytest.mark.parametrize("method", ["modularity", "spectral"])
def test_entities_with_one_member_do_not_shatter_groups(method):
    drawn = kw.generate(300, 0, memberships=2000, inside=0.95, seed=1)
    own = pl.DataFrame({"id": np.arange(6000) % 300, "entity": np.arange(6000).astype(str)})
    padded = replace(drawn, memberships=pl.concat([drawn.memberships, own]))
    assert recovery(padded, method=method) > max(0.8, recovery(drawn, method=method) - 0.05)


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("resolution", [0.5, 1, 4])
def test_modularity_is_as_high_as_networkx_gets(mixed, resolution, fast):
    network = kw.Network(*mixed)
    graph = nx.from_numpy_array(dense(ties_of(network).links))
    group = find_groups(network, resolution=resolution, fast=fast).levels[-1]
    ours = [np.flatnonzero(group == number).tolist() for number in range(group.max() + 1)]
    theirs = nx.community.louvain_communities(graph, resolution=resolution, seed=0)
    ours, theirs = (nx.community.modularity(graph, parts, resolution=resolution) for parts in (ours, theirs))
    assert ours > 0.985 * theirs


def test_the_groups_around_hubs_become_one_core(monkeypatch):
    drawn = kw.generate(20_000, 200_000, group_size=15, inside=0.4, tail=2.1, seed=1)

    def found():
        network = drawn.network()
        return ties_of(network).contracted(find_groups(network, resolution=1, fast=True).chosen)

    with_core = found()
    monkeypatch.setattr(louvain, "with_core_merged", lambda *_: None)
    without = found()
    assert with_core.modularity() > 1.003 * without.modularity()
    assert with_core.volume.max() > 2 * without.volume.max()


def test_a_core_that_does_harm_is_not_kept(mixed, monkeypatch):
    def found(core):
        monkeypatch.setattr(louvain, "with_core_merged", lambda graph, *_: core(len(graph)))
        return find_groups(kw.Network(*mixed), resolution=1, fast=True).chosen

    np.testing.assert_array_equal(found(lambda rows: np.zeros(rows, np.int32)), found(lambda _: None))


def test_quick_groups_are_the_best_level_of_a_fast_search(mixed):
    network = kw.Network(*mixed)
    quick, full = quick_groups(network), find_groups(network, fast=True)
    np.testing.assert_array_equal(quick.levels, [full.levels[full.best]])


def test_quick_groups_give_up_where_links_are_random():
    links = pl.DataFrame(np.random.default_rng(0).integers(20_000, size=(300_000, 2)), ["source", "target"])
    assert quick_groups(kw.Network(links=links)) is None
    assert quick_groups(kw.generate(20_000, 300_000).network()) is not None


@pytest.mark.parametrize("settings", WAYS)
def test_levels_are_nested_dense_and_connected_from_the_best_up(mixed, settings):
    network = kw.Network(*mixed)
    found = find_groups(network, **settings)
    assert len(found.chosen) == len(network) and (len(found.levels) > 1 or "method" in settings)
    for fine, coarse in zip(found.levels, found.levels[1:], strict=False):
        assert len(set(zip(fine, coarse, strict=True))) == fine.max() + 1 > coarse.max() + 1
    for level in found.levels:
        assert level.dtype == np.int32 and np.bincount(level).all()
    for level in found.levels[found.best :]:
        np.testing.assert_array_equal(parts_of(network, level), level)


@pytest.mark.parametrize("settings", WAYS)
def test_threads_blocks_and_row_order_change_nothing(mixed, settings, monkeypatch):
    monkeypatch.setenv("KINWISE_THREADS", "1")
    expected = find_groups(kw.Network(*mixed), **settings).levels
    monkeypatch.setenv("KINWISE_THREADS", "3")
    monkeypatch.setattr(contraction, "LEAST_BATCH", 1)
    for module in (blocks, contraction):
        monkeypatch.setattr(module, "LINKS_PER_BLOCK", 400)
    shuffled = kw.Network(*(table.sample(fraction=1, shuffle=True, seed=1) for table in mixed))
    np.testing.assert_array_equal(find_groups(shuffled, **settings).levels, expected)


@pytest.mark.parametrize("settings", [{}, {"resolution": 1}])
def test_a_complete_graph_is_contracted_only_a_few_times(settings, monkeypatch):
    contracted, sizes = Graph.contracted, []
    monkeypatch.setattr(Graph, "contracted", lambda graph, group: sizes.append(len(graph)) or contracted(graph, group))
    find_groups(kw.Network(links=pl.DataFrame(np.c_[np.triu_indices(300, 1)], ["source", "target"])), **settings)
    assert len(sizes) < 10


def test_lone_nodes_change_no_group():
    drawn = kw.generate(1000, 2000, seed=1)
    crowded = kw.Network(pl.DataFrame({"id": range(20_000)}), drawn.links)

    def levels(network):
        return [renumbered(level[network.locate(range(1000))]) for level in find_groups(network).levels]

    np.testing.assert_array_equal(levels(crowded), levels(drawn.network()))


@pytest.mark.parametrize("limits", [{}, {"LEAST_BATCH": 1}, {"LOCAL_LINKS_PER_ROW": 0, "LOCAL_LINKS_FLOOR": 0}])
def test_contraction_equals_the_matrix_product(mixed, limits, monkeypatch):
    for name, value in limits.items():
        monkeypatch.setattr(contraction, name, value)
    network = kw.Network(*mixed)
    whole = network.links.whole
    group = renumbered(np.random.default_rng(0).integers(40, size=whole.shape[0]))
    expected = np.eye(40)[group].T @ dense(whole) @ np.eye(40)[group]
    graph = Graph.of(whole, len(network)).contracted(group)
    np.testing.assert_allclose(dense(graph.links), expected * (1 - np.eye(40)), rtol=1e-5)
    assert graph.inside == pytest.approx(expected.trace() / expected.sum(), abs=1e-6)
    assert graph.size.sum() == len(network)


@pytest.mark.parametrize("groups", [1, 2, 5])
def test_connected_parts_equal_scipy(mixed, groups):
    network = kw.Network(*mixed)
    group = np.random.default_rng(0).integers(groups, size=network.links.whole.shape[0], dtype=np.int32)
    np.testing.assert_array_equal(connected_parts(network.links.whole, group), parts_of(network, group))


@pytest.mark.parametrize("method", ["modularity", "spectral"])
def test_no_group_outgrows_largest(method):
    for network in (kw.generate(600, 6000, group_size=200).network(), kw.Network.from_networkx(nx.star_graph(500))):
        assert np.bincount(find_groups(network, method).chosen).max() > 150
        sizes = np.bincount(find_groups(network, method, largest=40).levels[-1])
        assert 15 < sizes.max() <= 40


@pytest.mark.parametrize("settings", WAYS)
def test_components_and_lone_nodes_stay_apart(settings):
    network = sketch("a-b b-c c-a d-e y z")
    group = find_groups(network, **settings).chosen[network.locate(list("abcdeyz"))]
    assert renumbered(group).tolist() == [0, 0, 0, 1, 1, 2, 3]
    assert find_groups(sketch("x y z"), **settings).chosen.tolist() == [0, 1, 2]


@pytest.mark.parametrize("nodes", [60, 400])
def test_the_bisection_follows_the_second_generalised_eigenvector(nodes):
    matrix = dense(kw.generate(nodes, 8 * nodes, group_size=nodes / 2).network().links.whole)
    degrees = np.diag(matrix.sum(axis=1))
    expected = linalg.eigh(degrees - matrix, degrees)[1][:, 1]
    vector = spectral._second_vector(sparse.csr_array(matrix), np.random.default_rng(0).normal(size=nodes))
    assert abs(np.corrcoef(vector, expected)[0, 1]) > 0.9999
    order, graph = np.argsort(vector), nx.from_numpy_array(matrix)
    cuts = spectral._normalised_cuts(sparse.csr_array(matrix), order, np.ones(nodes))
    for size in (1, nodes // 2, nodes - 1):
        assert cuts[size - 1] == pytest.approx(nx.normalized_cut_size(graph, order[:size].tolist()))


def test_observed_groups_come_from_a_column():
    nodes = pl.DataFrame({"id": list("abcde"), "studio": ["x", "y", "x", None, None]})
    network = kw.Network(nodes, pl.DataFrame({"source": ["a"], "target": ["u"]}))
    group = observed_groups(network, "studio").chosen[network.locate(list("abcdeu"))]
    assert renumbered(group).tolist() == [0, 1, 0, 2, 3, 4]
    with pytest.raises(kw.InputError, match="not those in the column"):
        named_groups(network, "studio", largest=3)
    with pytest.raises(kw.InputError, match="studio"):
        named_groups(network, "studios")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "spectrum"}, "Did you mean 'spectral'"),
        ({"resolution": 0}, "above 0"),
        ({"resolution": float("nan")}, "above 0"),
        ({"largest": 2.5}, "whole number"),
        ({"seed": -1}, "seed"),
        ({"method": "spectral", "resolution": 2}, "no resolution"),
        ({"method": "spectral"}, "at most 1 links"),
    ],
)
def test_bad_settings_are_named(settings, message, monkeypatch):
    monkeypatch.setattr(spectral, "MOST_LINKS", 1)
    with pytest.raises(kw.InputError, match=message):
        find_groups(sketch("a-b b-c"), **settings)


def test_a_fast_search_does_not_merge_weak_small_groups():
    network = network_of(*communities(np.random.default_rng(0), 60_000, 480_000, 2, 40, 0.4, 10))
    planted = network.ids.to_numpy() // 40
    mended, merged = (
        adjusted_rand_score(planted, find_groups(network, fast=True, settings=settings).chosen)
        for settings in (DEFAULTS, LouvainSettings(undoes_overshoot=False))
    )
    assert mended > 0.95 > 0.85 > merged
