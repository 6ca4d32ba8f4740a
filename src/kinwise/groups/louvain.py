"""The Louvain method: local moves and contraction, which give nested groups.

Blondel, Guillaume, Lambiotte and Lefebvre (2008), "Fast unfolding of communities in large networks". Two things are
added. The resolution falls from step to step (the ladder), so that small groups form before large ones. And the result
is refined on the way back down, as in Rotta and Noack (2011), "Multilevel local search algorithms for modularity
clustering".
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import NamedTuple

import numpy as np

from kinwise.caching import cached_on
from kinwise.groups.connection import connected_parts
from kinwise.groups.contraction import Graph
from kinwise.groups.core import with_core_merged
from kinwise.groups.local_moves import local_moves
from kinwise.groups.nesting import nested
from kinwise.groups.partition import Groups, count
from kinwise.groups.planted_partition import description_saved, likeliest_resolution
from kinwise.groups.settings import DEFAULTS, LouvainSettings


class Step(NamedTuple):
    """`graph` is the graph below, contracted by `group`. It is None if it was dropped to save memory."""

    group: np.ndarray
    graph: Graph | None
    resolution: float
    entries: int  # of the graph
    describes: bool = True  # whether its groups describe the links better than none do


@dataclass(frozen=True)
class Louvain:
    """One search for groups. With no `resolution`, the links choose it. `fast` takes fewer and rougher steps."""

    base: Graph
    resolution: float | None
    largest: int | None
    seed: int
    fast: bool
    settings: LouvainSettings = DEFAULTS

    def groups(self) -> Groups:
        if self.resolution is not None:
            finer, best = self._at(self.resolution)
            return nested(
                self.base, finer, connected_parts(self.base.links, best), [], self.resolution, self.settings.level_ratio
            )
        finer, best, resolution = self._likeliest(*self._climb(1.0, to_best=True))
        return nested(self.base, finer, best, self._above(best, resolution), resolution, self.settings.level_ratio)

    def best_if_quick(self) -> np.ndarray | None:
        steps, top = self._climb(1.0, to_best=True, most_left=self.settings.quick_share)
        return self._likeliest(steps, top)[1] if steps else None

    def _likeliest(self, steps: list[Step], top: Graph) -> tuple[list[np.ndarray], np.ndarray, float]:
        """The levels up to the one that describes the links best, that one refined, and its resolution."""
        resolution = likeliest_resolution(top) if steps else 1.0
        if self._overshot(steps, resolution):
            *steps, last, _ = steps
            steps.append(last._replace(graph=last.graph or self.base.contracted(_composed([*steps, last])[-1])))
        levels = _composed(steps)
        if self.fast and self.settings.drops_gathering and not self._has_small_groups(steps):
            levels = [level for level, step in zip(levels, steps, strict=True) if step.describes]
        return levels, connected_parts(self.base.links, self._refined(steps, resolution)), resolution

    def _overshot(self, steps: list[Step], likeliest: float) -> bool:
        """Large communities are spared: they only show once the ladder has fallen past their resolution."""
        if not (self.fast and self.settings.undoes_overshoot and len(steps) > 1):
            return False
        return steps[-1].resolution < likeliest and self._has_small_groups(steps)

    def _has_small_groups(self, steps: list[Step]) -> bool:
        return bool(steps) and steps[0].entries <= self.settings.quick_share * self.base.entries

    def _at(self, resolution: float) -> tuple[list[np.ndarray], np.ndarray]:
        """Plain Louvain's levels and their refined top. Unless `fast`, the ladder is tried too, and the better wins."""

        def finished(steps: list[Step]) -> tuple[list[np.ndarray], np.ndarray]:
            return _composed(steps), self._refined(steps, resolution)

        louvain = finished(self._louvain(resolution))
        if self.fast:
            return louvain
        ladder = finished(self._climb(resolution, to_best=False)[0])
        return max(louvain, ladder, key=lambda levels: self.base.contracted(levels[1]).modularity(resolution))

    def _louvain(self, resolution: float) -> list[Step]:
        """Steps at one resolution. Above the first, the better of a climb from single rows and one from the core."""

        def climb(graph: Graph, start: np.ndarray | None) -> tuple[float, list[Step]]:
            steps = []
            while count(group := self._moved(graph, start, resolution)) < len(graph):
                below, graph, start = graph, graph.contracted(group), None
                steps.append(Step(group, graph, resolution, graph.entries))
                if self._stalled(below, graph):
                    break
            return graph.modularity(resolution), steps

        first = self.base.contracted(group := self._moved(self.base, None, resolution))
        core = None if self.largest else with_core_merged(first, resolution, self.settings.tolerance)
        climbs = [climb(first, start) for start in ([None] if core is None else [None, core])]
        return [Step(group, first, resolution, first.entries), *max(climbs, key=lambda climbed: climbed[0])[1]]

    def _climb(self, least: float, to_best: bool, most_left: float = 1.0) -> tuple[list[Step], Graph]:
        """Steps down the ladder until nothing merges or, if `to_best`, they describe the links worse; and their top."""
        graph, steps, best, worth_refining = self.base, list[Step](), 0.0, True
        for resolution in self._ladder(graph.linked.sum() / self.settings.finest, least):
            if graph is self.base:
                group = _first_step(graph, resolution, self.largest, self.seed, self.fast, self.settings)
            else:
                group = self._moved(graph, None, resolution, self.fast)
            if count(group) < len(graph):
                above = graph.contracted(group)
                saved = description_saved(above, self.base.entries // 2)
                if (to_best and best > max(saved, 0)) or above.entries > most_left * self.base.entries:
                    break
                if not worth_refining:
                    steps[-1] = steps[-1]._replace(graph=None)
                worth_refining = not self.fast or above.entries <= self.settings.refined_share * graph.entries
                steps.append(Step(group, above, resolution, above.entries, saved > 0))
                below, graph, best = graph, above, saved
                if resolution == least and self._stalled(below, above):
                    break
            elif resolution == least:
                break
        return steps, graph

    def _stalled(self, below: Graph, above: Graph) -> bool:
        return above.entries > max(self.settings.stalled_share * below.entries, self.base.entries / 2)

    def _above(self, best: np.ndarray, resolution: float) -> list[np.ndarray]:
        """Levels of connected groups, down the ladder from `best` and its resolution."""
        if resolution <= 1:
            return []
        levels, graph, group = [best], self.base.contracted(best), None
        for lower in islice(self._ladder(resolution, 1.0), 1, None):
            group = self._moved(graph, group, lower)
            worthwhile = len(graph) - count(group) > self.settings.least_merged * np.count_nonzero(graph.links.degree)
            if worthwhile or lower == 1:
                group = connected_parts(graph.links, group)
                if count(group) == len(graph) and lower == 1:
                    break
                levels.append(group.take(levels[-1]))
                if not worthwhile:
                    break
                graph, group = graph.contracted(group), None
        return levels[1:]

    def _refined(self, steps: list[Step], resolution: float) -> np.ndarray:
        """The top step's groups, after merging them and then moving ever smaller pieces between them."""
        *below, top = self.base, *(step.graph for step in steps)
        assert top is not None
        group = self._moved(top, None, resolution)
        for step, graph in zip(steps[::-1], below[::-1], strict=True):
            group = group.take(step.group)
            if graph is not None:
                group = self._moved(graph, group, resolution)
        return group

    def _moved(self, graph: Graph, start: np.ndarray | None, resolution: float, fast: bool = False) -> np.ndarray:
        # A sweep over fewer links costs less, so a smaller gain justifies another.
        tolerance = self.settings.tolerance * (1 + self.fast) * graph.entries / max(self.base.entries, 1)
        return local_moves(
            graph,
            start,
            resolution,
            largest=self.largest,
            seed=self.seed,
            tolerance=tolerance,
            fast=fast,
            settings=self.settings,
        )

    def _ladder(self, resolution: float, least: float) -> Iterator[float]:
        """Ever lower resolutions, and then `least` for ever."""
        while True:
            yield float(max(resolution, least))
            resolution /= self.settings.fast_ladder_step if self.fast else self.settings.ladder_step


@cached_on(lambda base: base, 1)
def _first_step(
    base: Graph, resolution: float, largest: int | None, seed: int, fast: bool, settings: LouvainSettings
) -> np.ndarray:
    """Kept, since a full search often follows a quick one that gave up after this step."""
    return Louvain(base, None, largest, seed, fast, settings)._moved(base, None, resolution, fast)


def _composed(steps: list[Step]) -> list[np.ndarray]:
    """Each step's groups, over the network's own rows."""
    return list(accumulate((step.group for step in steps), lambda below, above: above.take(below)))
