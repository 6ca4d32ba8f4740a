"""The shrinkage paper's estimate, for every neighbour: the classes it links to, shrunk to the global estimate."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kinwise.features.counts import sum_by_class
from kinwise.features.shrink import background, best_strength, shrunk
from kinwise.features.signal import Seen, Signal
from kinwise.features.view import View
from kinwise.graph.relation import Relation
from kinwise.kernels.dense import row_sums, rowwise

MOST_COUNTS_FOR_STRENGTH = 200_000


@dataclass(frozen=True)
class Estimates:
    """For each column of a relation: its neighbours' class `counts`, and the global estimate that they shrink to."""

    counts: np.ndarray
    codes: np.ndarray  # the row of `overall` for each column: its class, or -1 for the last row
    overall: np.ndarray  # a row per class, then the background
    strength: float

    def log_lift(self) -> np.ndarray:
        """Dividing by the background keeps the class prior from being counted once per neighbour."""

        def lift(counts: np.ndarray, codes: np.ndarray) -> np.ndarray:
            return np.log(shrunk(counts, self.overall.take(codes, axis=0), self.strength) / self.overall[-1])

        return rowwise(lift, self.counts, self.codes)


def estimates(seen: Seen, name: str, relation: Relation) -> Estimates:
    labels, counts = seen.labels, seen.counts(relation.back)
    usual = background(counts, labels)
    if relation.is_membership:
        codes, overall = np.full(len(counts), -1, np.int16), usual[None]
    else:
        codes, lift = labels.codes, seen.learn(f"global estimate: {name}", lambda: _global_lift(seen, counts, usual))
        by_class = lift.astype(np.float32) * usual
        overall = np.vstack([by_class / row_sums(by_class), usual])

    def strength() -> float:
        some = slice(MOST_COUNTS_FOR_STRENGTH // labels.n_classes)  # rows are in random order
        return best_strength(counts[some], overall.take(codes[some], axis=0))

    return Estimates(counts, codes, overall, seen.learn(f"strength: {name}", strength))


def _global_lift(seen: Seen, counts: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """How much more than usual each class links to each class, itself shrunk, since a class may have few links."""
    known = counts.take(seen.labels.known, axis=0)
    return shrunk(sum_by_class(known / (row_sums(known) + 1), seen.labels), usual, 2 * len(usual)) / usual


def local_estimates(seen: Seen) -> Iterator[Signal]:
    for name, relation in seen.relations():
        yield from _pooled(seen, name, relation)


def _pooled(seen: Seen, name: str, relation: Relation) -> Iterator[Signal]:
    """Neighbours are not independent, so how much a larger number of them adds is learned, between two poolings."""
    estimated = estimates(seen, name, relation)

    def total(view: View) -> np.ndarray:
        return view.sum(relation, seen.once(("log lift", name), estimated.log_lift))

    def mean(view: View) -> np.ndarray:
        return rowwise(np.divide, total(view), view.strength(relation) + 1)

    def mounting(view: View) -> np.ndarray:
        return rowwise(np.divide, total(view), np.sqrt(view.strength(relation) + 1))

    yield Signal(f"local estimates, averaged: {name}", mean)
    yield Signal(f"local estimates, summed: {name}", mounting)
