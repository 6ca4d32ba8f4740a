"""Trees that are grown one round after another on a table of binned columns."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from kinwise.kernels import growing as kernels
from kinwise.kernels.threads import over_rows
from kinwise.learning.forest import Forest, Tree
from kinwise.learning.targets import Target

_LARGEST = np.finfo(np.float32).max  # as a cut, it parts the missing values from all others


class Binned(NamedTuple):
    bins: np.ndarray  # uint8, columns by rows
    cuts: np.ndarray  # for each column, where each bin ends
    widths: np.ndarray  # each column's number of bins

    @classmethod
    def of(cls, x: np.ndarray, sample: np.ndarray, most: int) -> Self:
        """At most `most` bins a column: one for each value in the rows `sample`, or else their quantiles."""
        if not 2 <= most <= kernels.MISSING:
            raise ValueError(f"a column can have from 2 to {kernels.MISSING} bins")
        x = np.ascontiguousarray(x, np.float32)
        cuts = np.full((x.shape[1], 1 << (most - 1).bit_length()), _LARGEST)
        for own, values in zip(cuts, np.sort(np.ascontiguousarray(x[sample].T)), strict=True):
            values = values[: values.searchsorted(np.float32(np.nan))]
            if np.count_nonzero(values[1:] > values[:-1]) >= most:
                values = values[np.arange(most) * len(values) // most]
            starts = values[1:][values[1:] > values[:-1]]
            own[: len(starts)] = starts
        bins = np.empty(x.shape[::-1], np.uint8)
        over_rows(lambda rows: kernels.fill_bins(x, cuts, rows.start, rows.stop, bins), len(x), 1 << 11)
        return cls(bins, cuts, (cuts < _LARGEST).sum(axis=1) + 1)


class Examples(NamedTuple):
    table: Binned
    y: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray  # the margins before any tree


class Grower:
    """Grows trees on some rows and columns, and follows the `margins` of all rows. Two classes share one output."""

    def __init__(
        self,
        target: Target,
        examples: Examples,
        rows: np.ndarray,
        columns: np.ndarray,
        directions: Sequence[int],
        settings: Mapping[str, Any],
        seed: int,
    ) -> None:
        self.target, self.table, self.settings = target, examples.table, settings
        self.rows, self.columns, self.random = rows.astype(np.uint32), columns, np.random.default_rng(seed)
        self.outputs = 1 if target.exclusive and target.width == 2 else target.width
        self.y, self.weights = examples.y[:, -self.outputs :], examples.weights[:, None].astype(np.float32)
        self.margins = examples.offsets.astype(np.float32)
        self.directions = np.array(directions if len(directions) else np.zeros(len(self.table.bins)), np.int8)
        self.rules = kernels.Rules(*(float(settings[name]) for name in kernels.Rules._fields))
        self._grown: list[tuple[np.ndarray, np.ndarray]] = []

    def grow(self, rounds: int) -> Self:
        pairs, added = np.empty(len(self.y), complex), np.empty(len(self.y), np.float32)
        bins, _, widths = self.table
        for _ in range(rounds):
            mean = self.target.mean(self.margins)[:, -self.outputs :]
            slope, curve = (mean - self.y) * self.weights, np.maximum(self.target.variance(mean), 1e-6) * self.weights
            for output in range(-self.outputs, 0):
                pairs.real, pairs.imag = slope[:, output], curve[:, output]
                rows, drawn = self._draw()
                self._grown.append(kernels.grow(bins, widths, rows, pairs, drawn, self.directions, self.rules, added))
                self.margins[:, output] += added
        return self

    def _draw(self) -> tuple[np.ndarray, np.ndarray]:
        """A tree's rows, and the columns for each of its splits."""
        settings, columns = self.settings, self.columns[None]
        for name, copies in (("colsample_bytree", 1), ("colsample_bynode", 2 ** settings["max_depth"] - 1)):
            count = max(int(settings[name] * columns.shape[1]), 1)
            columns = self.random.permuted(columns.repeat(copies, axis=0), axis=1)[:, :count]
        if settings["subsample"] < 1:
            return self.rows[self.random.random(len(self.rows)) < settings["subsample"]], np.ascontiguousarray(columns)
        return self.rows.copy(), np.ascontiguousarray(columns)

    def forest(self, rounds: int, names: Sequence[str]) -> Forest:
        """The trees of the first `rounds`, or all if there are fewer."""
        trees = []
        for splits, figures in self._grown[: rounds * self.outputs]:
            left, column, last_bin, missing_left = splits.T
            cuts = np.where(last_bin < 0, -_LARGEST, self.table.cuts[column, last_bin])
            cuts = np.where(left < 0, figures[:, kernels.STEP], cuts)
            trees.append(Tree(left, column, cuts, missing_left, figures[:, kernels.GAIN], figures[:, kernels.CURVE]))
        return Forest.of_trees(trees, self.outputs, list(names))
