"""A fitted stack applied to one network: logits for any view of it, and what each signal adds to them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kinwise.features.kinds import signals
from kinwise.features.signal import Seen, Signal
from kinwise.features.view import NodeView, View
from kinwise.graph.labels import Labels
from kinwise.kernels.dense import row_sums, rowwise
from kinwise.kernels.threads import over_rows
from kinwise.network import Network
from kinwise.progress import track
from kinwise.stacking import trees
from kinwise.stacking.doubt import doubted

if TYPE_CHECKING:
    from kinwise.models.stack import Stack

MOST_TREE_INPUTS = 20_000_000  # values held at once
ROWS_FOR_TREES = 2_048  # so that their inputs stay in the cache
BASE, TOGETHER = "base rate", "all evidence together"

Parts = dict[str, np.ndarray]


@dataclass(eq=False)
class Scoring:
    model: "Stack"
    network: Network
    labels: Labels

    def __reduce__(self) -> tuple[type, tuple["Stack", Network, Labels]]:
        return Scoring, (self.model, self.network, self.labels)

    def _fresh(self) -> Seen:
        return Seen(self.network, self.labels, dict(self.model.learned_), self.model.lean_)

    @cached_property
    def seen(self) -> Seen:
        """Kept, with all that its signals work out, once something is asked beyond the plain prediction."""
        return self._fresh()

    @cached_property
    def signals(self) -> list[tuple[str, Signal]]:
        return list(signals(self.seen, self.model.kinds_))

    @cached_property
    def _trees(self) -> trees.Trees | None:
        return None if self.model.trees_ is None else trees.Trees(self.model.trees_)

    def probabilities(self) -> np.ndarray:
        """For every node. It keeps nothing, and without trees it holds one kind of evidence at a time."""
        size, found = len(self.network), signals(self._fresh(), track(self.model.kinds_, "Predicting"))
        if self._trees is None:
            return self._doubted(self._logits(NodeView(self.network), found))
        kept, unknown = list(found), np.flatnonzero(self.labels.codes < 0)
        width = self.labels.n_classes * len(self.model.weights_) + len(self.model.columns_)
        probabilities = self.labels.one_hot()
        for nodes in np.array_split(unknown, -(-size * width // MOST_TREE_INPUTS)):
            if len(nodes):
                probabilities[nodes] = self._doubted(self._logits(NodeView(self.network, nodes), iter(kept)))
        return probabilities

    def logits(self, view: View) -> np.ndarray:
        """Log-probabilities, up to a constant per node."""
        return self._after_doubt(self._logits(view, iter(self.signals)))

    def _doubted(self, logits: np.ndarray) -> np.ndarray:
        return doubted(logits, self.model.prior_, self.model.doubt_)

    def _after_doubt(self, logits: np.ndarray) -> np.ndarray:
        return np.log(self._doubted(logits)) if self.model.doubt_[1] else logits

    def _logits(self, view: View, found: Iterator[tuple[str, Signal]]) -> np.ndarray:
        weights = self.model.weights_
        if self._trees is not None:
            scores, features = self._read(view, found)
            logits = rowwise(self._with_trees, scores, features, step=ROWS_FOR_TREES)
        else:
            logits = np.tile(self.model.offsets_.astype(np.float32), (len(view.own(self.labels.codes)), 1))
            for _, signal in found:
                if signal.name in weights:
                    _add(logits, np.float32(weights[signal.name]), signal.read(view))
        logits[self._unreached(view)] = np.log(self.model.prior_)
        return logits

    def _with_trees(self, scores: np.ndarray, features: np.ndarray) -> np.ndarray:
        assert self._trees is not None
        linear = self._linear(scores)
        return linear + self._trees.added(trees.inputs(scores, linear, features))

    def contributions(self, view: View) -> tuple[Parts, np.ndarray]:
        """What each signal, each feature of the trees, and the base rate add to the logits, in float64.

        With them comes the factor by which doubt has scaled each node's weights.
        """
        model = self.model
        scores, features = self._read(view, iter(self.signals))
        parts = {
            name: weight * scores[:, :, i].astype(float) for i, (name, weight) in enumerate(model.weights_.items())
        }
        parts[BASE] = np.tile(model.offsets_, (len(scores), 1))
        if self._trees is not None:
            shares = self._trees.contributions(trees.inputs(scores, self._linear(scores), features))
            names = [*model.weights_, *model.columns_, TOGETHER]
            for index in range(shares.shape[2]):
                name = names[index] if index < len(names) else BASE
                parts[name] = parts.get(name, 0) + shares[:, :, index].astype(float)
        unreached = self._unreached(view)
        for name, part in parts.items():
            part[unreached] = np.log(model.prior_) if name == BASE else 0
        return self._softened(parts) if model.doubt_[1] else (parts, np.ones((len(scores), 1)))

    def _softened(self, parts: Parts) -> tuple[Parts, np.ndarray]:
        """Doubt scales all of a node's evidence alike, as nearly as one factor can."""
        start, total = np.log(self.model.prior_), np.sum(list(parts.values()), axis=0)
        final = self._after_doubt(total)
        before, after = (x - x.mean(axis=1, keepdims=True) for x in (total - start, final - start))
        factor = row_sums(before * after) / (row_sums(before * before) + 1e-12)
        parts = {name: factor * part for name, part in parts.items()}
        parts[BASE] += (1 - factor) * start
        parts[TOGETHER] = parts.get(TOGETHER, 0) + final - np.sum(list(parts.values()), axis=0)
        return parts, factor

    def _read(self, view: View, found: Iterator[tuple[str, Signal]]) -> tuple[np.ndarray, np.ndarray]:
        """The scores and features in the model's order, with zeros for a signal that this network lacks."""
        rows, place = len(view.own(self.labels.codes)), {name: i for i, name in enumerate(self.model.weights_)}
        scores = np.zeros((len(place), rows, self.labels.n_classes), np.float32)
        features = [np.empty((rows, 0), np.float32)]
        for _, signal in found:
            if signal.columns and self._trees is not None:
                features.append(signal.read(view))
            elif signal.name in place:
                scores[place[signal.name]] = signal.read(view)
        return scores.transpose(1, 2, 0), np.hstack(features)

    def _linear(self, scores: np.ndarray) -> np.ndarray:
        logits = np.tile(self.model.offsets_.astype(np.float32), (len(scores), 1))
        for index, weight in enumerate(self.model.weights_.values()):
            _add(logits, np.float32(weight), scores[:, :, index])
        return logits

    def _unreached(self, view: View) -> np.ndarray:
        """The rows that get the class shares as they are."""
        if self.model.speaks_without_labels or self._reached.all():
            return np.empty(0, int)
        whole = self.network.links.whole
        return np.flatnonzero(
            (view.own(self._reached) if isinstance(view, NodeView) else view.sum(whole, self._reached)) <= 0
        )

    @cached_property
    def _reached(self) -> np.ndarray:
        return self.network.reaches_a_label[:, None].astype(np.float32)


def _add(logits: np.ndarray, weight: np.float32, scores: np.ndarray) -> None:
    over_rows(lambda rows: np.add(logits[rows], weight * scores[rows], out=logits[rows]), len(logits))
