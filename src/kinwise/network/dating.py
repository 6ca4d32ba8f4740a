"""When nodes appeared, for a network that was read without saying so."""

from dataclasses import replace

import numpy as np

from kinwise.graph.blocks import Block
from kinwise.network.network import Network
from kinwise.network.parts import Parts
from kinwise.tables.dates import parse_times
from kinwise.tables.raw import EXTRA, Cells


def dated_by_column(network: Network, name: str) -> Network:
    """The same network, with this column of the nodes table as each node's time."""
    source = network.nodes.table(name)
    rows = source.read(name)
    rows = rows.with_columns(parse_times(Cells(rows[EXTRA + name], rows["row"], "the nodes table"), source.options))
    times = network.nodes.in_order(rows, "the nodes table", strict=False)
    return _with_times(network, times.to_series().to_numpy())


def dated_by_first_link(network: Network) -> Network:
    """The same network, in which a node appears with its first link or membership, and never if it has none."""
    first = np.full(len(network), np.inf)
    for layer in network.links.layers:
        directed = layer.backward is not None and layer.entities is None
        for side in filter(None, (layer.forward, layer.backward if directed else None)):
            first = np.minimum(first, np.concatenate(side.map(_earliest_times)))
    return _with_times(network, first)


def _earliest_times(block: Block) -> np.ndarray:
    """An undated link has always existed."""
    earliest = np.full(block.stop - block.start, np.inf)
    filled = np.diff(block.indptr) > 0
    if len(block.times):
        times = np.nan_to_num(block.times, nan=-np.inf)
        earliest[filled] = np.minimum.reduceat(times, block.indptr[:-1][filled])
    else:
        earliest[filled] = -np.inf
    return earliest


def _with_times(network: Network, times: np.ndarray) -> Network:
    return network.from_parts(Parts(replace(network.nodes, times=times), network.links))
