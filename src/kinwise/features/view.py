"""The nodes that evidence is read for.

Evidence works out what each neighbour has to say; a view adds that up over the links of the nodes being scored.
So one definition serves the whole network, a held-out fold, a newcomer, and a node with one neighbour left out.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Protocol

import numpy as np

from kinwise.graph.relation import Relation
from kinwise.network import Network


class View(Protocol):
    """Each method returns float32, with one row for each node in view."""

    def sum(self, relation: Relation, x: np.ndarray) -> np.ndarray:
        """The sum of `x`'s rows over each node's links in `relation`."""

    def strength(self, relation: Relation) -> np.ndarray:
        """The total weight of those links, as a column."""

    def own(self, x: np.ndarray) -> np.ndarray:
        """Each node's own row of `x`; zeros for a node that is not in the network."""

    def of_group(self, group: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The row of `x` for each node's `group`. A newcomer joins the group that it is most tied to."""

    def features(self, key: Hashable, compute: Callable[["View"], np.ndarray]) -> np.ndarray:
        """`compute(self)`, for values that never depend on a label and so may be kept under `key`."""


def sum_over(view: View, relations: Sequence[Relation], values: Sequence[np.ndarray]) -> np.ndarray:
    """`view.sum` of each relation's own values, added up."""
    sums = [view.sum(relation, x) for relation, x in zip(relations, values, strict=True)]
    return sum(sums[1:], sums[0])


class NodeView:
    """Some ascending nodes of a network, or all of them."""

    def __init__(self, network: Network, nodes: np.ndarray | None = None) -> None:
        self._network, self._nodes = network, nodes
        self._parts: dict[Relation, Relation] = {}
        self._latest: tuple[Relation, np.ndarray, np.ndarray] | None = None

    def sum(self, relation: Relation, x: np.ndarray) -> np.ndarray:
        # Signals often pool the same sum in two ways.
        if self._latest is None or self._latest[0] is not relation or self._latest[1] is not x:
            self._latest = relation, x, self._part(relation).sum(x)[: len(self._network)]
        return self._latest[2]

    def strength(self, relation: Relation) -> np.ndarray:
        return self.own(relation.strength)[:, None]

    def own(self, x: np.ndarray) -> np.ndarray:
        return x[: len(self._network)] if self._nodes is None else x.take(self._nodes, axis=0)

    def of_group(self, group: np.ndarray, x: np.ndarray) -> np.ndarray:
        return x.take(self.own(group), axis=0)

    def features(self, key: Hashable, compute: Callable[[View], np.ndarray]) -> np.ndarray:
        return self.own(self._network.links.remember(key, lambda: compute(NodeView(self._network))))

    def _part(self, relation: Relation) -> Relation:
        if self._nodes is None:
            return relation
        if relation not in self._parts:
            self._parts[relation] = relation.only(self._nodes)
        return self._parts[relation]


def first_nodes(network: Network, most: int) -> NodeView:
    """A sample, since nodes are in random order."""
    return NodeView(network, np.arange(min(len(network), most)))
