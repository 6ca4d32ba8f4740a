"""Ridge regression on every column of wide attributes, such as words, which keeps what a few directions lose."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from kinwise.evidence.regression import solve_dual
from kinwise.evidence.signal import Seen, Signal
from kinwise.evidence.view import View
from kinwise.kernels.dense import column_means


def wide_regressions(seen: Seen, wide: Any) -> Iterator[Signal]:
    yield _own_columns(seen, wide)
    if not seen.lean and seen.network.relations:
        yield _smoothed_columns(seen, wide)


def _own_columns(seen: Seen, wide: Any) -> Signal:
    def fit() -> np.ndarray:
        rows = wide[seen.labels.known]
        slopes = rows.T @ solve_dual(seen, lambda dual: rows @ (rows.T @ dual), penalty=1.0, steps=8)
        return np.vstack([slopes, -column_means(rows @ slopes)])

    coefficients = seen.learn("wide attributes", fit)
    scores = cache(lambda: wide @ coefficients[:-1] + coefficients[-1])
    return Signal("wide attributes", lambda view: view.own(scores()))


def _smoothed_columns(seen: Seen, wide: Any) -> Signal:
    """The columns after two steps of averaging with the neighbours. They would be dense, so they are never built."""
    whole, known, nodes = seen.network.links.whole, seen.labels.known, len(seen.network)
    size = whole.strength[:, None] + 1

    def averaged(x: np.ndarray) -> np.ndarray:
        return (whole.sum(x) + x) / size

    def one_step_out(slopes: np.ndarray) -> np.ndarray:
        return averaged(np.pad(wide @ slopes, ((0, len(size) - nodes), (0, 0))))

    def slopes_of(dual: np.ndarray) -> np.ndarray:
        x = np.zeros((len(size), dual.shape[1]), np.float32)
        x[known] = dual
        for _ in range(2):  # the transpose of `averaged`
            x = whole.sum(x / size) + x / size
        return wide.T @ x[:nodes]

    def fitted(dual: np.ndarray) -> np.ndarray:
        return averaged(one_step_out(slopes_of(dual)))[known]

    def fit() -> np.ndarray:
        dual = solve_dual(seen, fitted, penalty=0.2, steps=8)
        return np.vstack([slopes_of(dual), -column_means(fitted(dual))])

    coefficients = seen.learn("wide attributes, smoothed", fit)
    said = cache(lambda: one_step_out(coefficients[:-1]))

    def read(view: View) -> np.ndarray:
        return (view.sum(whole, said()) + view.own(said())) / (view.strength(whole) + 1) + coefficients[-1]

    return Signal("wide attributes, smoothed", read)
