"""The estimate of Angin and Neville (2008), for every neighbour: the classes it links to, shrunk to a global one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kinwise.features.base import Feature, Observed, OnRelation, per_labels, with_and_without_weights
from kinwise.features.counts import sum_by_class
from kinwise.features.query import Query
from kinwise.features.shrinkage import background, best_strength, shrunk
from kinwise.graph.relation import Relation
from kinwise.kernels.dense import row_sums, rowwise
from kinwise.storage.records import has_form, record

MOST_COUNTS_FOR_STRENGTH = 200_000  # far more than one number needs
SOFT_STRENGTH = 2.0  # shares of a label cannot be left out one by one, so this is fixed, at a typical estimate


class Estimates(NamedTuple):
    """For each column of a relation: its neighbours' class `counts`, and the global estimate that they shrink to."""

    counts: np.ndarray
    codes: np.ndarray  # the row of `overall` for each column: its class, or -1 for the last row
    overall: np.ndarray  # a row per class, then the background


def _estimates(observed: Observed, links: Relation, lift: np.ndarray | None) -> Estimates:
    counts = observed.counts(links.back)
    usual = background(counts, observed.labels)
    if lift is None:
        return Estimates(counts, np.full(len(counts), -1, np.int16), usual[None])
    by_class = lift.astype(np.float32) * usual
    return Estimates(counts, observed.labels.codes, np.vstack([by_class / row_sums(by_class), usual]))


@record("shrinkage-prior")
@dataclass(frozen=True, eq=False)
class Prior:
    lift: np.ndarray | None  # how much more than usual each class links to each; None for entities, which have no class
    strength: float

    def __post_init__(self) -> None:
        if not (self.strength > 0 and (self.lift is None or has_form(self.lift, (len(self.lift),) * 2))):
            raise ValueError("its global estimate is damaged")

    @classmethod
    def fit(cls, observed: Observed, links: Relation) -> "Prior":
        labels, counts, lift = observed.labels, observed.counts(links.back), None
        if labels.values is not None:
            return cls(None, SOFT_STRENGTH)
        if not links.is_membership:  # itself shrunk, since a class may have few links
            known, usual = counts.take(labels.known, axis=0), background(counts, labels)
            lift = shrunk(sum_by_class(known / (row_sums(known) + 1), labels), usual, 2 * len(usual)) / usual
        _, codes, overall = _estimates(observed, links, lift)
        some = slice(MOST_COUNTS_FOR_STRENGTH // labels.n_classes)  # rows are in random order
        return cls(lift, best_strength(counts[some], overall.take(codes[some], axis=0)))

    def estimates(self, observed: Observed, links: Relation) -> Estimates:
        return _estimates(observed, links, self.lift)


@per_labels
def _log_lift(observed: Observed, links: Relation, prior: Prior) -> np.ndarray:
    """Dividing by the background keeps the class prior from being counted once per neighbour."""
    counts, codes, overall = prior.estimates(observed, links)
    return rowwise(lambda n, c: np.log(shrunk(n, overall.take(c, axis=0), prior.strength) / overall[-1]), counts, codes)


@record("local-estimates")
@dataclass(frozen=True, eq=False)
class LocalEstimates(OnRelation):
    """Neighbours are not independent, so a model weighs their mean and their sum over the root of their number."""

    family = "local estimates"

    prior: Prior
    averaged: bool

    @property
    def id(self) -> str:
        return f"{'mean' if self.averaged else 'summed'}-{super().id}"

    @property
    def title(self) -> str:  # type: ignore[override]
        return f"local estimates, {'averaged' if self.averaged else 'summed'}"

    def build(self, observed: Observed) -> Any:
        links = self.links_in(observed.network)
        return None if links is None else _log_lift(observed, links, self.prior)

    def transform(self, state: Any, query: Query) -> np.ndarray:
        links = self.links_in(query.network)
        size = query.strength(links) + 1
        return rowwise(np.divide, query.sum(links, state), size if self.averaged else np.sqrt(size))


def fit_local_estimates(observed: Observed, lean: bool) -> Iterator[Feature]:
    for links in with_and_without_weights(observed.network):
        prior = Prior.fit(observed, links)
        yield from (LocalEstimates(links.id, links.weighted, prior, averaged) for averaged in (True, False))
