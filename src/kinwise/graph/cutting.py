"""Parts of a network: some of its nodes, or what existed at a date."""

from dataclasses import replace
from typing import Any

import numpy as np

from kinwise.errors import InputError
from kinwise.graph.blocks import Block
from kinwise.graph.label_delay import known_by
from kinwise.graph.links import Links
from kinwise.graph.nodes import Nodes
from kinwise.tables.dates import MOST_STEPS, parse_date

UNDATED = "Nothing in this network has a date. Add a `time` column, or name one with `time=` or --time."


def among(nodes: Nodes, links: Links, kept: np.ndarray) -> tuple[Nodes, Links]:
    if not kept.any():
        raise InputError("That leaves no nodes.")
    nodes = nodes.take(np.flatnonzero(kept))
    return nodes, Links([layer.among(kept) for layer in links.layers], nodes.keys)


def until(nodes: Nodes, links: Links, moment: float) -> tuple[Nodes, Links]:
    """As if the rows dated after `moment` had been deleted."""
    if nodes.times is None and nodes.label_times is None and not any(layer.dated for layer in links.layers):
        raise InputError(UNDATED)
    nodes = replace(known_by(nodes, moment), now=moment)
    links = Links([layer.until(moment) for layer in links.layers], nodes.keys)
    if nodes.times is not None:
        nodes, links = _existing(nodes, links, ~(nodes.times > moment))
    return _existing(nodes, links, nodes.listed | links.linked)


def _existing(nodes: Nodes, links: Links, exists: np.ndarray) -> tuple[Nodes, Links]:
    """An entity exists once it has a member."""
    if not exists.any():
        raise InputError("No node existed by that date.")
    members = (relation.back.degree for relation in links.relations if relation.is_membership)
    return (nodes, links) if exists.all() and all(counts.all() for counts in members) else among(nodes, links, exists)


def first_link_times(links: Links, size: int) -> np.ndarray:
    """When each node got its first link or membership: never if it has none, and always if one has no date."""
    first = np.full(size, np.inf)
    for layer in links.layers:
        directed = layer.backward is not None and layer.entities is None
        for side in filter(None, (layer.forward, layer.backward if directed else None)):
            first = np.minimum(first, np.concatenate(side.map(_earliest_times)))
    return first


def _earliest_times(block: Block) -> np.ndarray:
    earliest = np.full(block.stop - block.start, np.inf)
    filled = np.diff(block.indptr) > 0
    if len(block.times):
        times = np.nan_to_num(block.times, nan=-np.inf)
        earliest[filled] = np.minimum.reduceat(times, block.indptr[:-1][filled])
    else:
        earliest[filled] = -np.inf
    return earliest


def moment(nodes: Nodes, others: list[np.ndarray], date: Any, end: bool) -> float:
    """`date`, read as the nodes' times and the `others` were."""
    options = nodes.options
    times = [times for times in (nodes.times, nodes.label_times, *others) if times is not None]
    # Among counts of steps, 2000 is one more step. As a year, it would let the whole future in.
    if 0 < max((np.fmax.reduce(np.abs(values), initial=0) for values in times), default=0) < MOST_STEPS:
        options = replace(options, time_unit=options.time_unit or "seconds")
    return parse_date(date, options, end=end)
