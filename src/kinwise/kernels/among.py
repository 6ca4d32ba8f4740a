"""Kernels for iterating over the links among some of the nodes."""

import numpy as np

from kinwise.kernels.jit import kernel


@kernel
def select_links(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    new_column: np.ndarray,
    new_indptr: np.ndarray,
    new_indices: np.ndarray,
    new_weights: np.ndarray,
) -> None:
    """Copy the links of `rows` whose new column is not negative. The new arrays have room for every link."""
    weighted, end = len(weights) > 0, 0
    for i in range(len(rows)):
        for link in range(np.uint64(indptr[rows[i]]), np.uint64(indptr[rows[i] + 1])):
            # Always written, and overwritten if unwanted, which saves a branch that cannot be predicted.
            column = new_column[np.uint32(indices[link])]
            new_indices[np.uint64(end)] = column
            if weighted:
                new_weights[np.uint64(end)] = weights[link]
            end += column >= 0
        new_indptr[i + 1] = end


@kernel
def sum_column(indptr: np.ndarray, indices: np.ndarray, weights: np.ndarray, out: np.ndarray, x: np.ndarray) -> None:
    """`out = A @ x` for a float64 vector, which is small enough to stay in cache without prefetching."""
    weighted = len(weights) > 0
    for row in range(len(indptr) - 1):
        total = 0.0
        for link in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            value = x[np.uint32(indices[link])]
            total += weights[link] * value if weighted else value
        out[row] = total
