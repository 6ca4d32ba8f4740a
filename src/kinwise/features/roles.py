"""Structural roles: how many ties a node has, and how well linked its neighbours are, as in ReFeX."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinwise.caching import per_links
from kinwise.features.base import (
    DEGREE,
    ROLE,
    Breakdown,
    Column,
    Feature,
    Observed,
    OnRelation,
    TreeColumns,
    require_shape,
)
from kinwise.features.query import NodeQuery, Query, linked_sample
from kinwise.features.regression import LEAN_MOST_ROWS, MOST_ROWS, fit_linear, linear, radial_basis, training_rows
from kinwise.features.ties import Ties
from kinwise.kernels.dense import row_sums, rowwise
from kinwise.limits import MOST_KINDS
from kinwise.network import Network
from kinwise.storage.records import record

TRAITS = {
    "degree": "degree",
    "unlinked": "no links",
    "neighbour-degree": "neighbours' mean degree",
    "attention": "share of neighbours' attention",
    "reach": "two-step reach",
    "strength": "weight",
}
# The penalties and the number of centres were chosen on public networks, where halving or doubling mattered little.
DEGREE_PENALTY, LINEAR_PENALTY, CURVED_PENALTY = 5, 10, 2
CENTRES = 48


@per_links(3 * MOST_KINDS)
def _neighbours_degrees(network: Network, relation: str) -> np.ndarray:
    theirs = network.links.by_id[relation].back.plain.strength
    return np.stack([np.log1p(theirs), 1 / np.maximum(theirs, 1), theirs], axis=1)


def _traits_in(query: Query, relation: str) -> np.ndarray:
    if (links := query.network.links.by_id.get(relation)) is None:
        return np.tile(np.eye(len(TRAITS), dtype=np.float32)[1], (len(query), 1))
    degree, around = query.strength(links.plain), query.sum(links.plain, _neighbours_degrees(query.network, relation))
    logs = np.log1p(np.maximum(np.hstack([around[:, 1:], query.strength(links)]), 0))
    return np.hstack([np.log1p(degree), degree == 0, around[:, :1] / np.maximum(degree, 1), logs], dtype=np.float32)


def traits(query: Query, *relations: str) -> np.ndarray:
    """`TRAITS` for each of these relations."""
    return np.hstack([_traits_in(query, relation) for relation in relations])


@per_links(1)
def scale_of_traits(network: Network) -> np.ndarray:
    """For the network's own relations: a row of means, a row of spreads, and some nodes' rows on that scale."""
    sample = NodeQuery(network, linked_sample(network)).columns(traits, *network.links.by_id)
    centre, spread = sample.mean(axis=0), np.maximum(sample.std(axis=0), 0.05)
    return np.vstack([centre, spread, (sample[:CENTRES] - centre) / spread])


def standardised(x: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return np.clip((x - scale[0]) / scale[1], -6, 6)


def _basis(x: np.ndarray, scale: np.ndarray, curved: bool) -> np.ndarray:
    return radial_basis(standardised(x, scale), scale[2:], scale.shape[1]) if curved else standardised(x, scale)


def _powers(degree: np.ndarray) -> np.ndarray:
    logs = np.log1p(degree)
    return np.hstack([logs, logs**2 / 4, logs == 0], dtype=np.float32)


@record("degree")
@dataclass(frozen=True, eq=False)
class Degree(OnRelation):
    """A regression on the number of ties alone, which the published shrinkage rules let in by accident."""

    family = title = DEGREE

    coefficients: np.ndarray

    def __post_init__(self) -> None:
        require_shape(self, "coefficients", 4, None)

    def build(self, observed: Observed) -> Any:
        return None if self.links_in(observed.network) is None else ()

    def transform(self, state: Any, query: Query) -> np.ndarray:
        degree = query.strength(self.links_in(query.network))
        return rowwise(lambda rows: linear(_powers(rows), self.coefficients), degree)

    def breakdown(self, state: Any, ties: Ties, direction: np.ndarray, weight: float, total: np.ndarray) -> Breakdown:
        return Breakdown(0, {(DEGREE, self.links_in(ties.network).name): total})


@record("role")
@dataclass(frozen=True, eq=False)
class Role(Feature):
    """Ridge regression on the traits, or on radial basis functions of them."""

    family = ROLE

    relations: list[str]
    scale: np.ndarray
    curved: bool
    coefficients: np.ndarray

    def __post_init__(self) -> None:
        require_shape(self, "scale", None, len(TRAITS) * len(self.relations))
        require_shape(self, "coefficients", len(self.scale) - 1 if self.curved else self.scale.shape[1] + 1, None)

    @property
    def id(self) -> str:
        return "role" + "/curved" * self.curved

    @property
    def name(self) -> str:
        return "role" + ", curved" * self.curved

    def transform(self, state: Any, query: Query) -> np.ndarray:
        x = query.columns(traits, *self.relations)
        return rowwise(lambda rows: linear(_basis(rows, self.scale, self.curved), self.coefficients), x)

    def breakdown(self, state: Any, ties: Ties, direction: np.ndarray, weight: float, total: np.ndarray) -> Breakdown:
        return Breakdown(0, {(ROLE, ""): total})


@per_links(3 * MOST_KINDS)
def _degree_bins(network: Network, relation: str, bins: int) -> np.ndarray:
    """Each neighbour's share in overlapping bins of log degree."""
    logs = np.log1p(network.links.by_id[relation].back.plain.strength)
    centres = np.linspace(np.log(2), logs.max(), bins, dtype=np.float32)
    return np.exp(-np.square((logs[:, None] - centres) / np.float32(max(centres[1] - centres[0], 0.1))))


def _histograms(query: Query, bins: int) -> np.ndarray:
    parts = []
    for links in query.network.relations:
        counts = np.maximum(query.sum(links.plain, _degree_bins(query.network, links.id, bins)), 0)
        parts += [np.log1p(counts), 3 * counts / (row_sums(counts) + 1)]
    return np.hstack(parts)


@record("degree-histogram")
@dataclass(frozen=True, eq=False)
class DegreeHistogram(Feature):
    """Ridge regression on how many neighbours have each degree. The bins span one network, so the fit is state."""

    family, title = ROLE, "neighbours' degrees"

    bins: int = 8
    penalty: float = LINEAR_PENALTY
    most_rows: int = MOST_ROWS

    def __post_init__(self) -> None:
        if not 2 <= self.bins <= 256:
            raise ValueError("its histogram of degrees is damaged")

    def build(self, observed: Observed) -> Any:
        if not observed.network.relations:
            return None
        rows = training_rows(observed, self.most_rows)
        return fit_linear(observed, rows, rows.columns(_histograms, self.bins), self.penalty)

    def transform(self, state: Any, query: Query) -> np.ndarray:
        return rowwise(lambda x: linear(x, state), query.columns(_histograms, self.bins))

    def breakdown(self, state: Any, ties: Ties, direction: np.ndarray, weight: float, total: np.ndarray) -> Breakdown:
        return Breakdown(0, {(ROLE, ""): total})


@record("role-traits")
@dataclass(frozen=True, eq=False)
class RoleTraits(TreeColumns):
    family, title = ROLE, "role traits"

    relations: list[str]

    @property
    def columns(self) -> list[Column]:
        return [
            Column(f"role/{key}: {relation}", f"{title}: {relation}", (ROLE, ""))
            for relation in self.relations
            for key, title in TRAITS.items()
        ]

    def transform(self, state: Any, query: Query) -> np.ndarray:
        return query.columns(traits, *self.relations)


def fit_degrees(observed: Observed, lean: bool) -> Iterator[Feature]:
    rows = training_rows(observed, LEAN_MOST_ROWS if lean else MOST_ROWS)
    for links in observed.network.relations:
        yield Degree(links.id, False, fit_linear(observed, rows, _powers(rows.strength(links.plain)), DEGREE_PENALTY))


def fit_roles(observed: Observed, lean: bool) -> Iterator[Feature]:
    if not (relations := list(observed.network.links.by_id)):
        return
    rows, scale = training_rows(observed, LEAN_MOST_ROWS if lean else MOST_ROWS), scale_of_traits(observed.network)
    for curved, penalty in ((False, LINEAR_PENALTY), (True, CURVED_PENALTY)):
        x = _basis(rows.columns(traits, *relations), scale, curved)
        yield Role(relations, scale, curved, fit_linear(observed, rows, x, penalty))
    if not lean:
        yield DegreeHistogram()
    yield RoleTraits(relations)
