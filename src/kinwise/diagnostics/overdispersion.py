"""A score test for overdispersion: whether linked pairs agree more in some regions than in others.

It is run on a random maximal matching, whose pairs share no node, and allows for each region's mix of classes.
"""

import math
from typing import NamedTuple

import numpy as np

from kinwise.diagnostics.paths import Paths
from kinwise.kernels.sampling import match_greedily

# Adjoining pairs count as dependent once they are this many standard errors more alike than others of their region,
# on average over the matchings. Chosen against that average's standard deviation under independence, about 0.45.
DEPENDENCE_Z = 0.75
FEWEST_PAIRS, FEWEST_REGIONS = 10, 3  # not tuned: the regression between regions alone uses two of them


class Dependence(NamedTuple):
    z: float = 0.0
    inflation: float = 1.0


def pooled_inflation(estimates: list[Dependence]) -> float:
    """One variance inflation factor for all the matchings, since any single one may miss the dependence."""
    z, inflation = np.mean(estimates or [Dependence()], axis=0)
    return max(1.0, float(inflation)) if z > DEPENDENCE_Z else 1.0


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
    """A greedy maximal matching of the pairs, in random order."""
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


class LinkedPairs(NamedTuple):
    """What is known of each linked pair."""

    region: np.ndarray
    inner: np.ndarray  # whether its second node is in that region too
    agrees: np.ndarray  # whether it is of one class
    class_rate: np.ndarray  # how often the class of its first node agrees, over the whole network


class Overdispersion(NamedTuple):
    """The arrays have one entry per region."""

    p_value: float
    variance: float  # of the regions' true agreement about what is expected of them; noise can make it negative
    dependence: float  # the factor by which adjoining pairs seem to widen the noise, however faintly
    pairs: np.ndarray
    surplus: np.ndarray  # agreeing pairs, less the number expected
    noise: np.ndarray  # the variance of `surplus` by chance


class _Fit(NamedTuple):
    region: np.ndarray  # per matched pair
    residual: np.ndarray
    pairs: np.ndarray  # per region
    leverage: np.ndarray
    dependence: Dependence


def overdispersion_tests(
    links: LinkedPairs, matchings: list[Matching], mix: np.ndarray, least: float = 1
) -> list[Overdispersion]:
    """For each matching with enough pairs, test whether two pairs of one region err to the same side.

    `mix` is each region's mean of `class_rate` over its labelled nodes. The noise is widened by `least` or more.
    """
    fits = [fit for matching in matchings if (fit := _fit(links, matching, mix))]
    inflation = max(least, pooled_inflation([fit.dependence for fit in fits]))
    return [_test(fit, inflation) for fit in fits]


def _fit(links: LinkedPairs, matching: Matching, mix: np.ndarray) -> _Fit | None:
    region, inner, agrees, class_rate = (values[matching.pairs] for values in links)
    pairs = np.bincount(region, minlength=len(mix))
    if len(region) < FEWEST_PAIRS or np.count_nonzero(pairs > 1) < FEWEST_REGIONS:
        return None
    residual, leverage = _residuals(
        region, agrees - agrees.mean(), class_rate - class_rate.mean(), mix - mix[region].mean()
    )
    return _Fit(region, residual, pairs, leverage, matching.dependence(region, residual, inner))


def _test(fit: _Fit, inflation: float) -> Overdispersion:
    region, residual, pairs, leverage, dependence = fit
    square = residual * residual
    s1, s2, s3, s4, s6 = (
        np.bincount(region, power, len(pairs))
        for power in (residual, square, square * residual, square * square, square * square * square)
    )
    # The statistic sums the products of two different residuals of a region, over its size. These are its cumulants.
    size = np.maximum(pairs, 1).astype(np.float64)
    fitted = pairs * leverage
    excess = ((s1**2 - s2) / size + (inflation * (fitted - 1) + 1) * s2 * (size - 1) / size**2).sum()
    variance = (2 * (s2**2 - s4) / size**2 * (1 - fitted)).sum()
    third = ((8 * (s2**3 - 3 * s2 * s4 + 2 * s6) + 4 * (s3**2 - s6)) / size**3 * (1 - fitted)).sum()
    p_value = _upper_tail(excess / inflation / variance**0.5, third / variance**1.5) if variance > 1e-12 else 1.0
    noise = inflation * np.maximum(s2, pairs * square.mean())
    return Overdispersion(p_value, excess / (size - 1).sum(), dependence.inflation, pairs, s1, noise)


def _residuals(
    region: np.ndarray, agrees: np.ndarray, class_rate: np.ndarray, mix: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The residuals of an instrumental-variable regression of agreement, and the leverage of a pair in each region.

    The arguments are centred. The slope that matters is the one between regions, so `mix` is the instrument for it.
    """
    instrument, leverage = mix[region], np.full(len(mix), 1 / len(region))
    if (strength := (instrument * class_rate).sum()) < 1e-12:
        return agrees, leverage
    return agrees - class_rate * (instrument * agrees).sum() / strength, leverage + mix**2 / (instrument**2).sum()


def _upper_tail(z: float, skewness: float) -> float:
    """The tail of a gamma variable with this skewness, `z` deviations out, by Wilson and Hilferty's cube root."""
    skewness = max(skewness, 1e-3)
    normal = 6 / skewness * (math.cbrt(1 + skewness * z / 2) - 1) + skewness / 6
    return math.erfc(normal / math.sqrt(2)) / 2
