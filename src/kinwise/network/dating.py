"""When nodes appeared, for a network that was read without saying so."""

from dataclasses import replace

import numpy as np

from kinwise.graph.cutting import first_link_times
from kinwise.network.network import Network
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
    return _with_times(network, first_link_times(network.links, len(network)))


def _with_times(network: Network, times: np.ndarray) -> Network:
    return network.with_nodes(replace(network.nodes, times=times))
