"""Snowball partitions, as in figure 1 of Angin and Neville (2008)."""

import numpy as np

from kinwise.errors import InputError
from kinwise.kernels.sampling import roll_snowballs
from kinwise.network import Network
from kinwise.network.block import Block
from kinwise.network.chance import mix


def snowballs(network: Network, size: int, seed: int = 0) -> np.ndarray:
    """A part number per node, as int32, from the links alone. Every part but the last has `size` nodes.

    A part grows breadth first from a random node, through links of any kind and direction and through shared entities.
    If it runs out of free neighbours, it goes on from another random node.
    """
    if size < 1:
        raise InputError(f"A snowball must hold at least one node, not {size!r}.")
    links = _all_rows(network)
    part = np.full(len(network), -1, np.int32)
    roll_snowballs(links.indptr, links.indices, mix(network.nodes.keys, seed).argsort(), int(size), part)
    return part


def _all_rows(network: Network) -> Block:
    """Each snowball depends on all those before it, so the search needs every row at hand."""
    whole = network.links.whole.plain
    return whole.rows(np.arange(whole.shape[0]))
