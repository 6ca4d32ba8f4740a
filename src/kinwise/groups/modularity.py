"""Nested groups by local moves and contraction, down a ladder of resolutions.

The search climbs until the levels stop describing the links better, refines that level on the way back down, and
then climbs on from it. Refining first matters: merges decided on rough groups are hard to undo.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import NamedTuple

import numpy as np

from kinwise.groups.connection import connected_parts
from kinwise.groups.contraction import Graph
from kinwise.groups.moving import moved
from kinwise.groups.partition import Groups, count, intersection, typical_size

# The first resolution is rows / FINEST: a node then stays in a group of s typical nodes only if that holds more than
# s / FINEST of its links.
FINEST = 64
LADDER_STEP, HASTY_LADDER_STEP = 3, 8
# A sweep over all the links must add this much modularity to earn another; a cheaper sweep, that much less.
TOLERANCE, HASTY_TOLERANCE = 5e-4, 1e-3
# Above the best level, a contraction must remove this share of the linked rows to be worth its cost.
LEAST_MERGED = 0.1
# A hasty search refines a contracted graph only if that has at most this share of the links of the one below it.
REFINED_SHARE = 0.6
# The typical groups of any two levels that are kept differ in size by this factor.
LEVEL_RATIO = 1.5


class Step(NamedTuple):
    """`graph` is the graph below it, contracted by `group`."""

    group: np.ndarray
    graph: Graph


@dataclass(frozen=True)
class Search:
    """One search for groups. With no `resolution`, the links choose it."""

    base: Graph
    resolution: float | None
    largest: int | None
    seed: int
    hasty: bool

    def groups(self) -> Groups:
        least = self.resolution or 1.0
        # Given a resolution and time, one climb to the top and a refinement of every level does best.
        pausing = self.resolution is None or self.hasty
        steps = self._climb(least, pausing)
        resolution = max(least, likeliest_resolution(steps[-1].graph)) if steps and pausing else least
        best = self._refined(steps, resolution)
        finer, coarser = _composed(steps), []
        del steps
        if self.resolution is not None and resolution > least:
            above = self._climb_from(best, resolution, least)
            best, resolution = self._refined(above, least), least
            finer += _composed(above)
        best = connected_parts(self.base.links, best)
        if resolution > least:
            coarser = _composed(self._climb_from(best, resolution, least))[1:]
        levels = [best]
        for level in self._distinct(best, finer[::-1]):
            levels.insert(0, intersection(level, levels[0]))  # refining has moved some rows out of their finer groups
        above_best = self._distinct(best, coarser[::-1])[::-1]
        return Groups(levels + above_best, len(levels) - 1, int(self.base.size.sum()), resolution)

    def _distinct(self, best: np.ndarray, levels: list[np.ndarray]) -> list[np.ndarray]:
        """Those of `levels` whose groups differ enough in size from `best` and from the ones kept before them."""
        kept, sizes = [], [typical_size(best, self.base.linked)]
        for level in levels:
            size = typical_size(level, self.base.linked)
            if all(max(size / other, other / size) >= LEVEL_RATIO for other in sizes):
                kept.append(level)
                sizes.append(size)
        return kept

    def _climb(self, least: float, to_best: bool) -> list[Step]:
        """Steps from single rows until nothing merges or, if `to_best`, until they describe the links worse."""
        graph, steps, best = self.base, list[Step](), 0.0
        for resolution in self._ladder(graph.linked.sum() / FINEST, least):
            group = self._moved(graph, None, resolution, self.hasty)
            if count(group) < len(graph):
                graph = graph.contracted(group)
                saving = _saving(graph, self.base.entries // 2)
                if to_best and best > max(saving, 0):
                    break
                steps.append(Step(group, graph))
                best = saving
            elif resolution == least:
                break
        return steps

    def _climb_from(self, start: np.ndarray, resolution: float, least: float) -> list[Step]:
        """`start`, and steps above it whose groups are connected."""
        steps = [Step(start, graph := self.base.contracted(start))]
        group = None
        for lower in islice(self._ladder(resolution, least), 1, None):
            group = self._moved(graph, group, lower)
            worthwhile = len(graph) - count(group) > LEAST_MERGED * np.count_nonzero(graph.links.degree)
            if worthwhile or lower == least:
                group = connected_parts(graph.links, group)
                if count(group) == len(graph) and lower == least:
                    break
                steps.append(Step(group, graph := graph.contracted(group)))
                group = None
                if not worthwhile:
                    break
        return steps

    def _refined(self, steps: list[Step], resolution: float) -> np.ndarray:
        """The top step's groups, after merging them and then moving ever smaller pieces between them."""
        graphs = [self.base, *(step.graph for step in steps)]
        group = self._moved(graphs[-1], None, resolution)
        for level in reversed(range(len(steps))):
            group = group.take(steps[level].group)
            if level == 0 or not self.hasty or graphs[level].entries <= REFINED_SHARE * graphs[level - 1].entries:
                group = self._moved(graphs[level], group, resolution)
        return group

    def _moved(self, graph: Graph, start: np.ndarray | None, resolution: float, hasty: bool = False) -> np.ndarray:
        tolerance = (HASTY_TOLERANCE if self.hasty else TOLERANCE) * graph.entries / max(self.base.entries, 1)
        return moved(graph, start, resolution, largest=self.largest, seed=self.seed, tolerance=tolerance, hasty=hasty)

    def _ladder(self, resolution: float, least: float) -> Iterator[float]:
        """Ever lower resolutions, and then `least` for ever."""
        while True:
            yield float(max(resolution, least))
            resolution /= HASTY_LADDER_STEP if self.hasty else LADDER_STEP


def _composed(steps: list[Step]) -> list[np.ndarray]:
    """Each step's groups, over the network's own rows."""
    return list(accumulate((step.group for step in steps), lambda below, above: above.take(below)))


def _densities(graph: Graph) -> tuple[float, float]:
    """How many times as dense as chance the links are inside groups, and between them."""
    inside, expected = np.clip([graph.inside, graph.expected_inside], 1e-9, 1 - 1e-9)
    return inside / expected, (1 - inside) / (1 - expected)


def _saving(graph: Graph, links: int) -> float:
    """Nats saved in describing the links by a degree-corrected planted partition, less the cost of naming groups."""
    within, between = np.log(_densities(graph))
    sizes = graph.linked[graph.linked > 0]
    naming = -(sizes * np.log(sizes / sizes.sum())).sum()
    return float(links * (graph.inside * within + (1 - graph.inside) * between) - naming)


def likeliest_resolution(graph: Graph) -> float:
    """The resolution at which modularity is that model's likelihood: the logarithmic mean of the two densities."""
    within, between = _densities(graph)
    return float((within - between) / np.log(within / between)) if within > between else 1.0
