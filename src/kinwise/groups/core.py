"""The core of a graph of groups: the rows whose links mostly lead out of them, as those around hubs do.

Chance links such rows to each other more than their volumes predict, so together they make one large, good group. But
each gains only once many others are in. Moves made one at a time can snowball into it; moves made in rounds start many
small groups instead, and pad each with ordinary rows until no two gain by merging.
"""

import numpy as np

from kinwise.groups.contraction import Graph
from kinwise.groups.partition import renumbered


def with_core_merged(graph: Graph, resolution: float, least_gain: float) -> np.ndarray | None:
    """The core as one group and every other row alone, if random links between rows would make that gain enough."""
    if not graph.entries:
        return None
    outward, volume = graph.links.strength / np.float64(graph.total), graph.volume / graph.total
    order = np.argsort(-outward / np.where(volume > 0, volume, 1), kind="stable")
    outward, volume = outward[order], volume[order]
    gains = _between_different(outward) / outward.sum() - resolution * _between_different(volume)
    if gains.max() < least_gain:
        return None
    group = np.arange(len(graph), dtype=np.int32)
    group[order[: gains.argmax() + 1]] = order[0]
    return renumbered(group)


def _between_different(shares: np.ndarray) -> np.ndarray:
    """For each prefix, the sum of the products of its ordered pairs."""
    return np.cumsum(shares) ** 2 - np.cumsum(shares**2)
