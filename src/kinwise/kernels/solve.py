"""Conjugate gradients for several right-hand sides at once, so that each step is one pass over the links."""

from collections.abc import Callable

import numpy as np

from kinwise.kernels.threads import over_rows

Operator = Callable[[np.ndarray], np.ndarray]

# NumPy is slow along short rows, so this many rows are laid end to end and treated as one.
_FOLD = 64
# Each slice is little work, so smaller ones would spend their time waking threads.
SLICE = 1 << 17


def conjugate_gradients(
    apply: Operator, b: np.ndarray, *, steps: int, tolerance: float = 0.0
) -> tuple[np.ndarray, bool]:
    """Solve `apply(x) = b`, where `apply` is symmetric, positive semi-definite, and acts on each column by itself.

    A column stops once its residual's norm is at most `tolerance` times that of its `b`. Returns `x`, in `b`'s dtype,
    and whether every column stopped within `steps`. `apply` must not change its argument.
    """
    residual = np.array(b, order="C")
    goal = max(tolerance, least_tolerance(b.dtype)) ** 2 * _column_dots(residual, residual)
    x = np.zeros_like(residual)
    direction, previous = np.zeros_like(x), np.zeros(b.shape[1])
    for _ in range(steps):
        size = _column_dots(residual, residual)
        if not (active := size > goal).any():
            break
        _combine(direction, direction, ratio(size, previous), residual)
        image = apply(direction)
        length = ratio(size, _column_dots(direction, image)) * active
        _combine(x, direction, length, x)
        _combine(residual, image, -length, residual)
        previous = size
    return x, bool((_column_dots(residual, residual) <= goal).all())


def least_tolerance(dtype: np.dtype) -> float:
    """Far below rounding error the steps are noise, and would end in 0/0."""
    return float(np.finfo(dtype).eps) ** 1.5


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)


def _folded(rows: slice, *arrays: np.ndarray) -> list[list[np.ndarray]]:
    """These rows of the arrays, as long rows and then the few that are left over."""
    cut, width = rows.stop - (rows.stop - rows.start) % _FOLD, arrays[0].shape[1]
    return [[x[rows.start : cut].reshape(-1, _FOLD * width) for x in arrays], [x[cut : rows.stop] for x in arrays]]


def _column_dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    def part(rows: slice) -> np.ndarray:
        sums = np.concatenate([np.einsum("ij,ij->j", *pair) for pair in _folded(rows, a, b)])
        return sums.reshape(-1, a.shape[1]).sum(axis=0, dtype=np.float64)

    return sum(over_rows(part, len(a), SLICE), np.zeros(a.shape[1]))


def _combine(out: np.ndarray, scaled: np.ndarray, factors: np.ndarray, added: np.ndarray) -> None:
    """`out = scaled * factors + added`, with one factor per column."""
    repeated = np.tile(factors.astype(out.dtype), _FOLD)

    def part(rows: slice) -> None:
        for into, first, second in _folded(rows, out, scaled, added):
            np.add(first * repeated[: into.shape[1]], second, out=into)

    over_rows(part, len(out), SLICE)
