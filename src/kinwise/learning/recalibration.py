"""A model's probabilities, corrected by how held-out labels with the same scores turned out."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from kinwise.learning.classes import sigmoid

COVERAGE = 0.9
NEWTON_STEPS = 30


class Prior(NamedTuple):
    """How far the true log-odds may lie from the claimed ones, along the logarithm of the rank."""

    deviation: float
    length: float
    unseen: float  # the deviation that no held-out label can reveal, as the final model is not that of a fold


# Chosen with benchmarks/review_hits.py, so that about nine intervals in ten hold.
CALIBRATED, UNCALIBRATED = Prior(0.6, 1.5, 0.2), Prior(2.5, 2.5, 0.2)
CLAIM_WORTH = 30  # labels; with so few checks or fewer, no node is taken to be surer than 98%


class Hits(NamedTuple):
    """How many of some nodes will turn out positive, with a 90% interval."""

    expected: float
    low: int
    high: int


@dataclass(frozen=True, eq=False)
class Recalibration:
    """Gaussian process classification on the bins of `top_ranks`, by Laplace's approximation.

    See Rasmussen and Williams, Gaussian Processes for Machine Learning (2006), section 3.4.
    """

    scores: np.ndarray  # of the bins, ascending
    log_odds: np.ndarray  # the posterior mean at each
    covariance: np.ndarray

    @classmethod
    def fit(cls, ranks: np.ndarray, calibrated: bool) -> Self:
        """The prior mean is the model's claim if it is `calibrated`, and otherwise the share of hits."""
        ranks = ranks[ranks[:, 1] > 0]
        scores, tied = np.unique(ranks[:, 0].round(4), return_inverse=True)
        labels, expected, hits = (np.bincount(tied, column) for column in ranks[:, 1:].T)
        above = np.cumsum(labels[::-1])[::-1]
        if calibrated:
            claimed = _logit(expected / labels)
            start = _logit(expected / labels * (1 - 0.5 / (above + CLAIM_WORTH)))
            to_population = np.clip(scores, _logit(0.0), _logit(1.0)) - claimed
        else:
            start, to_population = np.full(len(scores), _logit((hits.sum() + 0.5) / (above[0] + 1))), 0
        prior, place = CALIBRATED if calibrated else UNCALIBRATED, np.log1p((above - labels / 2) / 10)
        distance = np.sqrt(3) * np.abs(place[:, None] - place) / prior.length
        kernel = prior.deviation**2 * (1 + distance) * np.exp(-distance)  # Matérn 3/2
        shift = np.zeros(len(scores))
        for _ in range(NEWTON_STEPS):
            chance = sigmoid(start + shift)
            curvature = labels * chance * (1 - chance)
            covariance = np.linalg.solve(np.eye(len(scores)) + kernel * curvature, kernel)
            step = covariance @ (curvature * shift + hits - labels * chance) - shift
            shift += step / max(np.abs(step).max(), 1)
        return cls(scores, start + shift + to_population, covariance + prior.unseen**2)

    def chances(self, scores: np.ndarray) -> np.ndarray:
        """The posterior mean of each node's probability. No node is surer than the best held-out labels were."""
        mean, variance = (np.interp(scores, self.scores, x) for x in (self.log_odds, self.covariance.diagonal()))
        return sigmoid(mean / np.sqrt(1 + np.pi * variance / 8))

    def hits(self, scores: np.ndarray, design_effect: float, drift: float = 0.0) -> Hits:
        """A beta-binomial with three sources of variance: each node's luck, luck that nodes share, and the correction.

        `drift` is a further deviation of all the log-odds together.
        """
        chances = self.chances(scores)
        luck, rate = chances * (1 - chances), float(chances.mean())
        nearest = np.interp(scores, self.scores, np.arange(len(self.scores))).round().astype(int)
        slope = np.bincount(nearest, luck, len(self.scores))
        variance = design_effect * luck.sum() + slope @ (self.covariance + drift**2) @ slope
        return Hits(rate * len(scores), *beta_binomial_interval(len(scores), rate, variance))

    def longest_list(self, scores: np.ndarray, precision: float) -> int:
        """How many of these descending scores can be taken with an expected `precision`."""
        holds = np.cumsum(self.chances(scores) - precision) >= 0
        return int(np.flatnonzero(holds).max(initial=-1)) + 1


def _logit(chance: np.ndarray | float) -> np.ndarray:
    chance = np.clip(chance, 1e-6, 1 - 1e-6)  # float32 probabilities say nothing past this
    return np.log(chance / (1 - chance))


def beta_binomial_interval(trials: int, rate: float, variance: float) -> tuple[int, int]:
    """The central interval of the beta-binomial with this variance, or of the binomial if that varies more."""
    correlation = np.clip((variance / (trials * rate * (1 - rate)) - 1) / max(trials - 1, 1), 1e-9, 0.5)
    a, b = np.array([rate, 1 - rate]) * (1 / correlation - 1)
    k = np.arange(trials)
    log_mass = np.r_[0, np.cumsum(np.log((trials - k) * (k + a) / ((k + 1) * (trials - k - 1 + b))))]
    below = np.cumsum(np.exp(log_mass - log_mass.max()))
    low, high = below.searchsorted(below[-1] * np.array([1 - COVERAGE, 1 + COVERAGE]) / 2)
    return int(low), int(high)
