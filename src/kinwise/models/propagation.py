"""Label propagation, for `grf` and `wvrn`: known labels stay fixed, and other nodes tend to their neighbours' mean."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from kinwise.graph.among import among, neighbour_weight, precise_sum
from kinwise.graph.labels import Labels
from kinwise.kernels.dense import rowwise
from kinwise.kernels.solve import Operator
from kinwise.models.prior import PooledModel, PriorModel
from kinwise.network import Network

# Columns are solved this many at a time, which keeps them in the cache and bounds the memory (benchmarks/grf.py).
MOST_COLUMNS = 6


def unlabelled_system(network: Network, labels: Labels) -> tuple[np.ndarray, Operator, np.ndarray]:
    """The unlabelled nodes that have ties, the sum over their neighbours among each other, and their total weights."""
    strength = neighbour_weight(network.relations, len(network))
    free = np.flatnonzero((labels.codes < 0) & (strength > 0))
    return free, partial(precise_sum, among(network.relations, free) if len(free) else []), strength.take(free)


@dataclass(eq=False)
class LabelPropagation(PriorModel, PooledModel):
    """Spreads departures from the prior, so that a node which no label reaches keeps the prior exactly.

    With classes, a node's departures sum to zero, so the last class needs no column.
    """

    def _predict(self, network: Network, labels: Labels) -> np.ndarray:
        def fixed(columns: slice) -> np.ndarray:
            by_class = (np.eye(labels.n_classes) - self.prior_)[:, columns]
            return labels.look_up(by_class, 0 * by_class[0])

        departures = self._propagate(network, labels, labels.n_classes - 1, fixed)
        return np.ascontiguousarray(rowwise(self._probabilities, departures))

    def _propagate(
        self, network: Network, labels: Labels, width: int, fixed: Callable[[slice], np.ndarray]
    ) -> np.ndarray:
        """`fixed(columns)` has the labelled nodes' departures in some of the `width` columns, and zeros elsewhere."""
        free, among_free, strength = unlabelled_system(network, labels)
        departures = np.zeros((len(network), width), np.float32)
        for part in np.array_split(range(width), -(-width // MOST_COLUMNS)) if len(free) else ():
            columns = slice(part[0], part[-1] + 1)
            pull = precise_sum(network.relations, fixed(columns)).take(free, axis=0)
            departures[free, columns] = self._solve(among_free, pull, strength)
        return departures

    def _probabilities(self, departures: np.ndarray) -> np.ndarray:
        by_class = np.array(departures.T, np.float64, order="C")
        shares = np.maximum(np.vstack([by_class, -by_class.sum(axis=0)]) + self.prior_[:, None], 0)
        return (shares / shares.sum(axis=0)).astype(np.float32).T

    def _solve(self, neighbour_sum: Operator, pull: np.ndarray, strength: np.ndarray) -> np.ndarray:
        """The departures `x` of the unlabelled nodes, at or near `strength * x = neighbour_sum(x) + pull`."""
        raise NotImplementedError
