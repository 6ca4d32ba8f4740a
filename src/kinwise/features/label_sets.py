"""What sets of labels need beyond classes, since their labels are many, overlap, and differ widely in rate."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinwise.features.base import Breakdown, Feature, Observed, OnRelation, TreeColumns
from kinwise.features.query import Query
from kinwise.features.shrinkage import background, shrunk
from kinwise.features.spectral_embedding import SpectralEmbedding
from kinwise.features.ties import Ties
from kinwise.kernels.dense import rowwise
from kinwise.storage.records import record

FAMILY = "overlaps"
# Their scores are differences of rates, where those of the other families are log ratios.
LINEAR_FAMILIES = ("own row of links", "position", "role", "degree", "diffusion", "attributes")


@record("standardised")
@dataclass(frozen=True, eq=False)
class Standardised(Feature):
    """Another feature in units of each label's standard deviation, so that rare and common labels share a weight."""

    inner: Feature

    @property
    def family(self) -> str:  # type: ignore[override]
        return self.inner.family

    @property
    def id(self) -> str:
        return f"standardised/{self.inner.id}"

    @property
    def name(self) -> str:
        return self.inner.name

    def build(self, observed: Observed) -> Any:
        state = self.inner.build(observed)
        return None if state is None else (state, observed.labels.shares**-0.5)

    def transform(self, state: Any, query: Query) -> np.ndarray:
        return self.inner.transform(state[0], query) * state[1]

    def breakdown(self, state: Any, ties: Ties, direction: np.ndarray, weight: float, total: np.ndarray) -> Breakdown:
        return self.inner.breakdown(state[0], ties, direction * state[1], weight, total)


def for_labels(observed: Observed, feature: Feature) -> Feature:
    is_linear = feature.family in LINEAR_FAMILIES and not isinstance(feature, TreeColumns)
    return Standardised(feature) if observed.labels.type == "set" and is_linear else feature


@record("wide-embedding")
@dataclass(frozen=True, eq=False)
class WideEmbedding(SpectralEmbedding):
    """Many dimensions, as node embeddings have, since each overlapping group may need one of its own."""

    family, title = FAMILY, "position, in detail"


@record("mixed-estimates")
@dataclass(frozen=True, eq=False)
class MixedEstimates(OnRelation):
    """The arithmetic mean of the neighbours' local estimates: a tie that one label explains says nothing of another."""

    family, title = FAMILY, "local estimates, mixed"

    strength: float = 5.0

    def build(self, observed: Observed) -> Any:
        if (links := self.links_in(observed.network)) is None:
            return None
        usual = background(counts := observed.counts(links.back), observed.labels)
        return rowwise(lambda rows: shrunk(rows, usual, self.strength) / usual, counts)

    def transform(self, state: Any, query: Query) -> np.ndarray:
        links = self.links_in(query.network)
        return rowwise(
            lambda total, size: np.log((total + 1) / (size + 1)), query.sum(links, state), query.strength(links)
        )


def fit_overlaps(observed: Observed, lean: bool) -> Iterator[Feature]:
    """The sizes are those usual for node embeddings, with a penalty of 3 for rows of unit length."""
    if observed.labels.type == "set" and observed.network.relations:
        yield Standardised(WideEmbedding(8 if lean else 12, dimensions=128, penalty=384.0))
        yield from (MixedEstimates(links.id, False) for links in observed.network.relations)
