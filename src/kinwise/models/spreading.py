"""What `grf` and `wvrn` share: known labels stay fixed, and other nodes tend to the mean of their neighbours."""

from dataclasses import dataclass

import numpy as np

from kinwise.kernels.dense import row_sums
from kinwise.kernels.solve import Operator
from kinwise.models.prior import PriorModel
from kinwise.network import Labels, Network
from kinwise.network.among import Among, neighbour_weight


@dataclass(eq=False)
class Spreading(PriorModel):
    """Spreads departures from the prior, so that a node which no label reaches keeps the prior exactly.

    A node's departures sum to zero, so the last class needs no column.
    """

    def _predict(self, network: Network, labels: Labels) -> np.ndarray:
        by_class = np.vstack([np.eye(labels.n_classes) - self.prior_, np.zeros(labels.n_classes)])[:, :-1]
        strength = neighbour_weight(network.relations, len(network))
        free = np.flatnonzero((labels.codes < 0) & (strength > 0))
        probabilities = np.tile(self.prior_.astype(np.float32), (len(network), 1))
        if len(free):
            pull = network.neighbour_sum(by_class.take(labels.codes, axis=0)).take(free, axis=0)
            departures = self._spread(Among(network.relations, free).neighbour_sum, pull, strength.take(free)[:, None])
            shares = np.maximum(np.hstack([departures, -row_sums(departures)]) + self.prior_, 0)
            probabilities[free] = shares / row_sums(shares)
        return probabilities

    def _spread(self, neighbour_sum: Operator, pull: np.ndarray, strength: np.ndarray) -> np.ndarray:
        """The departures `x` of the unlabelled nodes, at or near `strength * x = neighbour_sum(x) + pull`."""
        raise NotImplementedError
