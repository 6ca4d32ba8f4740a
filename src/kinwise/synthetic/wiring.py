"""Who links to whom, drawn link by link so that absent links cost nothing."""

from collections.abc import Callable

import numpy as np
import polars as pl

Ends = tuple[np.ndarray, np.ndarray]


class Urn:
    """Draws nodes in proportion to their activity, from within a given part of the network."""

    def __init__(self, part: np.ndarray, activity: np.ndarray) -> None:
        order = np.argsort(part, kind="stable").astype(np.int32)
        self.balls = np.repeat(order, activity[order])
        self.sizes = np.bincount(part, activity).astype(np.int64)
        self.starts = np.cumsum(self.sizes) - self.sizes

    def anywhere(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return self.balls[rng.integers(len(self.balls), size=count)]

    def within(self, rng: np.random.Generator, parts: np.ndarray) -> np.ndarray:
        return self.balls[self.starts[parts] + (rng.random(len(parts)) * self.sizes[parts]).astype(np.int64)]


def draw_links(
    rng: np.random.Generator,
    links: int,
    group: np.ndarray,
    node_type: np.ndarray,
    activity: np.ndarray,
    inside: float,
    affinity: float,
) -> Ends:
    """Distinct undirected links, in random order."""
    by_group, by_type = Urn(group, activity), Urn(node_type, activity)

    def inner(count: int) -> Ends:
        source = by_group.anywhere(rng, count)
        return _as_links(source, by_group.within(rng, group[source]))

    def outer(count: int) -> Ends:
        source, target = by_group.anywhere(rng, count), by_group.anywhere(rng, count)
        alike = rng.random(count) < affinity
        target[alike] = by_type.within(rng, node_type[source[alike]])
        return _as_links(source, target)

    keys = _top_up(np.empty(0, np.int64), round(inside * links), inner)
    return _ends(rng.permutation(_top_up(keys, links, outer)))


def draw_memberships(
    rng: np.random.Generator, count: int, group: np.ndarray, activity: np.ndarray, inside: float
) -> Ends:
    """Distinct (node, entity) pairs. Each group has its own entities, of about five members each."""
    groups = int(group.max()) + 1
    per_group, urn = max(1, count // (5 * groups)), Urn(group, activity)

    def draw(size: int) -> Ends:
        member = urn.anywhere(rng, size)
        owner = np.where(rng.random(size) < inside, group[member], rng.integers(groups, size=size))
        return member, owner * per_group + rng.integers(per_group, size=size)

    return _ends(rng.permutation(_top_up(np.empty(0, np.int64), count, draw)))


def _as_links(source: np.ndarray, target: np.ndarray) -> Ends:
    apart = source != target
    return np.minimum(source, target)[apart], np.maximum(source, target)[apart]


def _top_up(keys: np.ndarray, wanted: int, draw: Callable[[int], Ends]) -> np.ndarray:
    """Draw until there are `wanted` distinct pairs, or almost no draw is new."""
    fresh = 0.9
    while len(keys) < wanted and fresh > 0.1:
        count = min(int((wanted - len(keys)) / (0.7 * fresh)), wanted) + 100
        first, second = draw(count)
        drawn = pl.Series(np.concatenate([keys, first.astype(np.int64) << 32 | second]))
        distinct = drawn.unique(maintain_order=True).to_numpy()
        keys, fresh = distinct[:wanted], (len(distinct) - len(keys)) / count
    return keys


def _ends(keys: np.ndarray) -> Ends:
    return (keys >> 32).astype(np.int32), keys.astype(np.int32)
