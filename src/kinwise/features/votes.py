"""Neighbours' labels: as votes for their own class, and through a class compatibility matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinwise.features.base import Feature, Observed, OnRelation, require_shape, with_and_without_weights
from kinwise.features.counts import neighbour_labels, sum_by_class
from kinwise.features.query import Query
from kinwise.features.shrinkage import background, log_ratio
from kinwise.graph.relation import Relation
from kinwise.kernels.dense import row_sums, rowwise
from kinwise.storage.records import record


@record("votes")
@dataclass(frozen=True, eq=False)
class Votes(OnRelation):
    """The weighted-vote relational neighbour (Macskassy and Provost, 2003), as a log ratio to the usual shares."""

    family = title = "neighbours' labels"
    odds = 0.15  # on a few labels it is often lucky, and smoother features say the same

    strength: float = 1.0

    def build(self, observed: Observed) -> Any:
        if (links := self.links_in(observed.network)) is None:
            return None
        labels = observed.labels
        reach = (links if links.is_membership else links.back).strength[labels.known, None]
        return *_heard(observed, links), background(sum_by_class(reach, labels).T, labels)

    def transform(self, state: Any, query: Query) -> np.ndarray:
        said, sums, usual = state
        counts = query.sum(self.links_in(query.network), said, sums)
        return rowwise(lambda rows: log_ratio(rows, usual, self.strength), counts)


@record("compatibility")
@dataclass(frozen=True, eq=False)
class Compatibility(OnRelation):
    """Votes through a learned table, which also serves classes that link to unlike ones."""

    family, title = Votes.family, "class-to-class table"

    pairs: np.ndarray  # [a, b]: how much the nodes of class a link to class b, with at most one count for each node
    strength: float = 2.0

    def __post_init__(self) -> None:
        require_shape(self, "pairs", len(self.pairs), len(self.pairs))

    def build(self, observed: Observed) -> Any:
        if (links := self.links_in(observed.network)) is None:
            return None
        lift = log_ratio(self.pairs, background(self.pairs, observed.labels), self.strength)
        return *_heard(observed, links), lift.astype(np.float32)

    def transform(self, state: Any, query: Query) -> np.ndarray:
        said, sums, lift = state
        counts = query.sum(self.links_in(query.network), said, sums)
        return rowwise(lambda rows: (rows / np.sqrt(row_sums(rows) + 1)) @ lift.T, counts)


def _heard(observed: Observed, links: Relation) -> tuple[np.ndarray, np.ndarray | None]:
    """What each neighbour says, and its sums if other features need them too. An entity says its members' labels."""
    return (observed.counts(links.back), None) if links.is_membership else (observed.one_hot, observed.counts(links))


def fit_votes(observed: Observed, lean: bool) -> Iterator[Feature]:
    labels = observed.labels
    for links in with_and_without_weights(observed.network):
        counts = neighbour_labels(links, labels) if links.is_membership else observed.counts(links)
        known = counts.take(labels.known, axis=0)
        yield Votes(links.id, links.weighted)
        yield Compatibility(links.id, links.weighted, sum_by_class(known / (row_sums(known) + 1), labels))
