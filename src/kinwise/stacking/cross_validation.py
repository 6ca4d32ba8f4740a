"""Features for labelled nodes, each read with its own fold of labels hidden."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from kinwise.features.base import Feature, TreeColumns
from kinwise.features.counts import labelled_ties
from kinwise.features.query import NodeQuery
from kinwise.features.registry import fit_features
from kinwise.graph.labels import Labels
from kinwise.kernels.threads import side_by_side, thread_count
from kinwise.learning.splits import Fold, capped_per_class
from kinwise.learning.targets import Target
from kinwise.learning.trust import DEPENDENCE_OF_NOISE, Design
from kinwise.network import Network
from kinwise.progress import track
from kinwise.stacking.hold_out import HoldOut

MOST_SCORES, LEAN_MOST_SCORES = 200_000, 60_000  # rows times classes, which bounds the memory
JACKKNIFE_BLOCKS = 30
SMALL_SCORES = 1_000_000  # nodes times classes: past this, one fold's arrays keep all threads busy


@dataclass(frozen=True)
class HeldOut:
    """A row for each held-out node."""

    plan: HoldOut
    nodes: np.ndarray
    truth: np.ndarray
    weights: np.ndarray  # how many nodes each row stands for, scaled to a mean of 1
    support: np.ndarray | None
    features: list[Feature]  # as the first fold fitted them
    scores: np.ndarray  # rows x margins x features
    tree_features: list[TreeColumns]
    columns: np.ndarray  # rows x their columns

    @property
    def folds(self) -> list[Fold]:
        return self.plan.folds

    @property
    def blocks(self) -> np.ndarray | None:
        """Each row's fold, where folds are periods or regions, whose rows are right or wrong together."""
        if self.plan.at_random:
            return None
        return np.sum([number * np.isin(self.nodes, fold.scored) for number, fold in enumerate(self.folds)], axis=0)

    @property
    def design(self) -> Design:
        """Regions are dealt into more blocks than there are folds, for a steadier measure of how much they differ."""
        if self.plan.regions is None:
            return Design(self.blocks, self.plan.forward is not None, self.plan.unmatched)
        blocks = np.unique(self.plan.regions[self.nodes], return_inverse=True)[1] % JACKKNIFE_BLOCKS
        return Design(blocks, False, self.plan.unmatched)

    def effective_weights(self, power: float = 1.0) -> tuple[np.ndarray, float]:
        """`weights` with the importance weights to this power, and their mean: Kish's effective share of the rows."""
        if self.plan.importance is None:
            return self.weights, 1.0
        own = self.plan.importance[self.nodes]
        weights, share = self.weights * own ** (power - 1), np.mean(own**power) ** 2 / np.mean(own ** (2 * power))
        share /= 1 if self.plan.at_random else DEPENDENCE_OF_NOISE  # the rows of a block repeat each other
        return weights * (share / weights.mean()), float(share)

    @property
    def families(self) -> list[str]:
        return [feature.family for feature in self.features]

    def replacing(self, other: "HeldOut") -> "HeldOut":
        """With the families of `other`, which has the same rows, as it read them."""
        rest = self.only({*self.families} - {*other.families})
        return replace(rest, scores=np.dstack([rest.scores, other.scores]), features=[*rest.features, *other.features])

    def only(self, families: Iterable[str]) -> "HeldOut":
        kept = np.flatnonzero(np.isin(self.families, list(families)))
        return replace(self, scores=self.scores[:, :, kept], features=[self.features[index] for index in kept])


def cross_validate(
    network: Network,
    labels: Labels,
    target: Target,
    families: Sequence[str],
    plan: HoldOut,
    lean: bool,
    in_full: Collection[str] = (),
) -> HeldOut:
    """`in_full` names families that take no shortcuts even if `lean`."""
    folds, taught = plan.folds, plan.taught
    most_scores = LEAN_MOST_SCORES if lean and network.database is None else MOST_SCORES
    most_rows = max(most_scores // target.width, 10 * target.width)
    nodes, weights = capped_per_class(np.sort(np.concatenate([fold.scored for fold in folds])), taught, most_rows)
    for given in (labels.weights, plan.importance):
        weights = weights if given is None else weights * given[nodes]
    support = np.zeros(len(nodes)) if target.reads_support else None

    def read_fold(number: int) -> list[tuple[Feature, np.ndarray, np.ndarray]]:
        rows = np.flatnonzero(np.isin(nodes, folds[number].scored))
        observed = plan.observed(network, labels, target, number)
        visible, query, found = observed.labels, NodeQuery(observed.network, nodes[rows]), []
        # A class's only label gets no evidence: that its class has vanished would give it away.
        learnable = (visible.counts[taught.codes[nodes[rows]]] > 0)[:, None] | (not target.exclusive)
        for feature in fit_features(observed, families, lean, in_full):
            if feature.self_trains and plan.regions is not None:
                continue
            read = feature.transform(feature.build(observed), query)
            read = read if isinstance(feature, TreeColumns) else target.contrast(read) * learnable
            found.append((feature, rows, read))
        if support is not None:
            support[rows] = labelled_ties(visible, query)
        return found

    # The first fold does the work that reads no label, on all threads. On a small network the others take one each.
    at_once = thread_count() if network.links.is_local and len(network) * target.width <= SMALL_SCORES else 1
    turns = [range(1), *(range(start, min(start + at_once, len(folds))) for start in range(1, len(folds), at_once))]
    by_fold = [found for turn in track(turns, "Weighing the evidence") for found in side_by_side(read_fold, turn)]
    fitted: dict[str, Feature] = {}
    values: dict[str, np.ndarray] = {}
    by_column: dict[str, np.ndarray] = {}  # by id, since an earlier period may lack a kind of tie
    for feature, rows, read in chain.from_iterable(by_fold):
        if isinstance(feature, TreeColumns):
            for column, own in zip(feature.columns, read.T, strict=True):
                by_column.setdefault(column.id, np.zeros(len(nodes), np.float32))[rows] = own
        else:
            values.setdefault(feature.id, np.zeros((len(nodes), target.width), np.float32))[rows] = read
        fitted.setdefault(feature.id, feature)
    features = [feature for feature in fitted.values() if not isinstance(feature, TreeColumns)]
    tree_features = [feature for feature in fitted.values() if isinstance(feature, TreeColumns)]
    scores = np.dstack([np.empty((len(nodes), target.width, 0), np.float32), *(values[f.id] for f in features)])
    columns = np.column_stack(
        [np.empty((len(nodes), 0), np.float32), *(by_column[c.id] for f in tree_features for c in f.columns)]
    )
    weights = weights / weights.mean()
    return HeldOut(plan, nodes, taught.rows(nodes), weights, support, features, scores, tree_features, columns)
