"""The delete-a-group jackknife (Kott 2001), over regions of the network. They shape intervals, and no prediction."""

import numpy as np

from kinwise.evaluation.metrics import ClassOutcomes, Outcomes
from kinwise.graph.hashing import mix
from kinwise.groups import find_groups
from kinwise.network import Network
from kinwise.schema.graph import LazyLinks

# These are round numbers. benchmarks/intervals.py and paired_test.py measure the coverage and size that they give.
REGIONS = 20
LARGEST_SHARE = 0.125  # of the nodes, in one group that is kept whole
PLENTY_OF_A_CLASS = 100  # in each region, for the linear approximation
STREAM = 104_729  # keeps the deal apart from every other hash of the ids


def regions(network: Network, scorable: np.ndarray) -> np.ndarray:
    """A region for each `scorable` node: whole groups dealt at random, or their parts if they are too large."""
    unit = network.nodes.keys[scorable]
    for depth, level in enumerate(_levels(network)):
        group = level[scorable] + 1  # 0 for an empty key
        fits = (group > 0) & (np.bincount(group)[group] <= LARGEST_SHARE * len(scorable))
        unit = np.where(fits, mix((group - 1).astype(np.uint64), depth), unit)
    _, position, sizes = np.unique(mix(unit, STREAM), return_inverse=True, return_counts=True)
    region = np.zeros(len(network), np.int8)
    region[scorable] = ((np.cumsum(sizes) - sizes / 2) * REGIONS // len(scorable))[position]
    return region


def _levels(network: Network) -> list[np.ndarray]:
    """Ever coarser groups. In a table, the keys give them, and the graph need not be built."""
    if isinstance(links := network.parts.links, LazyLinks) and (ties := links.database.rows.ties):
        return sorted((key.codes for key in ties.values()), key=lambda codes: -codes.max())
    groups = find_groups(network)
    return list(groups.levels[: groups.best + 1])


def _has_plenty(outcomes: ClassOutcomes, region: np.ndarray) -> bool:
    if outcomes.weights is not None:
        return False
    cells = (int(outcomes.truth.max()) + 1) * REGIONS
    return bool(np.bincount(outcomes.truth * REGIONS + region, minlength=cells).min() >= PLENTY_OF_A_CLASS)


def without_each_region(outcomes: Outcomes, region: np.ndarray, names: list[str]) -> np.ndarray:
    """A row of metrics for each region left out."""
    if not (isinstance(outcomes, ClassOutcomes) and _has_plenty(outcomes, region)):
        return np.array([outcomes.take(np.flatnonzero(region != left)).measure(names) for left in range(REGIONS)])
    # With this many nodes each metric is close to a mean over the regions, which takes one pass in place of twenty.
    parts = [outcomes.take(np.flatnonzero(region == own)) for own in range(REGIONS)]
    sizes = np.array(
        [[part.picked.sum() if name == "precision_at_top" else len(part.truth) for name in names] for part in parts]
    )
    sums = sizes * np.nan_to_num([part.measure(names) for part in parts])
    with np.errstate(invalid="ignore"):
        return (sums.sum(axis=0) - sums) / (sizes.sum(axis=0) - sizes)
