"""Sets of linked pairs that share no node, and the dependence that is left among them."""

import math
from typing import NamedTuple

import numpy as np

from kinwise.diagnostics.paths import Paths
from kinwise.kernels.sampling import match_greedily

# Adjoining pairs count as dependent once they are this many standard errors more alike than others of their region,
# on average over the matchings. By chance, that average has a deviation of about 0.45.
CLEARLY = 0.75


class Dependence(NamedTuple):
    z: float = 0.0
    inflation: float = 1.0


def pooled_inflation(estimates: list[Dependence]) -> float:
    """One factor for all the matchings: with its own, the one that happened to miss the dependence would reject."""
    z, inflation = np.mean(estimates or [Dependence()], axis=0)
    return max(1.0, float(inflation)) if z > CLEARLY else 1.0


class Matching(NamedTuple):
    """Positions in `Paths`, and the couples of those pairs that adjoin: a link joins `pairs[one]` to `pairs[other]`."""

    pairs: np.ndarray
    one: np.ndarray
    other: np.ndarray
    weight: float  # the couples that each stands for, when the links are a sample

    def dependence(self, region: np.ndarray, residual: np.ndarray, inner: np.ndarray) -> Dependence:
        """The factor by which dependence between adjoining pairs widens the variance of a region's summed residuals.

        On a ring or a grid, one boundary between classes cuts several pairs at once. That shows as adjoining pairs
        being more alike than the others in their region. Only `inner` pairs are compared: those that leave their
        region both adjoin less and agree less, which would look the same.
        """
        together = (region[self.one] == region[self.other]) & inner[self.one] & inner[self.other]
        near = residual[self.one[together]] * residual[self.other[together]]
        sizes, sums = (np.bincount(region[inner], weights) for weights in (None, residual[inner]))
        others = (sizes * (sizes - 1)).sum() // 2 - len(near)
        if not (len(near) and others):
            return Dependence()
        gap = near.mean() - (((sums**2).sum() - (residual[inner] ** 2).sum()) / 2 - near.sum()) / others
        if (error := near.std() * math.sqrt(1 / len(near) + 1 / others)) < 1e-12:
            return Dependence()
        return Dependence(gap / error, 1 + 2 * gap * len(near) * self.weight / (residual**2).sum())


def random_matching(linked: Paths, nodes: int, rng: np.random.Generator) -> Matching:
    """Take the pairs in random order, skipping any that shares a node with one already taken."""
    order = rng.permutation(len(linked.first))
    kept = np.zeros(len(order), bool)
    match_greedily(linked.first[order], linked.second[order], np.zeros(nodes, bool), kept)
    pairs, pair_of = order[kept], np.full(nodes, -1)
    pair_of[linked.first[pairs]] = pair_of[linked.second[pairs]] = np.arange(len(pairs))
    ends = pair_of[linked.first], pair_of[linked.second]
    low, high = np.minimum(*ends), np.maximum(*ends)
    couples = np.sort((low << 32 | high)[(low >= 0) & (low < high)])
    couples = couples[np.diff(couples, prepend=-1) > 0]
    return Matching(pairs, couples >> 32, couples.astype(np.int32), linked.total / max(len(order), 1))
