"""Regions of a network, from its links alone."""

import numpy as np

from kinwise.groups import find_groups
from kinwise.groups.contraction import Graph
from kinwise.groups.modularity import Search
from kinwise.network import Network

FEWEST_REGIONS = 8
# Low enough that groups go on merging until they reach the limit on size.
MERGING_RESOLUTION = 0.05


def find_regions(network: Network, seed: int) -> dict[str, np.ndarray]:
    """Two partitions of the rows of `links.whole`: groups, and areas of neighbouring groups up to an eighth of all."""
    largest = max(2, int(network.links.linked.sum()) // FEWEST_REGIONS)
    groups = find_groups(network, largest=largest, seed=seed)
    coarsest = groups.levels[-1]
    graph = Graph.of(network.links.whole, len(network)).contracted(coarsest)
    merged = Search(graph, MERGING_RESOLUTION, largest, seed, hasty=True).groups()
    return {"areas": merged.levels[merged.best][coarsest], "groups": groups.levels[groups.best]}
