"""The Gaussian random field of Zhu, Ghahramani and Lafferty (2003)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kinwise.kernels.harmonic import solve_harmonic
from kinwise.kernels.solve import Operator
from kinwise.models.propagation import LabelPropagation


@dataclass(eq=False)
class GaussianField(LabelPropagation):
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

    def _solve(self, neighbour_sum: Operator, pull: np.ndarray, strength: np.ndarray) -> np.ndarray:
        x, converged = solve_harmonic(neighbour_sum, pull, strength, steps=self.max_steps, tolerance=self.tolerance)
        if not converged:
            self._warn_unconverged("max_steps")
        return x
