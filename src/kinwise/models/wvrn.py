"""The weighted-vote relational neighbour classifier with relaxation labelling (Macskassy and Provost 2007)."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kinwise.errors import ConvergenceWarning
from kinwise.graph.among import precise_sum
from kinwise.graph.labels import Labels
from kinwise.kernels.solve import Operator
from kinwise.models.propagation import LabelPropagation, unlabelled_system
from kinwise.network import Network


@dataclass(eq=False)
class WeightedVote(LabelPropagation):
    """Unlabelled nodes start at the prior, and all move at once towards their neighbours' weighted vote.

    Step `t` goes `decay ** t` of the way, which damps oscillation. It stops when nothing moves by over `tolerance`.
    """

    name: ClassVar[str] = "wvrn"
    decay: float = 0.99  # NetKit's
    tolerance: float = 1e-5
    max_steps: int = 2_000

    def _check_settings(self) -> None:
        self._require("decay", 0, 1)
        self._require("tolerance", 0, 1)
        self._require("max_steps", 1, whole=True)

    def _predict(self, network: Network, labels: Labels) -> np.ndarray:
        if unreached := self._unreached(network, labels):
            message = (
                f"wvrn stopped before the labels reached {unreached:,} distant nodes, whose probabilities are mostly "
                "the prior. The model grf solves the same equations fully."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return super()._predict(network, labels)

    def _unreached(self, network: Network, labels: Labels) -> int:
        """The nodes that have a path to a label, and yet get under half of their vote from labels."""
        free, among_free, strength = unlabelled_system(network, labels)
        if not len(free):
            return 0
        pull = precise_sum(network.relations, labels.codes[:, None] >= 0).take(free, axis=0)
        for share, _ in self._relax(among_free, pull, strength):
            if not len(short := free[share[:, 0] < 0.5]) or not (count := network.reaches_a_label[short].sum()):
                return 0
        return int(count)

    def _solve(self, neighbour_sum: Operator, pull: np.ndarray, strength: np.ndarray) -> np.ndarray:
        *_, (current, converged) = self._relax(neighbour_sum, pull, strength)
        if not converged:
            self._warn_unconverged("max_steps")
        return current

    def _relax(
        self, neighbour_sum: Operator, pull: np.ndarray, strength: np.ndarray
    ) -> Iterator[tuple[np.ndarray, bool]]:
        """One array, updated in place at each step, and whether it has converged."""
        current = np.zeros_like(pull)
        for step in range(self.max_steps):
            move = ((neighbour_sum(current) + pull) / strength[:, None] - current) * self.decay**step
            current += move
            yield current, (converged := bool(np.abs(move).max() <= self.tolerance))
            if converged:
                return
