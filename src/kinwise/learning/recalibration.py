"""A model's probabilities, corrected by how held-out labels with the same scores turned out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from kinwise.learning.classes import logit, sigmoid
from kinwise.learning.top_ranks import bins_by_rank, effective_weight

COVERAGE = 0.9
NEWTON_STEPS = 30

_logit = partial(logit, margin=1e-6)  # float32 probabilities say nothing past this

Derivatives = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # probabilities to slope and Fisher information


class Prior(NamedTuple):
    """How far the true log-odds may lie from the claimed ones, along the logarithm of the rank."""

    deviation: float
    length: float
    unseen: float  # the deviation that no held-out label can reveal, as the final model is not that of a fold


# Chosen with benchmarks/review_hits.py, so that about nine intervals in ten hold.
CALIBRATED, SAMPLED, UNCALIBRATED = Prior(0.7, 1.0, 0.2), Prior(2.0, 2.0, 0.25), Prior(2.5, 2.5, 0.2)
PER_SAMPLING = 0.2  # more deviation for each unit by which sampling moved the log-odds: such a fit is less steady
CLAIM_WORTH = 30  # labels, in vouching for a sure claim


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
            to_population = _logit(sigmoid(scores)) - claimed
            excess = _excess(claimed, above)
            prior = CALIBRATED._replace(deviation=CALIBRATED.deviation + PER_SAMPLING * abs(np.median(to_population)))
        else:
            claimed = np.full(len(scores), _logit((hits.sum() + 0.5) / (above[0] + 1)))
            to_population, excess, prior = np.zeros(len(scores)), np.zeros(len(scores)), UNCALIBRATED

        def binomial(chance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return hits - labels * chance, labels * chance * (1 - chance)

        mean, covariance = _laplace(claimed, excess, above - labels / 2, prior, binomial)
        return cls(scores, mean + to_population, covariance)

    @classmethod
    def among_unlabelled(cls, scores: np.ndarray, ranks: np.ndarray, is_hit: np.ndarray, weights: np.ndarray) -> Self:
        """From the `ranks` that weighted held-out labels took among the unlabelled nodes, which have these `scores`.

        Where one class was sampled, few of its labels reach the other's end of the ranking, and each stands for many.
        But the nodes in a bin can be counted, and the weights say how many hits there are in all. So each class's
        labels are a Poisson sample of its nodes in the bin, and the well-labelled class settles the share.
        """
        descending, bins = -np.sort(-scores), bins_by_rank(len(scores))
        means = np.bincount(bins, descending)[bins] / np.bincount(bins)[bins]
        centres, bin_of_rank = np.unique(means.round(4), return_inverse=True)
        sizes, held = np.bincount(bin_of_rank), bin_of_rank[np.minimum(ranks, len(scores) - 1)]
        counts, exposures = [], []
        for own in (is_hit, ~is_hit):
            unit = effective_weight(weights[own])
            counts.append(np.bincount(held[own], weights[own], len(sizes)) / unit)
            exposures.append(sizes / len(scores) * weights.sum() / unit)

        def poisson(p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            slope = (counts[0] - exposures[0] * p) * (1 - p) - (counts[1] - exposures[1] * (1 - p)) * p
            return slope, p * (1 - p) * (exposures[0] * (1 - p) + exposures[1] * p)

        above, claimed = np.cumsum(sizes[::-1])[::-1], _logit(sigmoid(centres))
        excess = _excess(claimed, above / len(scores) * counts[1].sum())
        return cls(centres, *_laplace(claimed, excess, above - sizes / 2, SAMPLED, poisson))

    def chances(self, scores: np.ndarray, offsets: Any = 0.0) -> np.ndarray:
        """The posterior mean of each node's probability. No node is surer than the best held-out labels were.

        `offsets` are log-odds from evidence that the model did not see.
        """
        mean, variance = (np.interp(scores, self.scores, x) for x in (self.log_odds, self.covariance.diagonal()))
        return sigmoid(mean / np.sqrt(1 + np.pi * variance / 8) + offsets)

    def hits(self, scores: np.ndarray, design_effect: float, drift: float = 0.0, offsets: Any = 0.0) -> Hits:
        """A beta-binomial with three sources of variance: each node's luck, luck that nodes share, and the correction.

        `drift` is a further deviation of all the log-odds together.
        """
        chances = self.chances(scores, offsets)
        luck, rate = chances * (1 - chances), float(chances.mean())
        nearest = np.interp(scores, self.scores, np.arange(len(self.scores))).round().astype(int)
        slope = np.bincount(nearest, luck, len(self.scores))
        variance = design_effect * luck.sum() + slope @ (self.covariance + drift**2) @ slope
        return Hits(rate * len(scores), *beta_binomial_interval(len(scores), rate, variance))

    def longest_list(self, scores: np.ndarray, precision: float, offsets: Any = 0.0) -> int:
        """How many of these scores, from the first on, can be taken with an expected `precision`."""
        holds = np.cumsum(self.chances(scores, offsets) - precision) >= 0
        return int(np.flatnonzero(holds).max(initial=-1)) + 1


def _excess(claimed: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The truth lies between a sure claim and what so few labels can vouch for. This is half of that gap."""
    return (claimed - _logit(sigmoid(claimed) * (1 - 0.5 / (labels + CLAIM_WORTH)))) / 2


def _laplace(
    claimed: np.ndarray, excess: np.ndarray, ranks: np.ndarray, prior: Prior, derivatives: Derivatives
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior mean and covariance of the log-odds, by Fisher scoring under a Matérn 3/2 kernel."""
    place = np.log1p(ranks / 10)
    distance = np.sqrt(3) * np.abs(place[:, None] - place) / prior.length
    kernel = prior.deviation**2 * (1 + distance) * np.exp(-distance) + np.outer(excess, excess)
    shift = np.zeros(len(claimed))
    for _ in range(NEWTON_STEPS):
        slope, curvature = derivatives(sigmoid(claimed - excess + shift))
        covariance = np.linalg.solve(np.eye(len(claimed)) + kernel * curvature, kernel)
        step = covariance @ (curvature * shift + slope) - shift
        shift += step / max(np.abs(step).max(), 1)
    return claimed - excess + shift, covariance + prior.unseen**2


def beta_binomial_interval(trials: int, rate: float, variance: float) -> tuple[int, int]:
    """The central interval of the beta-binomial with this variance, or of the binomial if that varies more."""
    correlation = np.clip((variance / (trials * rate * (1 - rate)) - 1) / max(trials - 1, 1), 1e-9, 0.5)
    a, b = np.array([rate, 1 - rate]) * (1 / correlation - 1)
    k = np.arange(trials)
    log_mass = np.r_[0, np.cumsum(np.log((trials - k) * (k + a) / ((k + 1) * (trials - k - 1 + b))))]
    below = np.cumsum(np.exp(log_mass - log_mass.max()))
    low, high = below.searchsorted(below[-1] * np.array([1 - COVERAGE, 1 + COVERAGE]) / 2)
    return int(low), int(high)
