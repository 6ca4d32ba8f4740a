"""What `grf` and `wvrn` share: known labels stay fixed, and other nodes tend to the mean of their neighbours."""

from dataclasses import dataclass

import numpy as np

from kinwise.kernels.dense import row_sums
from kinwise.models.prior import PriorModel
from kinwise.network import Labels, Network


@dataclass(eq=False)
class Spreading(PriorModel):
    """Spreads departures from the prior, so that a node which no label reaches keeps the prior exactly.

    A node's departures sum to zero, so the last class needs no column.
    """

    def _predict(self, network: Network, labels: Labels) -> np.ndarray:
        by_class = np.vstack([np.eye(labels.n_classes) - self.prior_, np.zeros(labels.n_classes)])
        strength = network.neighbour_sum(np.ones((len(network), 1)))
        free = (labels.codes < 0)[:, None] & (strength > 0)
        inverse_strength = np.divide(1, strength, out=np.zeros_like(strength), where=free)
        departures = self._spread(network, by_class[:, :-1].take(labels.codes, axis=0), inverse_strength)
        probabilities = np.maximum(np.hstack([departures, -row_sums(departures)]) + self.prior_, 0)
        return probabilities / row_sums(probabilities)

    def _spread(self, network: Network, given: np.ndarray, inverse_strength: np.ndarray) -> np.ndarray:
        """Every node's departures. `inverse_strength` is a column, and is zero for the nodes that keep `given`."""
        raise NotImplementedError
