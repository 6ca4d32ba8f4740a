import networkx as nx
import numpy as np
import polars as pl
import pytest
from helpers import sketch

import kinwise as kw
from kinwise.diagnostics.snowballs import snowballs, usual_sizes
from kinwise.graph.links import Links


def test_the_first_snowball_is_a_ball_and_all_but_the_last_are_full():
    drawn = kw.generate(310)
    network, graph = drawn.network(), nx.Graph(drawn.links.rows())
    part = snowballs(network, 50)
    assert np.bincount(part).tolist() == [50] * 6 + [10]
    first = set(network.ids.filter(part == 0))

    def is_centre(node):
        distance = nx.single_source_shortest_path_length(graph, node)
        return max(distance[other] for other in first) <= min(distance[other] for other in distance.keys() - first)

    assert any(map(is_centre, first))


def test_snowballs_cross_entities_without_counting_them():
    ids = pl.int_range(40, eager=True)
    network = kw.Network(memberships=pl.DataFrame({"id": ids, "entity": ids // 10}))
    assert len(set(zip(snowballs(network, 10), network.ids // 10, strict=True))) == 4


def test_snowballs_follow_the_seed_and_never_the_labels():
    network = kw.generate(200).network()
    assert (snowballs(network, 20) == snowballs(network.hiding(network.labels.known), 20)).all()
    assert (snowballs(network, 20) != snowballs(network, 20, seed=1)).any()


@pytest.mark.parametrize(("shown", "sizes"), [(1.0, [25, 50, 100, 200, 400]), (0.05, [100, 200, 400]), (0.0, [])])
def test_snowballs_are_larger_where_labels_are_scarce(shown, sizes):
    assert usual_sizes(kw.generate(2000, shown=shown).network()) == sizes


@pytest.mark.parametrize("size", [0, 2.5])
def test_a_size_must_be_a_count(size):
    with pytest.raises(kw.InputError, match="whole number above 0"):
        kw.diagnose(sketch("a-b"), sizes=[size])


def test_links_too_many_to_fetch_from_a_cluster_get_no_snowballs(monkeypatch):
    monkeypatch.setattr(Links, "is_local", False)
    monkeypatch.setattr("kinwise.diagnostics.snowballs.MOST_FETCHED_LINKS", 100)
    network = kw.generate(200).network()
    assert kw.diagnose(network).snowballs.is_empty()
    with pytest.raises(kw.InputError, match="at most 100 links"):
        snowballs(network, 20)
