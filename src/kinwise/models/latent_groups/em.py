"""Expectation-maximisation (Dempster, Laird and Rubin 1977) for a mixture of multinomials over fixed groups.

The components are the groups' types, and the observations are their members' labels and attributes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from kinwise.kernels.dense import softmax

# Keeps logarithms finite under pure maximum likelihood.
_EPSILON = 1e-9


class Types(NamedTuple):
    """`p(T)`, and `p(A|T)` with a row per type and the columns of `GroupCounts.counts`."""

    shares: np.ndarray
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class GroupCounts:
    """For each group, how many members have each value of each variable. Missing values are simply not counted."""

    counts: np.ndarray  # the label's columns come first
    widths: list[int]  # of the variables
    smoothing: float = 0.0  # each type's pseudo-count, spread as the overall shares

    @cached_property
    def overall(self) -> np.ndarray:
        return self.normalised(self.counts.sum(axis=0, keepdims=True) + 0.5)[0]

    @cached_property
    def observed(self) -> "GroupCounts":
        """Only the groups that have a count. The others would slow EM down and not change where it ends."""
        return replace(self, counts=self.counts[self.counts.any(axis=1)])

    def normalised(self, counts: np.ndarray) -> np.ndarray:
        """Shares within each variable."""
        totals = np.add.reduceat(counts, np.cumsum([0, *self.widths[:-1]]), axis=1)
        return counts / np.repeat(totals, self.widths, axis=1)

    def scores(self, types: Types) -> np.ndarray:
        """The log of the joint probability of each group's values and each type."""
        return self.counts @ np.log(types.values).T + np.log(types.shares)

    def maximised(self, posterior: np.ndarray) -> Types:
        """The M-step."""
        groups = np.einsum("gt->t", posterior) + self.smoothing + _EPSILON
        values = self.normalised(posterior.T @ self.counts + (self.smoothing + _EPSILON) * self.overall)
        return Types(groups / groups.sum(), values)

    def log_prior(self, types: Types) -> float:
        return self.smoothing * float(np.log(types.shares).sum() + (np.log(types.values) @ self.overall).sum())


def em_steps(data: GroupCounts, types: Types) -> Iterator[tuple[Types, float]]:
    """The iterates of EM, each with its log-likelihood plus the log of the smoothing prior."""
    while True:
        scores = data.scores(types)
        posterior = softmax(scores)
        # Any type's score less its log posterior is the group's log-likelihood; the likeliest loses no precision.
        likeliest = np.arange(len(scores)), scores.argmax(axis=1)
        yield types, float((scores[likeliest] - np.log(posterior[likeliest])).sum()) + data.log_prior(types)
        types = data.maximised(posterior)


def learn_types(
    data: GroupCounts, k: int, restarts: int, seed: int, tolerance: float, most_steps: int
) -> tuple[Types, bool]:
    """The best of several runs, and whether it ended on a step that gained under `tolerance` per counted value."""
    data = data.observed
    enough = tolerance * max(data.counts.sum(), 1)

    def run(start: Types) -> tuple[float, Types, bool]:
        before = -np.inf
        for types, objective in islice(em_steps(data, start), most_steps):
            if objective - before < enough:
                return objective, types, True
            before = objective
        return before, types, False

    runs = [run(start) for start in islice(_starts(data, k, seed), restarts)]
    # The first run that is as good as any, so that rounding cannot choose between two that found the same types.
    best = max(objective for objective, *_ in runs)
    return next((types, converged) for objective, types, converged in runs if objective >= best - 100 * enough)


def _starts(data: GroupCounts, k: int, seed: int) -> Iterator[Types]:
    """Starts for EM: first types tilted towards each class in turn, then types that resemble random groups."""
    shares, classes, order = np.full(k, 1 / k), data.widths[0], np.arange(k)
    tilted = np.tile(data.overall, (k, 1))
    tilt = 0.8 * 0.5 ** (order // classes)
    tilted[:, :classes] *= 1 - tilt[:, None]
    tilted[order, np.argsort(-data.overall[:classes].round(6), kind="stable")[order % classes]] += tilt
    yield Types(shares, tilted)
    rng = np.random.default_rng(seed)
    while len(data.counts):
        examples = data.counts[rng.integers(len(data.counts), size=k)]
        yield Types(shares, data.normalised(examples + data.overall * rng.uniform(1, 3, examples.shape)))
