"""The five rules of Angin and Neville (2008), "A Shrinkage Approach for Modeling Non-Stationary Relational
Autocorrelation". Each scores a node as p(y) times the product of p(y|j) over its labelled neighbours j."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from kinwise.errors import InputError
from kinwise.features.counts import all_neighbour_labels, class_table
from kinwise.graph.labels import Labels
from kinwise.kernels.dense import softmax
from kinwise.learning.metrics import mean_auc
from kinwise.learning.splits import shuffle_split
from kinwise.models.prior import PooledModel
from kinwise.network import Network

# Keeps logarithms finite: with a probability of zero, one neighbour would rule a class out.
FLOOR = 1e-6


@dataclass(eq=False)
class NeighbourProduct(PooledModel):
    """The shared loop. A rule gives `_estimate`, its p(y|j)."""

    def _fit(self, network: Network, labels: Labels) -> None:
        self.prior_ = labels.counts / len(labels.known)
        table = class_table(all_neighbour_labels(network, labels), labels)
        self.global_ = _shares(table, otherwise=self.prior_)

    def _learned(self) -> dict[str, Any]:
        classes = len(self.classes_)
        return {"prior_": (classes,), "global_": (classes, classes)}

    def _predict(self, network: Network, labels: Labels) -> np.ndarray:
        counts = all_neighbour_labels(network, labels)[labels.known].astype(np.float64)
        estimate = self._estimate(counts, self.global_[labels.codes[labels.known]])
        logs = np.zeros((len(network), labels.n_classes))
        logs[labels.known] = np.log(np.maximum(estimate, FLOOR))
        return softmax(network.neighbour_sum(logs, weighted=False) + np.log(np.maximum(self.prior_, FLOOR)))

    def _estimate(self, counts: np.ndarray, overall: np.ndarray) -> np.ndarray:
        """p(y|j) for each labelled node j, from its neighbours' class counts and the global estimate for its class."""
        raise NotImplementedError


def _shares(counts: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    total = counts.sum(axis=1, keepdims=True)
    return np.where(total > 0, counts / np.maximum(total, FLOOR), otherwise)


def _blend(counts: np.ndarray, overall: np.ndarray, local_weight: np.ndarray) -> np.ndarray:
    return local_weight[:, None] * _shares(counts, overall) + (1 - local_weight[:, None]) * overall


@dataclass(eq=False)
class Local(NeighbourProduct):
    """p(y|j) is the class shares among j's labelled neighbours, or the global estimate if it has none."""

    name: ClassVar[str] = "local"

    def _estimate(self, counts: np.ndarray, overall: np.ndarray) -> np.ndarray:
        return _shares(counts, overall)


@dataclass(eq=False)
class Global(NeighbourProduct):
    """p(y|j) is the class shares at the far end of all links from nodes of j's class."""

    name: ClassVar[str] = "global"

    def _estimate(self, counts: np.ndarray, overall: np.ndarray) -> np.ndarray:
        return overall


@dataclass(eq=False)
class DirichletShrinkage(NeighbourProduct):
    """The posterior mode under a Dirichlet prior of `beta` times the global estimate."""

    name: ClassVar[str] = "shrinkage-dirichlet"
    beta: float = 20.0

    def _estimate(self, counts: np.ndarray, overall: np.ndarray) -> np.ndarray:
        self._require("beta", 0)
        # The printed mode goes negative for a rare class. A hundredth of the prior stays, and keeps the classes' order.
        prior = self.beta * overall
        return _shares(counts + np.maximum(prior - 1, prior / 100), overall)


@dataclass(eq=False)
class ChernoffShrinkage(NeighbourProduct):
    """The local estimate weighs as much as the Chernoff bound's confidence that it is within `epsilon`."""

    name: ClassVar[str] = "shrinkage-chernoff"
    epsilon: float = 0.4

    def _estimate(self, counts: np.ndarray, overall: np.ndarray) -> np.ndarray:
        self._require("epsilon", 0, 1)
        confidence = 1 - 2 * np.exp(-2 * counts.sum(axis=1) * self.epsilon**2)
        return _blend(counts, overall, np.maximum(confidence, 0))


@dataclass(eq=False)
class TwoBranchShrinkage(NeighbourProduct):
    """The local estimate weighs `gamma` given at least `threshold` labelled neighbours, and `1 - gamma` otherwise.

    Unless given, `gamma` is the mean of the `candidates` with the best AUC over `halvings` random halvings.
    """

    name: ClassVar[str] = "shrinkage-two-branch"
    gamma: float | None = None
    threshold: int = 5
    candidates: tuple[float, ...] = (0.99, 0.9, 0.8, 0.7, 0.6, 0.5)
    halvings: int = 5
    seed: int = 0

    def _fit(self, network: Network, labels: Labels) -> None:
        self._require("halvings", 1, whole=True)
        self._require("seed", 0, whole=True)
        if self.gamma is None and not (isinstance(self.candidates, Sequence | np.ndarray) and len(self.candidates)):
            raise InputError(f"{self.name}: candidates must list values of gamma, not {self.candidates!r}.")
        super()._fit(network, labels)
        if self.gamma is None:
            self.gamma_ = float(np.mean([self._winner(network, labels, turn) for turn in range(self.halvings)]))
        else:
            self._require("gamma", 0, 1)
            self.gamma_ = float(self.gamma)

    def _learned(self) -> dict[str, Any]:
        return {**super()._learned(), "gamma_": float}

    def _winner(self, network: Network, labels: Labels, turn: int) -> float:
        held_out = shuffle_split(labels, network.nodes.keys, 0.5, self.seed * self.halvings + turn).scored
        visible, scores = labels.hiding(held_out), []
        for gamma in self.candidates:
            trial = replace(self, gamma=gamma)
            trial._fit(network, visible)
            # Rounded here and below, so that float noise cannot part nodes or candidates that tie.
            probabilities = trial._predict(network, visible)[held_out].astype(np.float32)
            scores.append(mean_auc(probabilities, labels.codes[held_out]))
        return self.candidates[int(np.argmax(np.round(np.nan_to_num(scores), 9)))]

    def _estimate(self, counts: np.ndarray, overall: np.ndarray) -> np.ndarray:
        self._require("threshold", 0)
        return _blend(counts, overall, np.where(counts.sum(axis=1) >= self.threshold, self.gamma_, 1 - self.gamma_))
