"""LINK (Zheleva and Getoor 2009): softmax regression on a node's row of the adjacency matrix."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kinwise.errors import InputError
from kinwise.graph.labels import Labels
from kinwise.graph.relation import Relation
from kinwise.kernels.dense import softmax
from kinwise.kernels.logistic import Regression, fit_logistic
from kinwise.models.prior import PriorModel
from kinwise.network import Network


@dataclass(eq=False)
class Link(PriorModel):
    """One coefficient per class for each neighbour (by kind and direction) and for each shared entity.

    The coefficients belong to one network, so they are fitted when predicting. `penalty` is scikit-learn's 1/C.
    """

    name: ClassVar[str] = "link"
    penalty: float = 1.0
    weighted: bool = True
    tolerance: float = 1e-6
    max_steps: int = 100

    def _check_settings(self) -> None:
        self._require("penalty", 1e-6)
        self._require("tolerance", 0, 1)
        self._require("max_steps", 1, whole=True)
        if not isinstance(self.weighted, bool):
            raise InputError(f"link: weighted must be true or false, not {self.weighted!r}.")

    def _predict(self, network: Network, labels: Labels) -> np.ndarray:
        present = np.flatnonzero(labels.counts)
        if len(present) < 2 or not network.relations:
            return np.tile(self.prior_, (len(network), 1))
        relations = [relation if self.weighted else relation.plain for relation in network.relations]
        regression = self._regress(relations, labels.known, present.searchsorted(labels.codes[labels.known]))
        probabilities = np.zeros((len(network), labels.n_classes))
        probabilities[:, present] = softmax(_times(relations, regression.weights) + regression.intercept)
        probabilities[~network.reaches_a_label[: len(network)]] = self.prior_
        return probabilities

    def _regress(self, relations: list[Relation], known: np.ndarray, codes: np.ndarray) -> Regression:
        labelled = [relation.only(known) for relation in relations]

        def transposed(rows: np.ndarray) -> np.ndarray:
            by_node = np.zeros((relations[0].shape[0], rows.shape[1]))
            by_node[known] = rows
            return np.vstack([relation.back.sum(by_node) for relation in relations])

        regression = fit_logistic(
            lambda weights: _times(labelled, weights),
            transposed,
            codes,
            self.penalty,
            steps=self.max_steps,
            tolerance=self.tolerance,
        )
        if not regression.converged:
            self._warn_unconverged("max_steps")
        return regression


def _times(relations: list[Relation], weights: np.ndarray) -> np.ndarray:
    """The relations side by side, times `weights`."""
    parts = np.split(weights, np.cumsum([relation.shape[1] for relation in relations[:-1]], dtype=int))
    return np.sum([relation.sum(part) for relation, part in zip(relations, parts, strict=True)], axis=0)
