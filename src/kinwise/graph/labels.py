"""Visible labels, as the argument that models and evidence are given."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinwise.graph.hashing import mix

UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Labels:
    """A class number per node, as int16, with -1 where the label is not visible."""

    codes: np.ndarray
    n_classes: int

    @cached_property
    def known(self) -> np.ndarray:
        """The labelled nodes, ascending."""
        return np.flatnonzero(self.codes >= 0)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes[self.known], minlength=self.n_classes)

    @cached_property
    def shares(self) -> np.ndarray:
        """Class shares, with half a label added to each so that none is zero."""
        return ((self.counts + 0.5) / (len(self.known) + 0.5 * self.n_classes)).astype(np.float32)

    def one_hot(self) -> np.ndarray:
        """A float32 row per node, all zeros where the label is not visible."""
        return self.look_up(np.eye(self.n_classes), np.zeros(self.n_classes))

    def look_up(self, by_class: np.ndarray, unknown: np.ndarray) -> np.ndarray:
        """For each node, its class's row of `by_class`, or else `unknown`."""
        return np.vstack([by_class, unknown], dtype=np.float32).take(self.codes, axis=0)

    def hiding(self, nodes: np.ndarray) -> "Labels":
        codes = self.codes.copy()
        codes[nodes] = UNKNOWN
        return Labels(codes, self.n_classes)

    def folds(self, keys: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
        """The labelled nodes, dealt at random into at most `count` ascending folds with like class shares."""
        order = np.lexsort((mix(keys[self.known], seed), self.codes[self.known]))
        return [np.sort(self.known[order[fold::count]]) for fold in range(min(count, len(order)))]
