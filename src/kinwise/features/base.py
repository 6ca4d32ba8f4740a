"""What a feature is given, and its three steps: fit, build and transform."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from kinwise.caching import cached_on
from kinwise.features.query import Query
from kinwise.features.ties import Ties, nobody, shapley_values, unlinked
from kinwise.graph.labels import Labels
from kinwise.graph.relation import Relation
from kinwise.limits import MOST_KINDS
from kinwise.network import Network
from kinwise.storage.records import has_form

# The sources of a score other than its ties.
BASE, COMBINATION, DEGREE, ROLE, GROUPS = "base rate", "combination", "degree", "role", "groups"
OWN, AROUND = "attribute", "neighbours' attribute"

Trait = tuple[str, str]  # a source, and the relation or attribute that it is about

# For work that several features share. There can be a result for each kind, direction and weighting of tie.
per_labels = cached_on(lambda observed: observed, 8 * MOST_KINDS)


@dataclass(frozen=True, eq=False)
class Observed:
    """A network and its visible labels, as shares of classes: all that a feature may look at."""

    network: Network
    labels: Labels
    taught: Labels | None = None

    @property
    def examples(self) -> Labels:
        """The labels that regressions are fitted on. By default they are the visible ones."""
        return self.taught or self.labels

    @cached_property
    def one_hot(self) -> np.ndarray:
        return self.labels.one_hot()

    @per_labels
    def counts(self, relation: Relation) -> np.ndarray:
        """For each row of a relation whose columns are nodes, the weight of its labelled neighbours in each class."""
        labels = self.labels
        return relation.count(labels.codes, labels.n_classes) if labels.values is None else relation.sum(self.one_hot)


class Breakdown(NamedTuple):
    by_tie: np.ndarray | float
    by_trait: dict[Trait, np.ndarray]


@dataclass(frozen=True, eq=False)
class Feature:
    """A fitted feature. Its fields are its parameters, the constants that define it among them, and are saved.

    Under one id its meaning never changes. A better idea is a new value of a parameter, or a new feature.
    """

    record_id: ClassVar[str]  # set by `@record`
    family: ClassVar[str]  # as users name it in `without`
    title: ClassVar[str]
    remainder: ClassVar[str] = COMBINATION  # the source of what its ties leave unexplained
    usual_weight: ClassVar[float] = 0.0  # about what it earns wherever it is offered; with few labels, it gets that
    odds: ClassVar[float] = 1.0  # that it matters, against most features' odds. Chosen on public networks.
    self_trains: ClassVar[bool] = False  # whether it learns from its own guesses, which needs labels in every region

    @property
    def id(self) -> str:
        """Stable, and unique in a model. Weights and trees find the feature by it."""
        return self.record_id

    @property
    def name(self) -> str:
        """For people only."""
        return self.title

    def build(self, observed: Observed) -> Any:
        """The state for one network: an array or a tuple of them, or None if the network gives it nothing to say."""
        return ()

    def transform(self, state: Any, query: Query) -> np.ndarray:
        """A score for each row and class, where 0 is no opinion."""
        raise NotImplementedError

    def breakdown(self, state: Any, ties: Ties, direction: np.ndarray, weight: float, total: np.ndarray) -> Breakdown:
        """`total` shared out: about `weight` times the product of the scores and `direction`, for each of the nodes.

        Ties get their Shapley values. What those miss, trees included, goes to the ties in proportion.
        """

        def read(query: Query) -> np.ndarray:
            return self.transform(state, query).astype(float)

        effect = shapley_values(ties, read, direction) if total.any() else np.zeros(len(ties))
        alone, start = (weight * (read(query) * direction).sum(axis=1) for query in (unlinked(ties), nobody(ties)))
        missed = total - alone - weight * ties.totals(effect)
        by_tie = weight * effect + np.abs(effect) * (missed / (ties.totals(np.abs(effect)) + 1e-9))[ties.owner]
        return Breakdown(by_tie, {(BASE, ""): start, (self.remainder, ""): total - start - ties.totals(by_tie)})


class Column(NamedTuple):
    id: str
    name: str
    trait: Trait


@dataclass(frozen=True, eq=False)
class TreeColumns(Feature):
    """A feature whose transform gives plain columns, which only the trees use."""

    @property
    def columns(self) -> list[Column]:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class OnRelation(Feature):
    """A feature of one kind and direction of tie."""

    relation: str
    weighted: bool

    @property
    def id(self) -> str:
        return f"{self.record_id}{'/weighted' * self.weighted}: {self.relation}"

    @property
    def name(self) -> str:
        return f"{self.title}: {self.relation}{', weighted' * self.weighted}"

    def links_in(self, network: Network) -> Any:
        """The relation, or None if this network lacks it."""
        found = network.links.by_id.get(self.relation)
        return found if found is None or self.weighted else found.plain


def with_and_without_weights(network: Network) -> Iterator[Relation]:
    """Each relation without its weights, and again with them: amounts may matter, or only add noise."""
    for relation in network.relations:
        yield from (relation.plain, relation)[: 1 + relation.weighted]


def require_shape(feature: Feature, name: str, *shape: int | None) -> None:
    """For `__post_init__`, since parameters may come from a file."""
    if not has_form(getattr(feature, name), shape):
        raise ValueError(f"the {name} of its {feature.record_id} is damaged")
