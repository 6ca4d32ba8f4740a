"""Measures of association in a class-to-class table of pairs."""

import numpy as np


def contingency_coefficient(table: np.ndarray, sampled: bool = False) -> float:
    """Pearson's corrected contingency coefficient, from 0 to 1. NaN unless two classes occur on each side.

    If the table counts a sample of the pairs, each both ways, this estimates the coefficient of them all.

    >>> contingency_coefficient(np.array([[2, 0], [0, 2]]))
    1.0
    """
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    side = int(min(np.count_nonzero(rows), np.count_nonzero(columns)))
    if side < 2:
        return float("nan")
    row, column = table.nonzero()
    cells = table[row, column].astype(np.float64)
    # With many classes, a sample's own scatter would pass for association, so each pair is set against the others.
    own = sampled * (1 + (row == column))
    expected = np.maximum((rows[row] - own) * (columns[column] - own.astype(float)), 1)
    concentration = (cells * (cells - own) / expected).sum() * (1 - 2 * sampled / rows.sum())
    return float(corrected(np.maximum(concentration, 1), side))


def corrected(concentration: np.ndarray, side: np.ndarray | int) -> np.ndarray:
    """The coefficient from `concentration`, the sum of cell² / (row total · column total), which is 1 + χ² / pairs."""
    return np.sqrt(np.clip((1 - 1 / concentration) * side / (side - 1), 0, 1))


def adjusted_homophily(table: np.ndarray) -> float:
    """The share of pairs that agree, rescaled so that chance is 0 and all is 1. Below 0, unlike links to unlike."""
    if np.count_nonzero(ends := table.sum(axis=1)) < 2:
        return float("nan")
    chance = ((ends / ends.sum()) ** 2).sum()
    return float((np.trace(table) / ends.sum() - chance) / (1 - chance))
