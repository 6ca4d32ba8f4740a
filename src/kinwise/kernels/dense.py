"""Row-wise arithmetic on tall, narrow arrays, where NumPy's own reductions are slow."""

import numpy as np

from kinwise.kernels.threads import over_rows


def row_sums(x: np.ndarray) -> np.ndarray:
    """Each row's sum, as a column."""
    return np.einsum("ij->i", x)[:, None]


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities from log-scale scores, row by row."""
    out = np.empty_like(scores)

    def fill(rows: slice) -> None:
        by_class = np.array(scores[rows].T, order="C")
        by_class -= by_class.max(axis=0)
        np.exp(by_class, out=by_class)
        by_class /= by_class.sum(axis=0)
        out[rows] = by_class.T

    over_rows(fill, len(scores))
    return out
