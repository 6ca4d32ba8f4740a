"""Sums over each row's links. An empty `weights` means that every link weighs 1."""

import numpy as np

from kinwise.kernels.jit import AHEAD, LANES, add_lanes, kernel, prefetch


@kernel
def sum_narrow(indptr: np.ndarray, indices: np.ndarray, weights: np.ndarray, out: np.ndarray, x: np.ndarray) -> None:
    """`out = A @ x`, eight columns at a time, with the running sums in registers."""
    width, last = x.shape[1], len(indices) - 1
    weighted, zero, one = len(weights) > 0, x.dtype.type(0), x.dtype.type(1)
    flat = x.reshape(x.size)
    for first in range(0, width, 8):
        # Columns past the end repeat the last one, which is cheaper than a branch.
        top = width - 1
        c0, c1, c2, c3 = first, min(first + 1, top), min(first + 2, top), min(first + 3, top)
        c4, c5, c6, c7 = min(first + 4, top), min(first + 5, top), min(first + 6, top), min(first + 7, top)
        for row in range(len(indptr) - 1):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = zero
            for link in range(indptr[row], indptr[row + 1]):
                coming = np.int64(indices[np.uint64(min(link + AHEAD, last))]) * width
                prefetch(flat, coming + c0)
                prefetch(flat, coming + c7)
                at = np.int64(indices[np.uint64(link)]) * width
                weight = weights[np.uint64(link)] if weighted else one
                s0 += weight * flat[np.uint64(at + c0)]
                s1 += weight * flat[np.uint64(at + c1)]
                if width > 2:
                    s2 += weight * flat[np.uint64(at + c2)]
                    s3 += weight * flat[np.uint64(at + c3)]
                    s4 += weight * flat[np.uint64(at + c4)]
                    s5 += weight * flat[np.uint64(at + c5)]
                    s6 += weight * flat[np.uint64(at + c6)]
                    s7 += weight * flat[np.uint64(at + c7)]
            out[row, c7], out[row, c6], out[row, c5], out[row, c4] = s7, s6, s5, s4
            out[row, c3], out[row, c2], out[row, c1], out[row, c0] = s3, s2, s1, s0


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
    """`out[i, c]` = weight of the links from `i` to nodes of code `c`. Negative codes are not counted."""
    weighted, width = len(weights) > 0, out.shape[1]
    tally = np.zeros(width + 1, np.float32)  # slot 0 takes the unknown, which saves a branch that cannot be predicted
    for row in range(len(indptr) - 1):
        for link in range(indptr[row], indptr[row + 1]):
            code = codes[np.uint64(indices[np.uint64(link)])]
            tally[np.uint64(code + 1)] += weights[np.uint64(link)] if weighted else np.float32(1)
        for column in range(width):
            out[row, column] = tally[column + 1]
            tally[column + 1] = 0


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
