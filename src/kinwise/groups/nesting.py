"""Which levels of a Louvain search are kept, above and below the best one."""

import numpy as np

from kinwise.groups.contraction import Graph
from kinwise.groups.partition import Groups, intersection, typical_size


def nested(
    base: Graph, finer: list[np.ndarray], best: np.ndarray, coarser: list[np.ndarray], resolution: float, ratio: float
) -> Groups:
    """Both lists run from fine to coarse."""
    levels = [best]
    for level in _distinct(base, best, finer[::-1], ratio):
        levels.insert(0, intersection(level, levels[0]))  # refining has moved some rows out of their finer groups
    above = _distinct(base, best, coarser[::-1], ratio)[::-1]
    return Groups(levels + above, len(levels) - 1, base.nodes, resolution)


def _distinct(base: Graph, best: np.ndarray, levels: list[np.ndarray], ratio: float) -> list[np.ndarray]:
    """Those of `levels` whose groups differ in size by `ratio` from `best` and from the ones kept before them."""
    kept, sizes = [], [typical_size(best, base.linked)]
    for level in levels:
        size = typical_size(level, base.linked)
        if all(max(size / other, other / size) >= ratio for other in sizes):
            kept.append(level)
            sizes.append(size)
    return kept
