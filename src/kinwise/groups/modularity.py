"""Nested groups by local moves and contraction, down a ladder of resolutions."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from kinwise.groups.contraction import Graph
from kinwise.groups.moving import moved
from kinwise.groups.partition import Groups, count, intersection

# The first resolution is rows / FINEST: a node then stays in a group of s typical nodes only if that holds more than
# s / FINEST of its links.
FINEST = 64
LADDER_STEP = 4
TOLERANCE = 1e-3
# A level is kept only if the next finer one has this many times as many groups.
LEVEL_RATIO = 1.5


class Step(NamedTuple):
    """`graph` is the graph before it, contracted by `group`, which was found at `resolution`."""

    group: np.ndarray
    graph: Graph
    resolution: float


@dataclass(frozen=True)
class Search:
    """One search for groups. With no `resolution`, the links choose it."""

    base: Graph
    resolution: float | None
    largest: int | None
    seed: int

    def groups(self) -> Groups:
        steps, resolution = self._climb_to_best()
        graphs = [self.base, *(step.graph for step in steps)]
        best = self._moved(graphs[-1], None, resolution)
        for step, graph in zip(steps[::-1], graphs[-2::-1], strict=True):
            best = self._moved(graph, best.take(step.group), resolution)
        best = self.base.connected_parts(best)

        finer = [best]
        for level in _composed([step.group for step in steps])[::-1]:
            if count(level) >= LEVEL_RATIO * count(finer[0]):
                finer.insert(0, intersection(level, finer[0]))
        coarser = []
        if self.resolution is None and resolution > 1:
            above = self._climb(self.base.contracted(best), resolution / LADDER_STEP, 1.0, connected=True)
            coarser = _thinned(_composed([best, *(step.group for step in above)]))
        return Groups(finer + coarser, len(finer) - 1, int(self.base.size.sum()), resolution)

    def _climb_to_best(self) -> tuple[list[Step], float]:
        """The steps up to the best level, and the resolution at which to refine it."""
        ladder = self._climb(self.base, np.count_nonzero(self.base.volume) / FINEST, self.resolution or 1.0)
        if self.resolution is not None:
            return list(ladder), self.resolution
        links = int(self.base.links.degree.sum(dtype=np.int64)) // 2
        steps: list[Step] = []
        savings: list[float] = []
        for step in ladder:
            steps.append(step)
            savings.append(_saving(step.graph, links))
            if max(savings) > max(savings[-1], 0):
                steps.pop()
                break
        return steps, _likeliest_resolution(steps[-1].graph) if steps else 1.0

    def _climb(self, graph: Graph, resolution: float, least: float, connected: bool = False) -> Iterator[Step]:
        """Merge at ever lower resolutions, and then at `least` until nothing merges."""
        while True:
            resolution = max(resolution, least)
            group = self._moved(graph, None, resolution)
            if connected and count(group) < len(graph):
                group = graph.connected_parts(group)
            if count(group) < len(graph):
                graph = graph.contracted(group)
                yield Step(group, graph, resolution)
            elif resolution == least:
                return
            resolution /= LADDER_STEP

    def _moved(self, graph: Graph, start: np.ndarray | None, resolution: float) -> np.ndarray:
        return moved(graph, start, resolution, self.largest, self.seed, TOLERANCE)


def _composed(maps: list[np.ndarray]) -> list[np.ndarray]:
    return list(accumulate(maps, lambda below, above: above.take(below)))


def _thinned(levels: list[np.ndarray]) -> list[np.ndarray]:
    """Of the levels after the first, the last and those that differ enough from the ones kept on either side."""
    kept: list[np.ndarray] = []
    for level in levels[:0:-1]:
        if not kept or LEVEL_RATIO * count(kept[0]) <= count(level) <= count(levels[0]) / LEVEL_RATIO:
            kept.insert(0, level)
    return kept


def _densities(graph: Graph) -> tuple[float, float]:
    """How many times as dense as chance the links are inside groups, and between them."""
    inside, expected = np.clip([graph.inside, graph.expected_inside], 1e-9, 1 - 1e-9)
    return inside / expected, (1 - inside) / (1 - expected)


def _saving(graph: Graph, links: int) -> float:
    """Nats saved in describing the links by a degree-corrected planted partition, less the cost of naming the groups."""
    within, between = np.log(_densities(graph))
    sizes = graph.size[(graph.size > 0) & (graph.volume > 0)]
    naming = -(sizes * np.log(sizes / sizes.sum())).sum()
    return float(links * (graph.inside * within + (1 - graph.inside) * between) - naming)


def _likeliest_resolution(graph: Graph) -> float:
    """The resolution at which modularity is that model's likelihood: the logarithmic mean of the two densities."""
    within, between = _densities(graph)
    return max(1.0, float((within - between) / np.log(within / between))) if within > between else 1.0
