"""Kernels for iterating over the links among some of the nodes."""

from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from kinwise.kernels.jit import AHEAD, kernel, prefetch

# The running totals of this many rows' links stay in the L1 cache.
_WINDOW = 128


def _registers(_context: Any, lanes: Any) -> Any:
    """A float64 zero for each item of a tuple. Its length is known when compiling, so loops over them unroll."""

    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        zeros = cgutils.pack_array(builder, [context.get_constant(types.float64, 0)] * len(lanes))
        return cgutils.gep_inbounds(builder, cgutils.alloca_once_value(builder, zeros), 0, 0)

    return types.CPointer(types.float64)(lanes), generate


registers: Any = intrinsic(_registers)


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
def sum_columns(
    indptr: np.ndarray, indices: np.ndarray, weights: np.ndarray, out: np.ndarray, x: np.ndarray, lanes: tuple[int, ...]
) -> None:
    """`out = A @ x` in float64, for a flat float32 `x` with a column for each item of `lanes`."""
    width, weighted, last = len(lanes), len(weights) > 0, np.uint64(len(indices) - 1)
    for row in range(len(indptr) - 1):
        totals = registers(lanes)
        for link in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            coming = np.int64(indices[min(link + np.uint64(3 * AHEAD), last)]) * width
            prefetch(x, coming)
            prefetch(x, coming + width - 1)
            at, weight = np.int64(indices[link]) * width, np.float64(weights[link]) if weighted else 1.0
            for column in range(width):
                totals[column] += weight * x[np.uint64(at + column)]
        for column in range(width):
            out[row, column] = totals[column]


@kernel
def sum_plain_column(
    indptr: np.ndarray, indices: np.ndarray, _weights: np.ndarray, out: np.ndarray, x: np.ndarray
) -> None:
    """The same for one column and no weights, as differences of a running total: no branch at the end of each row."""
    running = np.empty(len(indices) + 1)
    for first in range(0, len(out), _WINDOW):
        stop = min(first + _WINDOW, len(out))
        start, total = indptr[first], 0.0
        running[0] = 0
        for link in range(start, indptr[stop]):
            total += x[np.uint32(indices[np.uint64(link)])]
            running[np.uint64(link - start + 1)] = total
        for row in range(first, stop):
            out[row, 0] = running[np.uint64(indptr[row + 1] - start)] - running[np.uint64(indptr[row] - start)]
