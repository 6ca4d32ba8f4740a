"""Which levels of a Louvain search are kept, above and below the best one."""

import numpy as np

from kinwise.groups.contraction import Graph
from kinwise.groups.partition import Groups, intersection, typical_size

# The typical groups of any two levels that are kept differ in size by this factor.
LEVEL_RATIO = 1.5


def nested(
    base: Graph, finer: list[np.ndarray], best: np.ndarray, coarser: list[np.ndarray], resolution: float
) -> Groups:
    """Both lists run from fine to coarse."""
    levels = [best]
    for level in _distinct(base, best, finer[::-1]):
        levels.insert(0, intersection(level, levels[0]))  # refining has moved some rows out of their finer groups
    above = _distinct(base, best, coarser[::-1])[::-1]
    return Groups(levels + above, len(levels) - 1, base.nodes, resolution)


def _distinct(base: Graph, best: np.ndarray, levels: list[np.ndarray]) -> list[np.ndarray]:
    """Those of `levels` whose groups differ enough in size from `best` and from the ones kept before them."""
    kept, sizes = [], [typical_size(best, base.linked)]
    for level in levels:
        size = typical_size(level, base.linked)
        if all(max(size / other, other / size) >= LEVEL_RATIO for other in sizes):
            kept.append(level)
            sizes.append(size)
    return kept
