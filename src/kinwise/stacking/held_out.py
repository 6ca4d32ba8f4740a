"""Evidence for labelled nodes, each read with its own fold of labels hidden."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kinwise.features.kinds import signals
from kinwise.features.regression import capped_per_class
from kinwise.features.signal import Seen
from kinwise.features.view import NodeView
from kinwise.graph.labels import Labels
from kinwise.network import Network
from kinwise.progress import track

FOLDS, LEAN_FOLDS = 10, 5
# A few dozen weights are settled by this many labels outside the commonest class, so further folds are skipped.
ENOUGH, LEAN_ENOUGH = 6_000, 1_500
MOST_SCORES, LEAN_MOST_SCORES = 200_000, 60_000  # rows times classes


@dataclass(frozen=True)
class HeldOut:
    nodes: np.ndarray
    codes: np.ndarray
    weights: np.ndarray  # how many labelled nodes each row stands for, scaled to a mean of 1
    scores: np.ndarray  # rows x classes x signals
    names: list[str]
    kinds: list[str]
    features: np.ndarray  # rows x columns, for the trees
    columns: list[str]
    kinds_that_learn: list[str]
    kinds_with_features: list[str]
    learned: dict[str, Any] | None  # where one fold was enough, the other labels are enough to learn from

    def with_kinds(self, kinds: Iterable[str]) -> "HeldOut":
        kept = np.flatnonzero(np.isin(self.kinds, list(kinds)))
        names, kinds = ([values[index] for index in kept] for values in (self.names, self.kinds))
        return replace(self, scores=self.scores[:, :, kept], names=names, kinds=kinds)


def _folds(network: Network, labels: Labels, seed: int, lean: bool) -> list[np.ndarray]:
    """With many labels the folds are smaller, so that the evidence is nearly that of all the labels."""
    uncommon, enough = len(labels.known) - labels.counts.max(), LEAN_ENOUGH if lean else ENOUGH
    count = int(np.clip(uncommon // (4 * enough), LEAN_FOLDS if lean else FOLDS, 100))
    return labels.folds(network.nodes.keys, count, seed)[: int(np.ceil(enough * count / max(uncommon, 1)))]


def hold_out(network: Network, labels: Labels, kinds: Sequence[str], seed: int, lean: bool) -> HeldOut:
    folds = _folds(network, labels, seed, lean)
    most_rows = max((LEAN_MOST_SCORES if lean else MOST_SCORES) // labels.n_classes, 10 * labels.n_classes)
    nodes, weights = capped_per_class(np.sort(np.concatenate(folds)), labels, most_rows)
    scores: dict[tuple[str, str], np.ndarray] = {}
    features: dict[tuple[str, tuple[str, ...]], np.ndarray] = {}
    learners: set[str] = set()
    for fold in track(folds, "Weighing the evidence"):
        rows = np.flatnonzero(np.isin(nodes, fold))
        seen, view = Seen(network, labels.hiding(fold), lean=lean), NodeView(network, nodes[rows])
        # A class's only label gets no evidence: that its class has vanished would give it away.
        learnable = (seen.labels.counts[labels.codes[nodes[rows]]] > 0)[:, None]
        for kind in kinds:
            learned_before = len(seen.learned)
            for _, signal in signals(seen, [kind]):
                values = signal.read(view)
                empty = np.zeros((len(nodes), values.shape[1]), np.float32)
                if signal.columns:
                    features.setdefault((kind, signal.columns), empty)[rows] = values
                else:
                    scores.setdefault((signal.name, kind), empty)[rows] = values * learnable
            if len(seen.learned) > learned_before:
                learners.add(kind)
    return HeldOut(
        nodes=nodes,
        codes=labels.codes[nodes],
        weights=weights / weights.mean(),
        scores=np.dstack([np.empty((len(nodes), labels.n_classes, 0), np.float32), *scores.values()]),
        names=[name for name, _ in scores],
        kinds=[kind for _, kind in scores],
        features=np.hstack([np.empty((len(nodes), 0), np.float32), *features.values()]),
        columns=[column for _, columns in features for column in columns],
        kinds_that_learn=[kind for kind in kinds if kind in learners],
        kinds_with_features=[kind for kind, _ in features],
        learned=seen.learned if len(folds) == 1 < len(nodes) else None,
    )
