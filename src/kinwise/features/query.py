"""The rows that features are read for.

A feature works out what each neighbour has to say, and a query adds that up over the ties of the rows being scored.
So one definition serves the whole network, a held-out fold, a newcomer, and a node with one tie left out.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Protocol

import numpy as np

from kinwise.caching import per_links
from kinwise.graph.relation import Relation
from kinwise.learning.encoding import AttributeEncoder, Encoded
from kinwise.network import Network

LabelFree = Callable[..., np.ndarray]  # of a query, and then hashable arguments


class Query(Protocol):
    """Each method returns float32, with one row for each row of the query."""

    @property
    def network(self) -> Network: ...

    def __len__(self) -> int: ...

    def sum(self, relation: Relation, x: np.ndarray, sums: np.ndarray | None = None) -> np.ndarray:
        """The sum of `x`'s rows over each row's ties in `relation`. `sums` may give it for the network's own nodes."""

    def strength(self, relation: Relation) -> np.ndarray:
        """The total weight of those ties, as a column."""

    def own(self, x: np.ndarray) -> np.ndarray:
        """Each node's own row of `x`; zeros for a node that is not in the network."""

    def attributes(self, encoder: AttributeEncoder) -> Encoded | None:
        """The attributes of rows that bring their own, or None for the network's nodes."""

    def of_group(self, group: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The row of `x` for each node's `group`. A newcomer joins the group that it is most tied to."""

    def columns(self, function: LabelFree, *arguments: Hashable) -> np.ndarray:
        """`function(self, *arguments)`, which reads no label and so may be kept from fold to fold."""


def sum_over(query: Query, relations: Sequence[Relation], values: Sequence[np.ndarray]) -> np.ndarray:
    """`query.sum` of each relation's own values, added up."""
    sums = [query.sum(relation, x) for relation, x in zip(relations, values, strict=True)]
    return sum(sums[1:], sums[0])


class NodeQuery:
    """Some ascending nodes of a network, or all of them."""

    def __init__(self, network: Network, nodes: np.ndarray | None = None) -> None:
        self.network, self.nodes = network, nodes
        self._parts: dict[Relation, Relation] = {}
        self._latest: tuple[Relation, np.ndarray, np.ndarray] | None = None

    def __len__(self) -> int:
        return len(self.network if self.nodes is None else self.nodes)

    def sum(self, relation: Relation, x: np.ndarray, sums: np.ndarray | None = None) -> np.ndarray:
        if sums is not None:
            return self.own(sums)
        # Features often pool the same sum in two ways.
        if self._latest is None or self._latest[0] is not relation or self._latest[1] is not x:
            self._latest = relation, x, self._part(relation).sum(x)[: len(self.network)]
        return self._latest[2]

    def strength(self, relation: Relation) -> np.ndarray:
        return self.own(relation.strength)[:, None]

    def own(self, x: np.ndarray) -> np.ndarray:
        return x[: len(self.network)] if self.nodes is None else x.take(self.nodes, axis=0)

    def attributes(self, encoder: AttributeEncoder) -> Encoded | None:
        return None

    def of_group(self, group: np.ndarray, x: np.ndarray) -> np.ndarray:
        return x.take(self.own(group), axis=0)

    def columns(self, function: LabelFree, *arguments: Hashable) -> np.ndarray:
        return self.own(_of_all_nodes(self.network, function, *arguments))

    def _part(self, relation: Relation) -> Relation:
        if self.nodes is None:
            return relation
        if relation not in self._parts:
            self._parts[relation] = relation.only(self.nodes)
        return self._parts[relation]


@per_links(24)
def _of_all_nodes(network: Network, function: LabelFree, *arguments: Hashable) -> np.ndarray:
    return function(NodeQuery(network), *arguments)


def first_nodes(network: Network, most: int) -> NodeQuery:
    """A random sample, since nodes are in the order of a hash."""
    return NodeQuery(network, np.arange(min(len(network), most)))


@per_links(4)
def linked_sample(network: Network, most: int = 20_000) -> np.ndarray:
    """A random sample of the nodes that have ties, so that adding a node without any changes no statistic of it."""
    linked = np.flatnonzero(network.links.linked)[:most].copy()
    return linked if len(linked) else np.arange(min(len(network), most))
