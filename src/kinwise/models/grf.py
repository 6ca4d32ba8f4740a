"""The Gaussian random field of Zhu, Ghahramani and Lafferty (2003)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kinwise.kernels.solve import Operator, conjugate_gradients
from kinwise.models.spreading import Spreading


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

    def _spread(self, neighbour_sum: Operator, pull: np.ndarray, strength: np.ndarray) -> np.ndarray:
        # The normalised Laplacian takes fewer steps, and keeps hubs from drowning out other nodes in the residual.
        scale = np.repeat(1 / np.sqrt(strength), pull.shape[1], axis=1)

        def laplacian(x: np.ndarray) -> np.ndarray:
            sums = neighbour_sum(scale * x)
            sums *= scale
            return np.subtract(x, sums, out=sums)

        x, converged = conjugate_gradients(laplacian, scale * pull, steps=self.max_steps, tolerance=self.tolerance)
        if not converged:
            self._warn_unconverged("max_steps")
        return scale * x
