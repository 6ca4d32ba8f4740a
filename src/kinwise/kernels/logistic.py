"""Multinomial logistic regression by Newton's method, on features that are known only through their products."""

from typing import NamedTuple

import numpy as np

from kinwise.kernels.dense import row_sums, softmax
from kinwise.kernels.solve import Operator, conjugate_gradients

_INNER_STEPS = 200


class Regression(NamedTuple):
    """Scores are `features @ weights + intercept`, with a column per class."""

    weights: np.ndarray
    intercept: np.ndarray
    converged: bool


def fit_logistic(
    times: Operator, transposed: Operator, codes: np.ndarray, penalty: float, *, steps: int, tolerance: float
) -> Regression:
    """Minimise the summed log loss plus `penalty / 2` times the squared weights: scikit-learn's C is 1/penalty.

    `times(w)` is `features @ w` and `transposed(r)` is `features.T @ r`. Every code up to the greatest must occur.
    Stops when the gradient has shrunk by `tolerance`.
    """
    objective = _Objective(times, transposed, codes, penalty)
    scores = np.zeros((len(codes), objective.basis.shape[1]))
    gradient = objective.pull_back(objective.errors(scores))
    point = np.zeros_like(gradient)  # the weights, then a row for the intercept
    first = size = max(_norm(gradient), 1.0)
    for _ in range(steps):
        # Solving loosely while far from the optimum saves most of the passes over the links.
        direction = objective.newton_step(
            scores, gradient, max(min(0.1, (size / first) ** 0.5), tolerance * first / size / 2)
        )
        change = objective.push_forward(direction)
        length = objective.step_length(point, scores, direction, change)
        point, scores = point + length * direction, scores + length * change
        gradient = objective.pull_back(objective.errors(scores)) + objective.penalised(point)
        if (size := _norm(gradient)) <= tolerance * first:
            break
    by_class = point @ objective.basis.T
    return Regression(by_class[:-1], by_class[-1], size <= tolerance * first)


def _norm(x: np.ndarray) -> float:
    return float(np.square(x).sum() ** 0.5)


class _Objective:
    """Works in an orthonormal basis of the scores that sum to zero, which has one column fewer than the classes."""

    def __init__(self, times: Operator, transposed: Operator, codes: np.ndarray, penalty: float) -> None:
        classes = int(codes.max()) + 1
        self.times, self.transposed = times, transposed
        self.basis = np.linalg.qr(np.eye(classes)[:, :-1] - 1 / classes)[0]
        self.targets = self.basis[codes]
        # With two classes it is usual to penalise one vector of log odds, whose square is twice ours.
        self.penalty = penalty * 2 if classes == 2 else penalty

    def push_forward(self, point: np.ndarray) -> np.ndarray:
        return self.times(point[:-1]) + point[-1]

    def pull_back(self, rows: np.ndarray) -> np.ndarray:
        return np.vstack([self.transposed(rows), rows.sum(axis=0)])

    def penalised(self, point: np.ndarray) -> np.ndarray:
        """The penalty's gradient. The intercept is free."""
        gradient = self.penalty * point
        gradient[-1] = 0
        return gradient

    def errors(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores @ self.basis.T) @ self.basis - self.targets

    def newton_step(self, scores: np.ndarray, gradient: np.ndarray, tolerance: float) -> np.ndarray:
        probabilities = softmax(scores @ self.basis.T)

        def curvature(flat: np.ndarray) -> np.ndarray:
            point = flat.reshape(gradient.shape)
            moved = probabilities * (self.push_forward(point) @ self.basis.T)
            moved -= probabilities * row_sums(moved)
            return (self.pull_back(moved @ self.basis) + self.penalised(point)).reshape(-1, 1)

        step, _ = conjugate_gradients(curvature, -gradient.reshape(-1, 1), steps=_INNER_STEPS, tolerance=tolerance)
        return step.reshape(gradient.shape)

    def step_length(self, point: np.ndarray, scores: np.ndarray, direction: np.ndarray, change: np.ndarray) -> float:
        """About where the objective is least along `direction`, by bisecting its slope, with no pass over the links."""
        pull = self.penalised(direction)
        start, rise = (pull * point).sum(), (pull * direction).sum()
        low, high = 0.0, 2.0
        for _ in range(60):
            middle = (low + high) / 2
            slope = (self.errors(scores + middle * change) * change).sum() + start + middle * rise
            low, high = (middle, high) if slope <= 0 else (low, middle)
            if high - low < low / 16:
                break
        return 1.0 if 1.0 in (low, high) else low
