"""Label propagation, for `grf` and `wvrn`: known labels stay fixed, and other nodes tend to their neighbours' mean."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kinwise.graph.among import among, neighbour_weight, precise_sum
from kinwise.graph.labels import Labels
from kinwise.kernels.dense import rowwise
from kinwise.kernels.solve import Operator
from kinwise.models.prior import PriorModel
from kinwise.network import Network

# Classes are spread this many at a time, which keeps the columns in the cache and bounds the memory.
MOST_COLUMNS = 6


@dataclass(eq=False)
class LabelPropagation(PriorModel):
    """Spreads departures from the prior, so that a node which no label reaches keeps the prior exactly.

    A node's departures sum to zero, so the last class needs no column.
    """

    def _predict(self, network: Network, labels: Labels) -> np.ndarray:
        strength = neighbour_weight(network.relations, len(network))
        free = np.flatnonzero((labels.codes < 0) & (strength > 0))
        departures = np.zeros((len(network), labels.n_classes - 1), np.float32)
        if len(free):
            by_class = np.vstack([np.eye(labels.n_classes) - self.prior_, np.zeros(labels.n_classes)])
            among_free, strength = partial(precise_sum, among(network.relations, free)), strength.take(free)
            for classes in np.array_split(range(labels.n_classes - 1), -(-(labels.n_classes - 1) // MOST_COLUMNS)):
                fixed = by_class[:, classes].astype(np.float32).take(labels.codes, axis=0)
                pull = precise_sum(network.relations, fixed).take(free, axis=0)
                departures[free, classes[0] : classes[-1] + 1] = self._solve(among_free, pull, strength)
        return np.ascontiguousarray(rowwise(self._probabilities, departures))

    def _probabilities(self, departures: np.ndarray) -> np.ndarray:
        by_class = np.array(departures.T, np.float64, order="C")
        shares = np.maximum(np.vstack([by_class, -by_class.sum(axis=0)]) + self.prior_[:, None], 0)
        return (shares / shares.sum(axis=0)).astype(np.float32).T

    def _solve(self, neighbour_sum: Operator, pull: np.ndarray, strength: np.ndarray) -> np.ndarray:
        """The departures `x` of the unlabelled nodes, at or near `strength * x = neighbour_sum(x) + pull`."""
        raise NotImplementedError
