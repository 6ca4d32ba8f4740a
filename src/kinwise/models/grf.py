"""The Gaussian random field of Zhu, Ghahramani and Lafferty (2003)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kinwise.kernels.solve import conjugate_gradients
from kinwise.models.spreading import Spreading
from kinwise.network import Network


@dataclass(eq=False)
class GaussianField(Spreading):
    """The harmonic solution: each unlabelled node's probabilities are the weighted mean of its neighbours'.

    >>> import kinwise as kw, polars as pl
    >>> path = pl.DataFrame({"source": ["a", "u", "v"], "target": ["u", "v", "b"]})
    >>> network = kw.Network(pl.DataFrame({"id": ["a", "b"], "label": ["A", "B"]}), links=path)
    >>> [round(p, 3) for p in kw.classify(network, "grf").to_polars().sort("id")["p_A"]]
    [0.667, 0.333]
    """

    name: ClassVar[str] = "grf"
    tolerance: float = 1e-8
    max_steps: int = 10_000

    def _check_settings(self) -> None:
        self._require("tolerance", 0, 1)
        self._require("max_steps", 1, whole=True)

    def _spread(self, network: Network, given: np.ndarray, inverse_strength: np.ndarray) -> np.ndarray:
        # The normalised Laplacian takes fewer steps, and keeps hubs from drowning out other nodes in the residual.
        scale = np.sqrt(inverse_strength)
        solution, converged = conjugate_gradients(
            lambda x: x - scale * network.neighbour_sum(scale * x),
            scale * network.neighbour_sum(given),
            steps=self.max_steps,
            tolerance=self.tolerance,
        )
        if not converged:
            self._warn_unconverged("max_steps")
        return given + scale * solution
