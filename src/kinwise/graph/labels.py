"""Visible labels, as the argument that models and evidence are given."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

UNKNOWN = -1

LabelType = Literal["class", "number", "set"]


@dataclass(frozen=True, eq=False)
class Labels:
    """`codes` has a class number per node, as int16, with -1 where the label is not visible.

    Where a label is a row of `values` (a number, 0 or 1 for each label of a set, or a share of each class), its code
    is 0 and `n_classes` is the length of that row. Read it through `rows`, which leaves out what is hidden.
    """

    codes: np.ndarray
    n_classes: int
    type: LabelType = "class"
    values: np.ndarray | None = None
    weights: np.ndarray | None = None  # how many nodes each label stands for, where labels were sampled

    @cached_property
    def known(self) -> np.ndarray:
        """The labelled nodes, ascending."""
        return np.flatnonzero(self.codes >= 0)

    @cached_property
    def counts(self) -> np.ndarray:
        if self.values is not None:
            return self.rows(self.known).sum(axis=0, dtype=float)
        return np.bincount(self.codes[self.known], minlength=self.n_classes)

    @cached_property
    def shares(self) -> np.ndarray:
        """Class shares, with half a label added to each so that none is zero."""
        return ((self.counts + 0.5) / (len(self.known) + 0.5 * self.n_classes)).astype(np.float32)

    def rows(self, nodes: np.ndarray | slice) -> np.ndarray:
        """These nodes' labels as a matrix, one-hot for classes, and all zeros where the label is not visible."""
        codes = self.codes[nodes]
        if self.values is None:
            return np.eye(self.n_classes + 1, self.n_classes, dtype=np.float32).take(codes, axis=0)
        return np.where(codes[:, None] >= 0, self.values[nodes], np.float32(0))

    def one_hot(self) -> np.ndarray:
        return self.rows(slice(None))

    def look_up(self, by_class: np.ndarray, unknown: np.ndarray) -> np.ndarray:
        """For each node, its class's row of `by_class`, or else `unknown`."""
        return np.vstack([by_class, unknown], dtype=np.float32).take(self.codes, axis=0)

    def hiding(self, nodes: np.ndarray) -> "Labels":
        codes = self.codes.copy()
        codes[nodes] = UNKNOWN
        return replace(self, codes=codes)
