"""What a kind of evidence is given, and what it gives back."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from kinwise.features.view import View
from kinwise.graph.labels import Labels
from kinwise.graph.relation import Relation
from kinwise.network import Network

Value = TypeVar("Value")


@dataclass(frozen=True)
class Signal:
    """One column of evidence: `read` gives a score per class for each node in a view, 0 meaning no opinion.

    With `columns`, it gives those plain features instead, which only the trees use.
    """

    name: str
    read: Callable[[View], np.ndarray]
    columns: tuple[str, ...] = ()


@dataclass(eq=False)
class Seen:
    """A network and its visible labels: all that evidence may look at.

    `learned` collects the estimates that carry over to other networks. Given a fitted model's, they are used as is.
    `lean` asks for fewer passes over the links.
    """

    network: Network
    labels: Labels
    learned: dict[str, Any] = field(default_factory=dict)
    lean: bool = False
    _done: dict[Hashable, Any] = field(default_factory=dict)

    def learn(self, name: str, estimate: Callable[[], Value]) -> Value:
        if name not in self.learned:
            self.learned[name] = estimate()
        value: Value = self.learned[name]
        return value

    def once(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Work that several signals share."""
        if key not in self._done:
            self._done[key] = compute()
        value: Value = self._done[key]
        return value

    def counts(self, relation: Relation) -> np.ndarray:
        """For each row of a relation whose columns are nodes, the weight of its labelled neighbours in each class."""
        return self.once(relation, lambda: relation.count(self.labels.codes, self.labels.n_classes))

    @cached_property
    def one_hot(self) -> np.ndarray:
        return self.labels.one_hot()

    def relations(self) -> Iterator[tuple[str, Relation]]:
        """Each relation without its weights, and again with them: amounts may matter, or only add noise."""
        for relation in self.network.relations:
            yield relation.name, relation.plain
            if self.learn(f"{relation.name} have weights", relation.weighted.__bool__):
                yield f"{relation.name}, weighted", relation


Evidence = Callable[[Seen], Iterator[Signal]]
