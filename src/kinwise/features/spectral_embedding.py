"""Regressions on a regularised spectral embedding (Qin and Rohe, 2013), which is found from the links alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from kinwise.caching import per_links
from kinwise.features.base import Feature, Observed
from kinwise.features.counts import passed_on
from kinwise.features.query import NodeQuery, Query, linked_sample
from kinwise.features.regression import (
    LEAN_MOST_ROWS,
    MOST_ROWS,
    RADIAL_ROWS,
    fit_linear,
    linear,
    radial_basis,
    training_rows,
)
from kinwise.features.roles import scale_of_traits, standardised, traits
from kinwise.graph.hashing import mix
from kinwise.kernels.dense import row_sums, rowwise
from kinwise.kernels.threads import over_rows
from kinwise.network import Network
from kinwise.storage.records import record


def whitening(x: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The matrix that makes `x * scale`'s columns orthonormal. On a tall array this takes far less time than QR."""

    def gram(rows: slice) -> np.ndarray:
        scaled = x[rows] * scale[rows]
        return (scaled.T @ scaled).astype(float)

    spread, axes = np.linalg.eigh(np.sum(over_rows(gram, len(x)), axis=0))
    return (axes / np.sqrt(spread + 1e-5 * spread[-1] + 1e-30) @ axes.T).astype(np.float32)


@per_links(1)
def regularised_scale(network: Network) -> np.ndarray:
    """The column by which the links are normalised on either side."""
    whole = network.links.whole
    typical = whole.strength.sum(dtype=float) / max(np.count_nonzero(whole.degree), 1)
    return 1 / np.sqrt(whole.strength + np.float32(typical / 2 + 1e-9))[:, None]


@per_links(3)
def eigenvectors(network: Network, dimensions: int, iterations: int, by_rank: bool) -> np.ndarray:
    """The leading ones of the regularised, normalised links, by subspace iteration, ready to be summed over ties."""
    whole, keys, scale = network.links.whole, network.links.vertex_keys, regularised_scale(network)

    def step(basis: np.ndarray) -> np.ndarray:
        summed = whole.sum(basis)
        matrix = whitening(summed, scale)
        over_rows(lambda rows: np.multiply(summed[rows] @ matrix, scale[rows] ** 2, out=summed[rows]), len(summed))
        return summed

    # The start is a hash of each id, or is drawn by rank among the linked rows. An unlinked node changes neither.
    if by_rank:
        noise, linked = np.zeros((len(keys), dimensions), np.int8), whole.degree > 0
        drawn = np.random.default_rng(0).bytes(int(linked.sum()) * dimensions)
        noise[linked] = np.frombuffer(drawn, np.int8).reshape(-1, dimensions)
    else:
        noise = np.column_stack([mix(keys, seed) for seed in range(-(-dimensions // 8))]).astype("<u8", copy=False)
    basis = rowwise(np.multiply, noise.view(np.int8)[:, :dimensions], scale)
    for _ in range(iterations):
        basis = step(basis)
    return basis


def embedded(query: Query, dimensions: int, iterations: int, by_rank: bool = False) -> np.ndarray:
    """Each row's place, on a sphere where a coordinate's mean square is 1."""
    radius = np.float32(dimensions**0.5)
    places = query.sum(query.network.links.whole, eigenvectors(query.network, dimensions, iterations, by_rank))
    return rowwise(lambda x: x * (radius / (np.sqrt(row_sums(x * x)) + np.float32(1e-9))), places)


@record("spectral-embedding")
@dataclass(frozen=True, eq=False)
class SpectralEmbedding(Feature):
    """Ridge regression on the embedding. Its axes mean nothing in another network, so the fit is part of the state.

    The constants were chosen on public networks.
    """

    family = title = "position"
    logistic: ClassVar[bool] = False

    iterations: int = 24
    most_rows: int = MOST_ROWS
    dimensions: int = 16
    penalty: float = 20.0
    start_by_rank: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.dimensions <= 1024:
            raise ValueError("its spectral embedding is damaged")

    def _embedded(self, query: Query) -> np.ndarray:
        return embedded(query, self.dimensions, self.iterations, self.start_by_rank)

    def build(self, observed: Observed) -> Any:
        if not observed.network.relations:
            return None
        rows = training_rows(observed, self.most_rows)
        return fit_linear(observed, rows, self._embedded(rows), self.penalty, logistic=self.logistic)

    def transform(self, state: Any, query: Query) -> np.ndarray:
        return rowwise(lambda x: linear(x, state), self._embedded(query))


@per_links(1)
def _sphering(network: Network, dimensions: int, iterations: int) -> np.ndarray:
    x = NodeQuery(network, linked_sample(network)).columns(embedded, dimensions, iterations)
    x = x - x.mean(axis=0)
    spread, axes = np.linalg.eigh((x.T @ x).astype(float) / len(x))
    return (axes / np.sqrt(spread + 0.05 * spread.mean() + 1e-6)).astype(np.float32)


@record("fine-embedding")
@dataclass(frozen=True, eq=False)
class FineEmbedding(SpectralEmbedding):
    """More axes, sphered so that the faint ones count as much as the leading ones."""

    title = "position, in detail"

    iterations: int = 12
    dimensions: int = 64
    penalty: float = 60.0

    def _embedded(self, query: Query) -> np.ndarray:
        size = self.dimensions, self.iterations
        return query.columns(embedded, *size) @ _sphering(query.network, *size)


def _place_and_role(query: Query, dimensions: int, iterations: int) -> np.ndarray:
    role = standardised(query.columns(traits, *query.network.links.by_id), scale_of_traits(query.network))
    return np.hstack([embedded(query, dimensions, iterations), role])


@per_links(1)
def _said(network: Network, dimensions: int, iterations: int) -> np.ndarray:
    return passed_on(network, _place_and_role(NodeQuery(network), dimensions, iterations))


def _surroundings(query: Query, dimensions: int, iterations: int) -> np.ndarray:
    whole = query.network.links.whole
    around = query.sum(whole, _said(query.network, dimensions, iterations)) / (query.strength(whole) + np.float32(1e-6))
    return np.hstack([around, _place_and_role(query, dimensions, iterations)[:, dimensions:]])


@record("surroundings")
@dataclass(frozen=True, eq=False)
class Surroundings(SpectralEmbedding):
    """One regression on a node's own role, and on the mean position and role of its neighbours."""

    title = "neighbours' position and role"
    odds = 3.0

    def _embedded(self, query: Query) -> np.ndarray:
        return query.columns(_surroundings, self.dimensions, self.iterations)


@record("logistic-embedding")
@dataclass(frozen=True, eq=False)
class LogisticEmbedding(SpectralEmbedding):
    """Logistic regression, which separates many or rare classes better than least squares does."""

    title = "position, logistic"
    logistic = True


@record("embedding-and-role")
@dataclass(frozen=True, eq=False)
class EmbeddingAndRole(SpectralEmbedding):
    """Radial basis functions of both: a hub and a leaf of one region may differ, and otherwise than in the next."""

    title = "position and role"
    odds = 5.0

    penalty: float = 1.0
    centres: int = 256
    role_size: float = 12.0  # this and the next are squared lengths, where an embedding's is `dimensions`
    width: float = 20.0

    def _described(self, query: Query) -> np.ndarray:
        scale = scale_of_traits(query.network)
        role = standardised(query.columns(traits, *query.network.links.by_id), scale)
        return np.hstack([self._embedded(query), role * np.float32(self.role_size / scale.shape[1]) ** 0.5])

    def build(self, observed: Observed) -> Any:
        network = observed.network
        if not network.relations:
            return None
        rows = training_rows(observed, self.most_rows)
        centres = self._described(NodeQuery(network, linked_sample(network)[: self.centres]))
        x = radial_basis(self._described(rows), centres, self.width)
        return centres, fit_linear(observed, rows, x, self.penalty)

    def transform(self, state: Any, query: Query) -> np.ndarray:
        centres, coefficients = state
        x = self._described(query)
        return rowwise(lambda rows: linear(radial_basis(rows, centres, self.width), coefficients), x, step=RADIAL_ROWS)


def fit_spectral_embedding(observed: Observed, lean: bool) -> Iterator[Feature]:
    if observed.network.relations:
        yield SpectralEmbedding(8, LEAN_MOST_ROWS) if lean else SpectralEmbedding()
        yield EmbeddingAndRole(8, LEAN_MOST_ROWS, centres=128) if lean else EmbeddingAndRole()
        if not lean:
            yield Surroundings()
            if observed.labels.type != "set":  # sets have a wider embedding of their own
                yield FineEmbedding()
            if observed.labels.values is None:
                yield LogisticEmbedding()
