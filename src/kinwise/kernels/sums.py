"""Sums over each row's links. An empty `weights` means that every link weighs 1."""

import numpy as np

from kinwise.kernels.jit import AHEAD, LANES, NARROW, add_lanes, add_to_register, kernel, prefetch, register


@kernel
def sum_narrow(indptr: np.ndarray, indices: np.ndarray, weights: np.ndarray, out: np.ndarray, x: np.ndarray) -> None:
    """`out = A @ x`, `NARROW` columns at a time. A short run reads on into the next row, whose sums are not kept."""
    width, last = x.shape[1], len(indices) - 1
    weighted, one, end = len(weights) > 0, x.dtype.type(1), x.size - NARROW
    for first in range(0, width, NARROW):
        columns = min(width - first, NARROW)
        for row in range(len(indptr) - 1):
            total = register(x)
            for link in range(indptr[row], indptr[row + 1]):
                coming = np.int64(indices[np.uint64(min(link + AHEAD, last))]) * width + first
                prefetch(x, coming)
                prefetch(x, coming + NARROW - 1)
                other = np.int64(indices[np.uint64(link)])
                at = other * width + first
                weight = weights[np.uint64(link)] if weighted else one
                if at <= end:
                    add_to_register(total, x, at, weight)
                else:  # the last rows have nothing to read on into
                    for lane in range(NARROW):
                        total[lane] += weight * x[other, min(first + lane, width - 1)]
            for lane in range(NARROW):
                if lane < columns:
                    out[row, np.uint64(first + lane)] = total[lane]


@kernel
def sum_wide(indptr: np.ndarray, indices: np.ndarray, weights: np.ndarray, out: np.ndarray, x: np.ndarray) -> None:
    """`out = A @ x` for at least `LANES` columns. The last run of lanes overlaps the one before, to stay in the row."""
    width, last = x.shape[1], len(indices) - 1
    final, ahead = width - LANES, max(AHEAD * LANES // width, 4)
    total = np.zeros(width + LANES, x.dtype)
    for row in range(len(indptr) - 1):
        for link in range(indptr[row], indptr[row + 1]):
            coming = np.int64(indices[np.uint64(min(link + ahead, last))]) * width
            at = np.int64(indices[np.uint64(link)]) * width
            weight = weights[np.uint64(link)] if len(weights) else np.float32(1)
            for first in range(0, final, LANES):
                prefetch(x, coming + first)
                add_lanes(total, first, x, at + first, weight)
            prefetch(x, coming + final)
            prefetch(x, coming + width - 1)
            add_lanes(total, width, x, at + final, weight)
        for column in range(final):
            out[row, column] = total[column]
        for lane in range(LANES):
            out[row, np.uint64(final + lane)] = total[np.uint64(width + lane)]
        for column in range(len(total)):
            total[column] = 0


@kernel
def count_codes(
    indptr: np.ndarray, indices: np.ndarray, weights: np.ndarray, out: np.ndarray, codes: np.ndarray
) -> None:
    """Adds to `out[i, c]` the weight of the links from `i` to nodes of code `c`. Negative codes are not counted."""
    weighted = len(weights) > 0
    for row in range(len(indptr) - 1):
        for link in range(indptr[row], indptr[row + 1]):
            code = codes[np.uint64(indices[np.uint64(link)])]
            weight = weights[np.uint64(link)] if weighted else np.float32(1)
            out[row, np.uint64(max(code, 0))] += weight * np.float32(code >= 0)  # a branch could not be predicted


@kernel
def least_neighbour(
    indptr: np.ndarray, indices: np.ndarray, _weights: np.ndarray, out: np.ndarray, values: np.ndarray
) -> None:
    """`out[i]` = the least of `values` over the neighbours of `i`, where 0 is the least possible."""
    for row in range(len(indptr) - 1):
        least = 2**31 - 1
        for link in range(indptr[row], indptr[row + 1]):
            least = min(least, values[indices[link]])
            if least == 0:
                break
        out[row] = least
