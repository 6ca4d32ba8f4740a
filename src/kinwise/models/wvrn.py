"""The weighted-vote relational neighbour classifier with relaxation labelling (Macskassy and Provost 2007)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kinwise.kernels.solve import Operator
from kinwise.models.propagation import LabelPropagation


@dataclass(eq=False)
class WeightedVote(LabelPropagation):
    """Unlabelled nodes start at the prior, and all move at once towards their neighbours' weighted vote.

    Step `t` goes `decay ** t` of the way, which damps oscillation. It stops when nothing moves by over `tolerance`.
    """

    name: ClassVar[str] = "wvrn"
    decay: float = 0.99
    tolerance: float = 1e-5
    max_steps: int = 2_000

    def _check_settings(self) -> None:
        self._require("decay", 0, 1)
        self._require("tolerance", 0, 1)
        self._require("max_steps", 1, whole=True)

    def _solve(self, neighbour_sum: Operator, pull: np.ndarray, strength: np.ndarray) -> np.ndarray:
        current = np.zeros_like(pull)
        for step in range(self.max_steps):
            move = ((neighbour_sum(current) + pull) / strength[:, None] - current) * self.decay**step
            current += move
            if np.abs(move).max() <= self.tolerance:
                return current
        self._warn_unconverged("max_steps")
        return current
