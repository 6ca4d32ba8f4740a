"""One weight per signal, shared by all classes, and one offset per class, in a softmax."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kinwise.kernels.dense import softmax

OFFSET_PRECISION = 4.0
STEPS = 30


class Fit(NamedTuple):
    weights: np.ndarray
    offsets: np.ndarray
    curvature: np.ndarray  # of the loss in the weights, when the offsets follow them
    following: np.ndarray  # classes x signals: how the offsets follow
    loss: float = np.nan  # the negative log posterior at the mode

    def moved_to(self, weights: np.ndarray) -> "Fit":
        return self._replace(weights=weights, offsets=self.offsets + self.following @ (weights - self.weights))


def log_loss(probabilities: np.ndarray, codes: np.ndarray, row_weights: np.ndarray) -> float:
    return float(-row_weights @ np.log(probabilities[np.arange(len(codes)), codes] + 1e-30))


@dataclass(frozen=True)
class Problem:
    """Softmax regression with a normal prior on each weight."""

    scores: np.ndarray  # rows x classes x signals
    codes: np.ndarray
    row_weights: np.ndarray
    base: np.ndarray  # log class shares
    expected: float
    precision: float

    def rows(self, chosen: np.ndarray) -> "Problem":
        return replace(self, scores=self.scores[chosen], codes=self.codes[chosen], row_weights=self.row_weights[chosen])

    def logits(self, weights: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        rows, classes, signals = self.scores.shape
        return (self.scores.reshape(rows * classes, signals) @ weights).reshape(rows, classes) + (self.base + offsets)

    def solve(self, start: Fit | None = None) -> Fit:
        """The posterior mode, by Newton's method."""
        weights, offsets = start[:2] if start else (np.full(self.scores.shape[2], self.expected), 0 * self.base)
        loss, probabilities = self._loss(weights, offsets)
        for _ in range(STEPS):
            step = self._newton_step(weights, offsets, probabilities)
            for length in 0.5 ** np.arange(12):
                trial = weights + length * step.weights, offsets + length * step.offsets
                new_loss, probabilities = self._loss(*trial)
                if new_loss <= loss:
                    break
            (weights, offsets), gain, loss = trial, loss - new_loss, new_loss
            if gain < 0.05:
                break
        return step._replace(weights=weights, offsets=offsets, loss=loss)

    def likelihood(self, mode: Fit) -> tuple[np.ndarray, np.ndarray]:
        """With the prior taken out, the log-likelihood near the mode is `pull @ w - w @ curvature @ w / 2`."""
        curvature = mode.curvature - self.precision * np.eye(len(mode.weights))
        return curvature, mode.curvature @ mode.weights - self.precision * self.expected

    def _loss(self, weights: np.ndarray, offsets: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = softmax(self.logits(weights, offsets))
        penalty = self.precision * np.sum((weights - self.expected) ** 2) + OFFSET_PRECISION * np.sum(offsets**2)
        return log_loss(probabilities, self.codes, self.row_weights) + float(penalty) / 2, probabilities

    def _newton_step(self, weights: np.ndarray, offsets: np.ndarray, p: np.ndarray) -> Fit:
        rows, classes, signals = self.scores.shape
        flat, weighted = self.scores.reshape(rows * classes, signals), p * self.row_weights[:, None]
        errors = weighted.copy()
        errors[np.arange(rows), self.codes] -= self.row_weights
        means, tilted = (p[:, None, :] @ self.scores)[:, 0], flat * weighted.reshape(-1, 1)
        curvature = tilted.T @ flat - (means.T * self.row_weights) @ means + self.precision * np.eye(signals)
        crossed = tilted.reshape(rows, classes, signals).sum(axis=0) - weighted.T @ means
        of_offsets = np.diag(weighted.sum(axis=0) + OFFSET_PRECISION) - weighted.T @ p

        # Solve the offsets out, which leaves a small problem in the weights.
        solved = -np.linalg.solve(of_offsets, np.c_[crossed, errors.sum(axis=0) + OFFSET_PRECISION * offsets])
        following, alone = solved[:, :-1], solved[:, -1]
        curvature += crossed.T @ following
        slope = errors.ravel() @ flat + self.precision * (weights - self.expected) + crossed.T @ alone
        step = -np.linalg.solve(curvature, slope)
        return Fit(step, alone + following @ step, curvature, following)
