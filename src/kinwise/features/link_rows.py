"""Ridge regression on a node's own row of links, which works where friends of friends are alike but friends are not."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinwise.caching import per_links
from kinwise.features.base import Feature, Observed, per_labels
from kinwise.features.query import NodeQuery, Query, sum_over
from kinwise.features.regression import solve_dual
from kinwise.graph.relation import Relation
from kinwise.kernels.dense import column_means, rowwise
from kinwise.network import Network
from kinwise.storage.records import record


def _relations(network: Network) -> list[Relation]:
    return [relation.plain for relation in network.relations]


@per_links(2)
def _column_weights(network: Network, rarity: float) -> list[np.ndarray]:
    return [(relation.back.strength[:, None] + 1) ** np.float32(-rarity) for relation in _relations(network)]


def _squared_lengths(query: Query, rarity: float) -> np.ndarray:
    return sum_over(query, _relations(query.network), _column_weights(query.network, rarity))


@per_links(2)
def _length_floor(network: Network, rarity: float) -> np.float32:
    lengths = NodeQuery(network).columns(_squared_lengths, rarity)
    return np.float32(lengths.sum(dtype=float) / np.count_nonzero(lengths) / 10)


@per_labels
def _from_labelled(observed: Observed) -> list[Relation]:
    return [relation.back.only_columns(observed.labels.known) for relation in _relations(observed.network)]


@record("link-rows")
@dataclass(frozen=True, eq=False)
class LinkRows(Feature):
    """LINK (Zheleva and Getoor, 2009) by least squares, solved in the dual on the labelled rows alone.

    Rows have unit length, and a column weighs its degree to the power `-rarity`.
    """

    family = "own row of links"

    rarity: float = 0.0
    penalty: float = 1.0
    steps: int = 8

    @property
    def id(self) -> str:
        return f"link-rows/{self.rarity:g}/{self.penalty:g}"

    @property
    def name(self) -> str:
        return self.family + ", rare neighbours first" * (self.rarity > 0) + ", closely fitted" * (self.penalty < 1)

    def _scales(self, query: Query) -> np.ndarray:
        return 1 / np.sqrt(query.columns(_squared_lengths, self.rarity) + _length_floor(query.network, self.rarity))

    def build(self, observed: Observed) -> Any:
        network = observed.network
        if not network.relations:
            return None
        labelled, relations = NodeQuery(network, observed.labels.known), _relations(network)
        scales, pairs = self._scales(labelled), (_from_labelled(observed), _column_weights(network, self.rarity))

        def coefficients(dual: np.ndarray) -> list[np.ndarray]:
            spread = dual * scales
            return [rowwise(np.multiply, back.sum(spread), weight) for back, weight in zip(*pairs, strict=True)]

        def fitted(found: list[np.ndarray]) -> np.ndarray:
            return scales * sum_over(labelled, relations, found)

        found = coefficients(solve_dual(observed, lambda dual: fitted(coefficients(dual)), self.penalty, self.steps))
        return column_means(fitted(found)), *found

    def transform(self, state: Any, query: Query) -> np.ndarray:
        offset, *found = state
        totals = sum_over(query, _relations(query.network), found)
        return rowwise(lambda total, scales: total * scales - offset, totals, self._scales(query))


def fit_link_rows(observed: Observed, lean: bool) -> Iterator[Feature]:
    if observed.network.relations:
        if not lean or observed.labels.type != "set":
            yield LinkRows()
        if not lean or observed.labels.type == "set":  # where labels overlap, a hub says little about any
            yield LinkRows(rarity=0.5)
        if not lean:
            # A light penalty lets a faint pattern through where a strong, unrelated one shapes the links.
            yield LinkRows(penalty=0.15, steps=12)
