"""Rings: the groups, at whichever level, that hold most positives beyond their share."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from kinwise.errors import InputError
from kinwise.explanation.target import Target
from kinwise.features.ties import Ties
from kinwise.graph.blocks import Pairs, from_pairs
from kinwise.graph.components import components
from kinwise.graph.links import Links
from kinwise.graph.relation import Relation, merged_as_float32
from kinwise.groups import find_groups
from kinwise.groups.partition import members_by_group
from kinwise.network import Network
from kinwise.network.parts import Parts

MOST_MERGED = 200  # nodes; past this, finer groups are not joined into one ring
RINGS_AT_ONCE = 2_000


class Ring(NamedTuple):
    nodes: np.ndarray
    score: float
    joined: int | None = None  # how many of its nodes were not part of it before a date


def start_of(network: Network, since: Any) -> float | None:
    """The first instant of a date, in seconds."""
    if since is None:
        return None
    if network.nodes.times is None and not any(layer.dated for layer in network.links.layers):
        raise InputError("--since needs dates on the nodes, links or memberships. Name their column with --time.")
    return network.moment(since, end=False)


def find_rings(target: Target, is_open: np.ndarray, top: int, since: float | None) -> list[Ring]:
    """The `top` rings by the excess among their members that are still to be reviewed. No two share a node."""
    network = target.network
    value = np.where(target.outcomes < 0, target.chances, target.outcomes).astype(float)
    usual = float(np.clip(value.mean(), 1e-9, 1 - 1e-9))
    ring = _best_partition(network, value, usual)
    members, starts = members_by_group(ring)
    score = _excess(np.bincount(ring, value * is_open), np.bincount(ring, is_open), usual) * (np.diff(starts) > 1)
    ranked = (
        Ring(members[starts[number] : starts[number + 1]], float(score[number]))
        for number in np.argsort(-score, kind="stable")[: np.count_nonzero(score > 1e-6)]
    )
    return list(islice(ranked if since is None else _grown(network, ranked, since), min(top, len(score))))


def _excess(positives: np.ndarray, sizes: np.ndarray, usual: float) -> np.ndarray:
    """Kulldorff's scan statistic: the log-likelihood ratio of a group's share against the usual one, if higher."""
    share = np.clip(positives / np.maximum(sizes, 1), usual, 1 - 1e-12)
    return sizes * (share * np.log(share / usual) + (1 - share) * np.log((1 - share) / (1 - usual)))


def _best_partition(network: Network, value: np.ndarray, usual: float) -> np.ndarray:
    """Going up the levels, a group takes its parts' place if its excess is at least that of every one of them."""
    groups = find_groups(network)
    ring, best = np.zeros(len(network), np.int64), np.zeros(len(network))
    for depth, level in enumerate(groups.levels[: groups.best + 1]):
        group = level[: len(network)]
        sizes = np.bincount(group)
        excess, best_part = _excess(np.bincount(group, value), sizes, usual), np.zeros(len(sizes))
        np.maximum.at(best_part, group, best)
        taken = ((excess >= best_part) & (sizes <= (MOST_MERGED if depth else len(network))))[group]
        ring[taken], best[taken] = group[taken] + np.int64(depth * len(network)), excess[group[taken]]
    return np.unique(ring, return_inverse=True)[1]


def _grown(network: Network, rings: Iterator[Ring], since: float) -> Iterator[Ring]:
    """The rings whose largest connected piece is larger now than it was before `since`."""
    moment = float(np.nextafter(since, -np.inf))
    cut = Links([layer.until(moment) for layer in network.links.layers], network.nodes.keys)
    earlier = network.from_parts(Parts(network.nodes, cut))
    existed = np.ones(len(network), bool) if network.nodes.times is None else ~(network.nodes.times > moment)
    while batch := list(islice(rings, RINGS_AT_ONCE)):
        ring = np.full(len(network), -1)
        for number, each in enumerate(batch):
            ring[each.nodes] = number
        now = _largest_pieces(network, ring, len(batch))
        before = _largest_pieces(earlier, np.where(existed, ring, -1), len(batch))
        joined = now - before * (before > 1)  # one node is no ring
        yield from (each._replace(joined=int(joined[n])) for n, each in enumerate(batch) if now[n] > max(before[n], 1))


def _largest_pieces(network: Network, ring: np.ndarray, rings: int) -> np.ndarray:
    """For each ring, the most members that are connected by links among them and by entities that they share."""
    ties = Ties.of(network, np.flatnonzero(ring >= 0))
    own, size = ring[ties.nodes], len(ties.nodes)
    is_entity = ties.vertex >= len(network)
    inner = is_entity | (ring[np.where(is_entity, 0, ties.vertex)] == own[ties.owner])
    # An entity gets a row for each ring that it serves, so that it joins no two.
    entity = np.unique(ties.vertex.astype(np.int64) * rings + own[ties.owner], return_inverse=True)[1]
    ends = np.where(is_entity, size + entity, ties.nodes.searchsorted(ties.vertex))
    pairs = Pairs(ties.owner[inner].astype(np.int32), ends[inner].astype(np.int32))
    rows = size + len(ties) + 1
    graph = Relation(from_pairs([pairs, pairs.flipped()], (rows, rows)).transform(merged_as_float32), weighted=False)
    piece, largest = components(graph)[:size], np.zeros(rings, int)
    np.maximum.at(largest, own, np.bincount(piece)[piece])
    return largest
