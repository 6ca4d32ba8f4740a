"""The links that tie nodes together. An entity with one member ties nothing, and would make every cut look good."""

from dataclasses import replace

import numpy as np

from kinwise.caching import per_links
from kinwise.graph.blocks import without
from kinwise.graph.relation import Relation
from kinwise.groups.contraction import Graph
from kinwise.groups.partition import Groups, renumbered
from kinwise.network import Network


@per_links(1)
def ties_of(network: Network) -> Graph:
    """`network.links.whole`, where the rows of entities with one member have no links."""
    whole = network.links.whole
    if (unshared := _unshared(network)).any():
        whole = Relation(whole.blocks.transform(without, unshared, unshared), weighted=whole.weighted)
    return Graph.of(whole, len(network))


def with_unshared_entities(groups: Groups, network: Network) -> Groups:
    """Groups found on `ties_of`, with each entity that has one member put in that member's group."""
    if not len(entities := np.flatnonzero(_unshared(network))):
        return groups
    follows = np.arange(network.links.whole.shape[0])
    follows[entities] = network.links.whole.rows(entities).indices
    return replace(groups, levels=[renumbered(level.take(follows)) for level in groups.levels])


def _unshared(network: Network) -> np.ndarray:
    unshared = network.links.whole.degree == 1
    unshared[: len(network)] = False
    return unshared
