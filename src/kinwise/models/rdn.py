"""The relational dependency network of Neville and Jensen (2007), on the neighbours' labels, by Gibbs sampling."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from kinwise.errors import InputError
from kinwise.features.counts import neighbour_labels
from kinwise.graph.blocks import joined
from kinwise.graph.labels import Labels
from kinwise.graph.relation import Relation
from kinwise.kernels.dense import row_sums, softmax
from kinwise.kernels.gibbs import NO_WEIGHT, gibbs_sweep
from kinwise.kernels.logistic import fit_logistic
from kinwise.models.prior import PriorModel
from kinwise.network import Network
from kinwise.prediction import Prediction
from kinwise.progress import track


@dataclass(eq=False)
class DependencyNetwork(PriorModel):
    """Learns a node's class from the class shares among its neighbours in each relation, then samples the unknown ones.

    `effects_[relation][a, c]` is what neighbours that are all of class `a` add to the score of class `c`.
    """

    name: ClassVar[str] = "rdn"
    local_only: ClassVar[bool] = True
    sweeps: int = 500
    burn_in: int = 100
    penalty: float = 0.1
    tolerance: float = 0.1
    seed: int = 0

    def _check_settings(self) -> None:
        self._require("sweeps", 2, whole=True)
        self._require("burn_in", 0, self.sweeps - 2, whole=True)
        self._require("penalty", 1e-6)
        self._require("tolerance", 0, 1)
        self._require("seed", 0, whole=True)

    def _learned(self) -> dict[str, Any]:
        classes = len(self.classes_)
        return {**super()._learned(), "effects_": {str: (classes, classes)}, "intercept_": (classes,)}

    def _fit(self, network: Network, labels: Labels) -> None:
        super()._fit(network, labels)
        columns = [np.empty((len(labels.known), 0))]
        for relation in network.relations:
            shares = _neighbour_shares(relation, labels)[labels.known]
            # Centred, so that having no labelled neighbour counts as having typical ones.
            columns.append(shares - row_sums(shares) * self.prior_)
        features = np.hstack(columns)
        regression = fit_logistic(
            features.__matmul__,
            features.T.__matmul__,
            labels.codes[labels.known],
            self.penalty,
            steps=100,
            tolerance=1e-8,
        )
        if not regression.converged:
            self._warn_unconverged("penalty")
        tables = regression.weights.reshape(-1, labels.n_classes, labels.n_classes)
        self.effects_ = {
            relation.id: table - self.prior_ @ table for relation, table in zip(network.relations, tables, strict=True)
        }
        self.intercept_ = regression.intercept

    def _predict(self, network: Network, labels: Labels) -> np.ndarray:
        probabilities = np.tile(self.prior_, (len(network), 1))
        relations = self._relations_of(network)
        nodes = np.flatnonzero(network.reaches_a_label[: len(network)] & (labels.codes < 0))
        if relations and len(nodes):
            early, late = self._sample(relations, labels, nodes)
            if np.abs(early / row_sums(early) - late / row_sums(late)).sum() / 2 > self.tolerance * len(nodes):
                self._warn_unconverged("sweeps")
            probabilities[nodes] = (early + late) / (self.sweeps - self.burn_in)
        return probabilities

    def ceiling(self, network: Network, truth: Network) -> Prediction:
        """For evaluation only: predict each unlabelled node of `network` from its neighbours' labels in `truth`.

        `truth` has the same nodes. A neighbour without a label there, or of a class never fitted, is left out.
        """
        if not hasattr(self, "classes_"):
            raise InputError("Fit the rdn model before asking for its ceiling.")
        if not np.array_equal(network.nodes.keys, truth.nodes.keys):
            raise InputError("The ceiling needs the true labels of the same nodes: use network.with_labels(truth).")
        fitted = set(map(str, self.classes_))
        unseen = [code for code, name in enumerate(truth.classes) if str(name) not in fitted]
        labels = self.labels_of(truth.hiding(np.isin(truth.labels.codes, unseen)))
        scores = np.tile(self.intercept_, (len(network), 1))
        for relation in self._relations_of(network):
            scores += _neighbour_shares(relation, labels) @ self.effects_[relation.id]
        return Prediction(network, self.classes_, softmax(scores).astype(np.float32), self)

    def _relations_of(self, network: Network) -> list[Relation]:
        """Those that the model has learned about."""
        relations = [relation for relation in network.relations if relation.id in self.effects_]
        if self.effects_ and network.relations and not relations:
            theirs = ", ".join(relation.name for relation in network.relations)
            raise InputError(f"rdn was fitted on {', '.join(self.effects_)}, but this network has only {theirs}.")
        return relations

    def _sample(self, relations: list[Relation], labels: Labels, nodes: np.ndarray) -> np.ndarray:
        """The conditional probabilities of `nodes`, summed over each half of the sweeps that follow the burn-in."""
        rng = np.random.default_rng(self.seed)
        state = labels.codes.copy()
        state[nodes] = np.cumsum(self.prior_[:-1]).searchsorted(rng.random(len(nodes)))
        rows, members = _stack(relations, nodes, Labels(state, labels.n_classes))
        is_membership = np.array([relation.is_membership for relation in relations])
        effects = np.array([self.effects_[relation.id] for relation in relations], np.float64)
        fixed = (nodes, *rows, is_membership, effects, self.intercept_.astype(np.float64))
        totals = np.zeros((3, len(nodes), labels.n_classes))
        for sweep in track(range(self.sweeps), "Sampling"):
            stage = (sweep >= self.burn_in) + (2 * sweep >= self.burn_in + self.sweeps)
            gibbs_sweep(*fixed, rng.random(len(nodes)), state, members, totals[stage])
        return totals[1:]


def _neighbour_shares(relation: Relation, labels: Labels) -> np.ndarray:
    """Each class's share of the weight of a node's labelled neighbours; zeros if it has none."""
    counts = neighbour_labels(relation, labels).astype(np.float64)
    total = row_sums(counts)
    return np.divide(counts, total, out=np.zeros_like(counts), where=total > NO_WEIGHT)


def _stack(relations: list[Relation], nodes: np.ndarray, state: Labels) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """The rows of `nodes` in one relation after another, and every entity's weight in each class."""
    blocks, members = [], np.empty((0, state.n_classes))
    for relation in relations:
        block = relation.rows(nodes)
        if relation.is_membership:
            block = block._replace(indices=block.indices + np.int32(len(members)))
            members = np.vstack([members, relation.back.sum(state.one_hot().astype(np.float64))])
        blocks.append(block._replace(weights=block.weight_of_each_link()))
    stacked = joined(blocks)
    return (stacked.indptr, stacked.indices, stacked.weights), members
