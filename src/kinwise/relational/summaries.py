"""Statistics of a column by group, read for the groups of some rows. No two rows are ever paired."""

from functools import cached_property
from typing import Literal

import numpy as np

Statistic = Literal["count", "distinct", "mean", "sum", "min", "max", "std", "deviation", "z-score", "rank"]
COMPARISONS: tuple[Statistic, ...] = ("deviation", "z-score", "rank")  # of a row with the others of its group

LEAST_SPREAD = 0.02  # of the column's; a group of equal values would otherwise make every deviation infinite


class Summaries:
    """`values` grouped by `groups`, for the rows whose groups are `asked`. -1 is no group, and NaN no value.

    `own` has the asking rows' values where they belong to the groups themselves. The count, sum, mean and comparisons
    then leave a row's own value out. The mean is shrunk to `centre`, as if `strength` more rows had that value.
    """

    def __init__(
        self,
        values: np.ndarray,
        groups: np.ndarray,
        asked: np.ndarray,
        own: np.ndarray | None = None,
        *,
        centre: float = 0.0,
        scale: float = 1.0,
        strength: float = 0.0,
    ) -> None:
        self._size = int(max(groups.max(initial=0), asked.max(initial=0))) + 2  # -1 reads the last, empty group
        wanted = np.zeros(self._size, bool)
        wanted[asked] = True
        wanted[-1] = False
        kept = np.flatnonzero(wanted[groups] & ~np.isnan(values))
        self._values, self._groups, self._asked = values[kept], groups[kept], asked
        self._own = np.full(len(asked), np.nan) if own is None else np.where(asked < 0, np.nan, own)
        self._centre, self._scale, self._strength = centre, scale, strength

    def read(self, statistic: Statistic) -> np.ndarray:
        """A float64 value for each asking row. It is NaN for a row in no group, or where too few values define it."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self._asked < 0, np.nan, self._compute(statistic))

    def _compute(self, statistic: Statistic) -> np.ndarray:
        match statistic:
            case "count":
                return self._others
            case "sum":
                return self._sums[self._asked] - np.nan_to_num(self._own)
            case "mean":
                return (self._compute("sum") + self._strength * self._centre) / (self._others + self._strength)
            case "std":
                squares = (self._values - (self._sums / self._counts)[self._groups]) ** 2
                variances = np.bincount(self._groups, squares, self._size) / np.maximum(self._counts - 1, 0)
                return np.sqrt(variances)[self._asked]
            case "min" | "max":
                extremes = np.full(self._size, np.nan)
                (np.fmin if statistic == "min" else np.fmax).at(extremes, self._groups, self._values)
                return extremes[self._asked]
            case "distinct":
                levels, keys = self._sorted
                firsts = keys[np.diff(keys, prepend=-1) > 0]
                return np.bincount(firsts // len(levels), minlength=self._size)[self._asked]
            case "deviation":
                return self._own - self._median
            case "z-score":
                spread = np.nan_to_num(self._quantile(0.75) - self._quantile(0.25))
                shrunk = ((self._others - 1) * spread + self._scale) / self._others
                return (self._own - self._median) / (shrunk + LEAST_SPREAD * self._scale)
            case "rank":
                levels, keys = self._sorted
                key = self._asked * np.int64(len(levels)) + levels.searchsorted(self._own)
                below = (keys.searchsorted(key) + keys.searchsorted(key, "right") - 1) / 2 - self._starts
                return np.where(np.isnan(self._own), np.nan, (below + 0.5) / (self._others + 1))

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.bincount(self._groups, minlength=self._size)

    @cached_property
    def _sums(self) -> np.ndarray:
        return np.bincount(self._groups, self._values, self._size)

    @cached_property
    def _others(self) -> np.ndarray:
        return self._counts[self._asked] - ~np.isnan(self._own)

    @cached_property
    def _starts(self) -> np.ndarray:
        return (np.cumsum(self._counts) - self._counts)[self._asked]

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        """The different values with a NaN after them, and an ascending key for each row: its group, then its value."""
        levels, level = np.unique(self._values, return_inverse=True)
        return np.append(levels, np.nan), np.sort(self._groups * np.int64(len(levels) + 1) + level)

    @cached_property
    def _median(self) -> np.ndarray:
        return self._quantile(0.5)

    def _quantile(self, share: float) -> np.ndarray:
        place = share * np.maximum(self._others - 1, 0)
        low, high = (self._ranked(rounded(place).astype(int)) for rounded in (np.floor, np.ceil))
        return np.where(self._others > 0, low + place % 1 * (high - low), np.nan)

    def _ranked(self, rank: np.ndarray) -> np.ndarray:
        """The value of this rank among the other rows of the group."""
        levels, keys = self._sorted
        if not len(keys):
            return np.full(len(rank), np.nan)
        here, after = (levels[keys.take(self._starts + rank + step, mode="clip") % len(levels)] for step in (0, 1))
        return np.where(here >= self._own, after, here)
