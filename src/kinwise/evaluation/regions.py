"""The regions that the jackknife leaves out in turn. They shape intervals only, and never a prediction."""

import numpy as np

from kinwise.network import Network

REGIONS = 20
LARGEST_SHARE = 0.125


def regions(network: Network, scorable: np.ndarray) -> np.ndarray:
    """A region for each of the `scorable` nodes. Regions are about equal, and cut only groups too large to fit."""
    from kinwise.groups import find_groups

    levels = [level[scorable] for level in find_groups(network).levels]
    place = np.empty(len(scorable))
    place[np.lexsort(levels)] = np.arange(len(scorable))
    middle = place
    for level in levels:
        size = np.bincount(level)[level]
        middle = np.where(size <= LARGEST_SHARE * len(scorable), np.bincount(level, place)[level] / size, middle)
    region = np.zeros(len(network), np.int8)
    region[scorable] = middle * REGIONS // len(scorable)
    return region
