"""The weights' posterior mean, under a prior that expects a few signals to matter and most not to.

With few labels the likeliest weights back whichever signal was lucky. The mean backs each as far as it may be right.
It is found by expectation propagation, on a normal likelihood.
"""

import math
from typing import NamedTuple

import numpy as np

# A weight is drawn from one of these half-normals, in units of its signal's spread.
SPREADS, SHARES = np.array([0.003, 0.1, 0.5]), np.array([0.66, 0.24, 0.1])
# Evidence that seems to point the wrong way is nearly always noise, unless labels are many.
DOUBT_OF_NEGATIVES, NEGATIVE_PRECISION = 3e6, 15.0
ROUNDS, DAMPING = 20, 0.4

_erfc = np.vectorize(math.erfc, otypes=[float])


class Prior(NamedTuple):
    """A mixture of half-normals. A negative spread stands for the half below zero."""

    spreads: np.ndarray
    shares: np.ndarray


def prior_given(counts: np.ndarray) -> Prior:
    """For this many labels in each class."""
    telling = max(counts.sum() - counts.max(), 1) / np.sqrt(len(counts) - 1)
    below = (NEGATIVE_PRECISION + DOUBT_OF_NEGATIVES / telling**2) ** -0.5
    return Prior(np.r_[SPREADS, -below], np.r_[SHARES, below])


def posterior_mean(curvature: np.ndarray, pull: np.ndarray, prior: Prior) -> np.ndarray:
    """For the log-likelihood `pull @ w - w @ curvature @ w / 2`."""
    # Each weight's prior is stood in for by a normal one, which is adjusted until it has the same effect.
    own_precision, own_pull = np.full(len(pull), 30.0), np.ones(len(pull))
    for _ in range(ROUNDS):
        covariance = np.linalg.inv(curvature + np.diag(own_precision))
        precision = 1 / np.diag(covariance)
        other_precision = np.maximum(precision - own_precision, 0)
        other_pull = covariance @ (pull + own_pull) * precision - own_pull
        mean, variance = _moments(other_precision[:, None], other_pull[:, None], prior)
        matched = np.maximum(1 / variance - other_precision, 1)
        own_pull += DAMPING * (mean * (matched + other_precision) - other_pull - own_pull)
        own_precision += DAMPING * (matched - own_precision)
    return np.linalg.solve(curvature + np.diag(own_precision), pull + own_pull)


def _moments(precision: np.ndarray, pull: np.ndarray, prior: Prior) -> tuple[np.ndarray, np.ndarray]:
    """The exact mean and variance of each weight, given a normal likelihood of its own."""
    spread = np.sign(prior.spreads) / np.sqrt(precision + prior.spreads**-2)
    z = np.maximum(pull * spread, -30)  # erfc underflows soon after
    log_mass = z**2 / 2 + np.log(_erfc(-z / np.sqrt(2)))
    hazard = np.sqrt(2 / np.pi) * np.exp(-log_mass)
    means, variances = spread * (z + hazard), spread**2 * (1 - hazard * (z + hazard))
    log_mass += np.log(prior.shares * spread / prior.spreads)
    belief = np.exp(log_mass - np.logaddexp.reduce(log_mass, axis=1, keepdims=True))
    mean = (belief * means).sum(axis=1)
    return mean, (belief * (variances + (means - mean[:, None]) ** 2)).sum(axis=1)
