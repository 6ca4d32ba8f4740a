"""Arithmetic on tall, narrow arrays, in slices that fit the cache and on all threads."""

from collections.abc import Callable

import numpy as np

from kinwise.kernels.threads import ROWS_PER_SLICE, over_rows


def rowwise(function: Callable[..., np.ndarray], *arrays: np.ndarray, step: int = ROWS_PER_SLICE) -> np.ndarray:
    """`function(*arrays)`, for a function that treats each row by itself."""
    if len(arrays[0]) <= step:
        return function(*arrays)
    first = function(*(array[:1] for array in arrays))
    out = np.empty((len(arrays[0]), *first.shape[1:]), first.dtype)

    def fill(rows: slice) -> None:
        out[rows] = function(*(array[rows] for array in arrays))

    over_rows(fill, len(out), step)
    return out


def row_sums(x: np.ndarray) -> np.ndarray:
    """Each row's sum, as a column. Several times faster than `sum(axis=1)` on short rows."""
    return np.einsum("ij->i", x)[:, None]


def column_sums(x: np.ndarray) -> np.ndarray:
    """Each column's sum, in float64."""
    return sum(over_rows(lambda rows: np.einsum("ij->j", x[rows]).astype(np.float64), len(x)), np.zeros(x.shape[1]))


def column_means(x: np.ndarray) -> np.ndarray:
    """Each column's mean, in float32; 0 if there are no rows."""
    return (column_sums(x) / max(len(x), 1)).astype(np.float32)


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities from log-scale scores, row by row."""

    def of_slice(rows: np.ndarray) -> np.ndarray:
        by_class = np.array(rows.T, order="C")
        by_class -= by_class.max(axis=0)
        np.exp(by_class, out=by_class)
        by_class /= by_class.sum(axis=0)
        return by_class.T

    return np.ascontiguousarray(rowwise(of_slice, scores))
