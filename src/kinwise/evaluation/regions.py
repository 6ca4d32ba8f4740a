"""The regions that the jackknife leaves out in turn. They shape intervals only, and never a prediction."""

import numpy as np

from kinwise.network import Network
from kinwise.network.chance import mix

REGIONS = 20


def regions(network: Network, scorable: np.ndarray) -> np.ndarray:
    """A region for each of the `scorable` nodes: equal runs of them, in an order that keeps each group together."""
    from kinwise.groups import find_groups

    levels = [mix(level[scorable].astype(np.uint64), 0) for level in find_groups(network).levels]
    region = np.zeros(len(network), np.int8)
    region[scorable[np.lexsort(levels)]] = np.arange(len(scorable)) * REGIONS // len(scorable)
    return region
