"""Conjugate gradients on a graph's Laplacian, preconditioned by its diagonal, with the vector updates fused.

Only the search direction, which each pass reads at random, is float32. It is rounded before it is used and its sums
are float64, so the solution and the residual stay consistent to float64's precision and need no refinement.
"""

from typing import Any

import numpy as np

from kinwise.kernels.among import registers
from kinwise.kernels.jit import kernel
from kinwise.kernels.solve import SLICE, Operator, least_tolerance, ratio
from kinwise.kernels.threads import over_rows

PerColumn = tuple[float, ...]


def solve_harmonic(
    neighbour_sum: Operator, pull: np.ndarray, strength: np.ndarray, *, steps: int, tolerance: float
) -> tuple[np.ndarray, bool]:
    """Solve `strength * x = neighbour_sum(x) + pull` for a few columns. Also returns whether all converged.

    A column stops once the norm of `residual / sqrt(strength)` has fallen by `tolerance`. That is the residual under
    the normalised Laplacian, where hubs cannot drown out other nodes.
    """

    def on_slices(function: Any, factors: np.ndarray, *arrays: np.ndarray) -> np.ndarray:
        def part(rows: slice) -> np.ndarray:
            totals = np.zeros(len(factors))
            function(tuple(factors), totals, strength[rows], *(array[rows] for array in arrays))
            return totals

        return np.sum(over_rows(part, len(strength), SLICE), axis=0)

    x, residual, direction = np.zeros_like(pull), pull.copy(), np.zeros(pull.shape, np.float32)
    length = previous = np.zeros(pull.shape[1])
    size = on_slices(_descend, length, direction, x, residual, x)  # a step of length 0, to measure the residual
    goal = max(tolerance, least_tolerance(pull.dtype)) ** 2 * size
    for _ in range(steps):
        if not (active := size > goal).any():
            break
        on_slices(_turn, ratio(size, previous), direction, residual)
        sums = neighbour_sum(direction)
        length = ratio(size, on_slices(_curvature, length, direction, sums)) * active
        previous, size = size, on_slices(_descend, length, direction, sums, residual, x)
    return x, bool((size <= goal).all())


@kernel
def _turn(
    kept: PerColumn, _totals: np.ndarray, strength: np.ndarray, direction: np.ndarray, residual: np.ndarray
) -> None:
    for row in range(len(strength)):
        inverse = 1 / strength[row]
        for column in range(len(kept)):
            direction[row, column] = residual[row, column] * inverse + kept[column] * direction[row, column]


@kernel
def _curvature(
    lanes: PerColumn, totals: np.ndarray, strength: np.ndarray, direction: np.ndarray, sums: np.ndarray
) -> None:
    total = registers(lanes)
    for row in range(len(strength)):
        for column in range(len(lanes)):
            total[column] += direction[row, column] * (strength[row] * direction[row, column] - sums[row, column])
    for column in range(len(lanes)):
        totals[column] = total[column]


@kernel
def _descend(
    length: PerColumn,
    totals: np.ndarray,
    strength: np.ndarray,
    direction: np.ndarray,
    sums: np.ndarray,
    residual: np.ndarray,
    x: np.ndarray,
) -> None:
    """Step along the direction. `totals` gets the new residual's squared norm."""
    total = registers(length)
    for row in range(len(strength)):
        inverse = 1 / strength[row]
        for column in range(len(length)):
            along = direction[row, column]
            left = residual[row, column] - length[column] * (strength[row] * along - sums[row, column])
            residual[row, column] = left
            x[row, column] += length[column] * along
            total[column] += left * left * inverse
    for column in range(len(length)):
        totals[column] = total[column]
