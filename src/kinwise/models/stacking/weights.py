"""One weight per signal, shared by all classes, and one offset per class, in a softmax."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinwise.kernels.dense import softmax

PRECISION = 15.0  # of the prior on a weight, in units of its signal's spread
OFFSET_PRECISION = 4.0
# Evidence that seems to point the wrong way is nearly always noise, unless labels are many.
DOUBT_OF_NEGATIVES = 3e6
STEPS = 30
UNSEEN_SPREAD = 1.0


class Fit(NamedTuple):
    weights: np.ndarray
    offsets: np.ndarray
    loss: float  # negative log posterior
    curvature: np.ndarray  # of the loss in the weights


@dataclass(frozen=True)
class Problem:
    """Maximum a posteriori softmax regression. The prior is normal, and steeper below zero."""

    scores: np.ndarray  # rows x classes x signals
    codes: np.ndarray
    row_weights: np.ndarray
    base: np.ndarray  # log class shares
    expected: np.ndarray
    precision: float
    negative_precision: float

    def rows(self, chosen: np.ndarray) -> "Problem":
        return Problem(
            self.scores[chosen], self.codes[chosen], self.row_weights[chosen], *list(vars(self).values())[3:]
        )

    def logits(self, weights: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        rows, classes, signals = self.scores.shape
        return (self.scores.reshape(rows * classes, signals) @ weights).reshape(rows, classes) + (self.base + offsets)

    def solve(self, start: Fit | None = None) -> Fit:
        weights, offsets = (self.expected, np.zeros(len(self.base))) if start is None else start[:2]
        loss, probabilities = self._loss(weights, offsets)
        for _ in range(STEPS):
            weight_step, offset_step, curvature = self._newton_step(weights, offsets, probabilities)
            for length in 0.5 ** np.arange(12):
                trial = weights + length * weight_step, offsets + length * offset_step
                new_loss, probabilities = self._loss(*trial)
                if new_loss <= loss:
                    break
            (weights, offsets), gain, loss = trial, loss - new_loss, new_loss
            if gain < 0.05:
                break
        return Fit(weights, offsets, loss, curvature)

    def _loss(self, weights: np.ndarray, offsets: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = softmax(self.logits(weights, offsets))
        misfit = -self.row_weights @ np.log(probabilities[np.arange(len(self.codes)), self.codes] + 1e-300)
        penalty = (
            self.precision * np.sum((weights - self.expected) ** 2)
            + self.negative_precision * np.sum(np.minimum(weights, 0) ** 2)
            + OFFSET_PRECISION * np.sum(offsets**2)
        )
        return float(misfit + penalty / 2), probabilities

    def _newton_step(self, weights: np.ndarray, offsets: np.ndarray, p: np.ndarray) -> tuple[np.ndarray, ...]:
        rows, classes, signals = self.scores.shape
        flat, weighted = self.scores.reshape(rows * classes, signals), p * self.row_weights[:, None]
        errors = weighted.copy()
        errors[np.arange(rows), self.codes] -= self.row_weights
        means, tilted = (p[:, None, :] @ self.scores)[:, 0], flat * weighted.reshape(-1, 1)
        curvature = tilted.T @ flat - (means.T * self.row_weights) @ means + self.precision * np.eye(signals)
        crossed = tilted.reshape(rows, classes, signals).sum(axis=0) - weighted.T @ means
        of_offsets = np.diag(weighted.sum(axis=0) + OFFSET_PRECISION) - weighted.T @ p

        # Solve the offsets out, which leaves a small problem in the weights.
        solved = np.linalg.solve(of_offsets, np.c_[crossed, errors.sum(axis=0) + OFFSET_PRECISION * offsets])
        curvature -= crossed.T @ solved[:, :-1]
        slope = errors.ravel() @ flat + self.precision * (weights - self.expected) - crossed.T @ solved[:, -1]
        negative = weights < 0
        for _ in range(20):  # until the weights that get the steeper prior are the ones that come out negative
            target = np.linalg.solve(
                curvature + np.diag(self.negative_precision * negative), curvature @ weights - slope
            )
            if np.array_equal(target < 0, negative):
                break
            negative = target < 0
        return target - weights, -solved[:, -1] - solved[:, :-1] @ (target - weights), curvature


def standardised(scores: np.ndarray, shares: np.ndarray, row_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scores centred across classes and divided by their spread, and that spread."""
    shares = shares.astype(float)
    centred = scores - (shares @ scores)[:, None]
    # The small addition stands in for a signal that a handful of labels never set off.
    spread = np.sqrt((row_weights @ (shares @ centred**2) + UNSEEN_SPREAD) / (len(scores) + UNSEEN_SPREAD))
    return centred / spread, spread


def negative_precision(counts: np.ndarray) -> float:
    telling = max(counts.sum() - counts.max(), 1) / np.sqrt(len(counts) - 1)
    return float(DOUBT_OF_NEGATIVES / telling**2)


def out_of_fold(problem: Problem, fit: Fit, fold: np.ndarray) -> np.ndarray:
    """Each row's logits, under weights fitted on the other folds."""
    logits = np.empty(problem.scores.shape[:2])
    for number in np.unique(fold):
        apart = problem.rows(fold != number).solve(fit)
        logits[fold == number] = problem.rows(fold == number).logits(apart.weights, apart.offsets)
    return logits
