"""The links and memberships of a few nodes, and queries that read features over only some of them."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinwise.features.query import LabelFree, Query
from kinwise.graph.layer import Layer
from kinwise.graph.nodes import Nodes
from kinwise.graph.relation import Relation
from kinwise.learning.encoding import AttributeEncoder, Encoded
from kinwise.network import Network

TIES_AT_ONCE = 100_000
SHAPLEY_STEPS = 4


@dataclass(frozen=True, eq=False)
class Ties:
    """One entry for each link or membership of `nodes`, by relation. A newcomer is node -1."""

    network: Network
    nodes: np.ndarray
    owner: np.ndarray  # position in `nodes`
    relation: np.ndarray  # position in `network.relations`
    column: np.ndarray  # the neighbour or entity
    weight: np.ndarray
    count: np.ndarray  # the weight where weights are ignored

    @classmethod
    def of(cls, network: Network, nodes: np.ndarray) -> "Ties":
        """Of these ascending nodes."""
        parts = [(np.empty(0, int),) * 4]
        for number, relation in enumerate(network.relations):
            rows = relation.rows(nodes)
            owner = np.repeat(np.arange(len(nodes)), np.diff(rows.indptr))
            parts.append((owner, np.full(len(owner), number), rows.indices, rows.weight_of_each_link()))
        owner, number_of, column, weight = map(np.concatenate, zip(*parts, strict=True))
        return cls(network, nodes, owner, number_of, column, weight, np.ones(len(owner)))

    def __len__(self) -> int:
        return len(self.owner)

    @cached_property
    def vertex(self) -> np.ndarray:
        """Each neighbour's or entity's row in `links.whole`."""
        relations = self.network.relations
        entities = np.array([relation.shape[1] * relation.is_membership for relation in relations], int)
        first = (entities > 0) * (len(self.network) + np.cumsum(entities) - entities)
        return first[self.relation] + self.column

    @cached_property
    def pooled_weight(self) -> np.ndarray:
        """Each tie's weight in `links.pooled` and `links.whole`."""
        weight, temperings = self.weight.astype(float), self.network.links.temperings
        for number, relation in enumerate(self.network.relations):
            if relation.id in temperings:
                own = self.relation == number
                weight[own] = self.count[own] * temperings[relation.id].weights(weight[own] / self.count[own])
        return weight

    def terms(self, relation: Relation, x: np.ndarray | None) -> np.ndarray:
        """What each tie adds to its owner's sum of `x` over `relation`, or without `x` to its strength, in float64."""
        weight, rows = self.count, self.vertex
        if relation.weighted:
            weight = self.weight if self.network.links.by_id.get(relation.id) is relation else self.pooled_weight
        for number, own in enumerate(self.network.relations):
            if own.id == relation.id:
                weight, rows = weight * (self.relation == number), self.column * (self.relation == number)
        return weight[:, None] if x is None else weight[:, None] * x.take(rows, axis=0)

    def totals(self, terms: np.ndarray) -> np.ndarray:
        """The sum of `terms`' rows for each node."""
        totals = np.zeros((len(self.nodes), *terms.shape[1:]))
        np.add.at(totals, self.owner, terms)
        return totals


def batches(network: Network, nodes: np.ndarray) -> Iterator[np.ndarray]:
    """These nodes in ascending runs that each have few enough ties."""
    nodes = np.sort(nodes)
    work = np.cumsum(sum((relation.degree[nodes] for relation in network.relations), np.full(len(nodes), 10)))
    return filter(len, np.split(nodes, np.flatnonzero(np.diff(work // TIES_AT_ONCE)) + 1))


def layers(network: Network) -> list[Layer]:
    """The layer of each relation."""
    return [layer for layer in network.links.layers for _ in layer.relations]


@dataclass(frozen=True, eq=False)
class TieQuery:
    """A row for each of `nodes`, whose sums `pool` makes from the ties' terms."""

    ties: Ties
    nodes: np.ndarray
    pool: Callable[[np.ndarray], np.ndarray]
    new_nodes: Nodes | None = None  # the attributes of newcomers, a row each

    @property
    def network(self) -> Network:
        return self.ties.network

    def __len__(self) -> int:
        return len(self.nodes)

    def sum(self, relation: Relation, x: np.ndarray, sums: np.ndarray | None = None) -> np.ndarray:
        return self.pool(self.ties.terms(relation, x)).astype(np.float32)

    def strength(self, relation: Relation) -> np.ndarray:
        return self.pool(self.ties.terms(relation, None)).astype(np.float32)

    def own(self, x: np.ndarray) -> np.ndarray:
        rows = x.take(self.nodes, axis=0)
        rows[self.nodes < 0] = 0
        return rows

    def attributes(self, encoder: AttributeEncoder) -> Encoded | None:
        return None if self.new_nodes is None else encoder.transform(self.new_nodes)

    def of_group(self, group: np.ndarray, x: np.ndarray) -> np.ndarray:
        rows = x.take(group[self.nodes], axis=0) * (self.nodes >= 0)[:, None]
        if len(self.ties) and (self.nodes < 0).all():  # only a newcomer has ties and no place
            near, at = np.unique(group[self.ties.vertex], return_inverse=True)
            pull = np.bincount(at, self.ties.pooled_weight)
            rows[:] = x[near[np.isclose(pull, pull.max())]].mean(axis=0)
        return rows

    def columns(self, function: LabelFree, *arguments: Hashable) -> np.ndarray:
        return function(self, *arguments)


def unlinked(ties: Ties) -> Query:
    """Each node with no ties at all."""
    return TieQuery(ties, ties.nodes, lambda terms: np.zeros((len(ties.nodes), terms.shape[1])))


def nobody(ties: Ties) -> Query:
    """In place of each node, one that has no ties and is not in the network."""
    none = np.empty(0, int)
    return unlinked(Ties(ties.network, np.full(len(ties.nodes), -1), none, none, none, none, none))


def _joining(ties: Ties, others: np.ndarray) -> Query:
    """Two rows for each tie, in two halves: its owner without it and with it, beside this share of the other ties."""

    def pool(terms: np.ndarray) -> np.ndarray:
        rest = others[:, None] * (ties.totals(terms).take(ties.owner, axis=0) - terms)
        return np.vstack([rest, rest + terms])

    return TieQuery(ties, np.tile(ties.nodes[ties.owner], 2), pool)


def shapley_values(ties: Ties, read: Callable[[Query], np.ndarray], direction: np.ndarray) -> np.ndarray:
    """Each tie's effect on the product of its owner's scores and `direction`.

    The other ties are faded in together, so that the work is linear in the ties. A tie matters most when it comes
    early, so the steps are shortest there.
    """
    size = np.bincount(ties.owner)[ties.owner]
    effect, start = np.zeros((2, len(ties)))
    for step in range(SHAPLEY_STEPS):
        stop = np.minimum(np.maximum(np.round(size ** (step / (SHAPLEY_STEPS - 1))), step + 1), size)
        if (stop > start).any():
            earlier = np.sqrt((start + 1) * stop) - 1
            without, with_it = np.split(read(_joining(ties, earlier / np.maximum(size - 1, 1))), 2)
            effect += (stop - start) / size * ((with_it - without) * direction[ties.owner]).sum(axis=1)
        start = stop
    return effect
