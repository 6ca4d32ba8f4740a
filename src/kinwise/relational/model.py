"""Boosted trees on features across tables, which start from what the network's own evidence says."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinwise.graph.labels import Labels
from kinwise.learning.boosting import Trees
from kinwise.learning.drift import input_name
from kinwise.learning.targets import Target
from kinwise.relational.features import Feature, Path
from kinwise.relational.reading import read
from kinwise.schema.database import Database
from kinwise.storage.records import has_form, record

MOST_NETWORK_COLUMNS = 12  # with more margins than this, the network is only the trees' starting point


@record("table-trees")
@dataclass(frozen=True, eq=False)
class TableTrees:
    """Margins are the base, plus `network_weight` times what the network adds to it, plus `weight` times the trees.

    The trees' columns are `features`, and then the network's own margins.
    """

    table: str  # the predicted one
    features: list[Feature]
    trees: Trees
    network_weight: float
    weight: float
    share: float  # of the variance of the margins that the trees account for

    def __post_init__(self) -> None:
        if self.trees.forest.columns[: len(self.features)] != [feature.id for feature in self.features]:
            raise ValueError("its trees were grown on other features")
        for feature in (feature for feature in self.features if feature.reads_labels):
            if not feature.path or feature.path[-1].table != self.table or feature.value.level >= len(self.trees.base):
                raise ValueError("one of its features reads a label that there is not")
        if not has_form([self.network_weight, self.weight, self.share], [float]):
            raise ValueError("its weights are damaged")

    @cached_property
    def used(self) -> np.ndarray:
        """The features that some tree splits on. The others need not be read."""
        return np.flatnonzero(self.trees.gains[: len(self.features)])

    def inputs(
        self, database: Database, labels: Labels, target: Target, nodes: np.ndarray, network: np.ndarray
    ) -> np.ndarray:
        """`network` has the network's margins for these nodes."""
        x = np.full((len(nodes), len(self.features)), np.nan, np.float32)
        x[:, self.used] = read(database, [self.features[i] for i in self.used], nodes, encoded(labels, target))
        return with_network(x, network, target)

    def margins(self, x: np.ndarray, network: np.ndarray, target: Target) -> np.ndarray:
        said = target.base + self.network_weight * beyond_base(network, target) + self.weight * self.trees.margins(x)
        return said.astype(np.float32)

    def contributions(self, x: np.ndarray, network: np.ndarray, target: Target) -> np.ndarray:
        """`margins` less a constant: rows by margins by the features and, last, the network."""
        parts, count = self.weight * self.trees.contributions(x)[:, :, :-1], len(self.features)
        of_network = parts[:, :, count:].sum(axis=2) + self.network_weight * beyond_base(network, target)
        return np.dstack([parts[:, :, :count], of_network])

    @cached_property
    def shares(self) -> np.ndarray:
        """Each feature's share of the model's weight, by the gain of its splits. The rest is the network's."""
        return self.share * self.trees.gains[: len(self.features)]

    @property
    def path_shares(self) -> dict[Path, float]:
        """Largest first."""
        shares: dict[Path, float] = defaultdict(float)
        for index in self.used:
            shares[self.features[index].path] += float(self.shares[index])
        return dict(sorted(shares.items(), key=lambda pair: -pair[1]))

    def beside(self, of_network: dict[str, float]) -> dict[str, float]:
        """Shares of the network's own weight, as shares of the whole model's. A name that is absent has 0."""
        left = 1 - float(self.shares.sum())
        return defaultdict(float, {name: left * share for name, share in of_network.items()})

    def input_weights(self, of_network: dict[str, float]) -> dict[str, float]:
        """The share of the weight that depends on each column. A feature depends on its value and on all its keys."""
        weights = self.beside(of_network)
        for feature, share in zip(self.features, self.shares.tolist(), strict=True):
            for table, column in sorted(feature.inputs(self.table)):
                weights[input_name(table, column, self.table)] += share
        return dict(weights)


def encoded(labels: Labels, target: Target) -> Labels:
    """Numbers as the target scales them, so that a few huge ones do not rule their groups' means."""
    if labels.type != "number":
        return labels
    return Labels(labels.codes, 1, labels.type, target.encode(labels.one_hot()))


def beyond_base(margins: np.ndarray, target: Target) -> np.ndarray:
    added = margins - target.base
    return added - added.mean(axis=1, keepdims=True) if target.exclusive else added


def with_network(x: np.ndarray, network: np.ndarray, target: Target) -> np.ndarray:
    added = beyond_base(network, target)[:, target.exclusive and target.width == 2 :]
    return np.hstack([x, added], dtype=np.float32) if target.width <= MOST_NETWORK_COLUMNS else x
