"""Features for labelled nodes, each read with its own fold of labels hidden."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinwise.features.base import Feature, Observed, TreeColumns
from kinwise.features.counts import labelled_ties
from kinwise.features.query import NodeQuery
from kinwise.features.registry import fit_features
from kinwise.graph.labels import Labels
from kinwise.learning.splits import Fold, capped_per_class, held_out, k_fold
from kinwise.learning.targets import Target
from kinwise.network import Network
from kinwise.progress import track

FOLDS, LEAN_FOLDS = 10, 5
# A few dozen weights are settled by this many labels outside the commonest class, so further folds are skipped.
ENOUGH, LEAN_ENOUGH = 6_000, 1_500
MOST_SCORES, LEAN_MOST_SCORES = 200_000, 60_000  # rows times classes, which bounds the memory


@dataclass(frozen=True)
class HeldOut:
    """A row for each held-out node."""

    folds: list[Fold]
    nodes: np.ndarray
    truth: np.ndarray
    weights: np.ndarray  # how many nodes each row stands for, scaled to a mean of 1
    support: np.ndarray | None
    features: list[Feature]  # as the last fold fitted them
    scores: np.ndarray  # rows x margins x features
    tree_features: list[TreeColumns]
    columns: np.ndarray  # rows x their columns

    @property
    def families(self) -> list[str]:
        return [feature.family for feature in self.features]

    def only(self, families: Iterable[str]) -> "HeldOut":
        kept = np.flatnonzero(np.isin(self.families, list(families)))
        return replace(self, scores=self.scores[:, :, kept], features=[self.features[index] for index in kept])


def _folds(network: Network, labels: Labels, target: Target, seed: int, lean: bool) -> list[Fold]:
    """With many labels the folds are smaller, so that the evidence is nearly that of all the labels."""
    uncommon = len(labels.known) - (labels.counts.max() if target.exclusive else 0)
    enough = LEAN_ENOUGH if lean else ENOUGH
    count = int(np.clip(uncommon // (4 * enough), LEAN_FOLDS if lean else FOLDS, 100))
    # Among rows that are not yet settled only one class may be known, so they are evidence and are never scored.
    folds = k_fold(labels.hiding(~network.settled), network.nodes.keys, count, seed)
    return folds[: int(np.ceil(enough * count / max(uncommon, 1)))]


def cross_validate(
    network: Network, labels: Labels, target: Target, families: Sequence[str], seed: int, lean: bool
) -> HeldOut:
    folds = _folds(network, labels, target, seed, lean)
    most_rows = max((LEAN_MOST_SCORES if lean else MOST_SCORES) // target.width, 10 * target.width)
    nodes, weights = capped_per_class(np.sort(np.concatenate([fold.scored for fold in folds])), labels, most_rows)
    weights = weights if labels.weights is None else weights * labels.weights[nodes]
    fitted: dict[str, Feature] = {}
    values: dict[str, np.ndarray] = {}
    support = np.zeros(len(nodes)) if target.reads_support else None
    for visible, scored in held_out(target.soft_labels(labels), track(folds, "Weighing the evidence")):
        rows = np.flatnonzero(np.isin(nodes, scored))
        observed, query = Observed(network, visible), NodeQuery(network, nodes[rows])
        # A class's only label gets no evidence: that its class has vanished would give it away.
        learnable = (visible.counts[labels.codes[nodes[rows]]] > 0)[:, None] | (not target.exclusive)
        for feature in fit_features(observed, families, lean):
            read = feature.transform(feature.build(observed), query)
            read = read if isinstance(feature, TreeColumns) else target.contrast(read) * learnable
            fitted[feature.id] = feature
            values.setdefault(feature.id, np.zeros((len(nodes), read.shape[1]), np.float32))[rows] = read
        if support is not None:
            support[rows] = labelled_ties(visible, query)
    features = [feature for feature in fitted.values() if not isinstance(feature, TreeColumns)]
    tree_features = [feature for feature in fitted.values() if isinstance(feature, TreeColumns)]
    scores = np.dstack([np.empty((len(nodes), target.width, 0), np.float32), *(values[f.id] for f in features)])
    columns = np.hstack([np.empty((len(nodes), 0), np.float32), *(values[f.id] for f in tree_features)])
    weights = weights / weights.mean()
    return HeldOut(folds, nodes, labels.rows(nodes), weights, support, features, scores, tree_features, columns)
