"""Regressions on a regularised spectral embedding (Qin and Rohe, 2013), which is found from the links alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinwise.caching import per_links
from kinwise.features.base import Feature, Observed
from kinwise.features.query import NodeQuery, Query, linked_sample
from kinwise.features.regression import LEAN_MOST_ROWS, MOST_ROWS, fit_linear, linear, radial_basis, training_rows
from kinwise.features.roles import scale_of_traits, standardised, traits
from kinwise.graph.hashing import mix
from kinwise.kernels.dense import row_sums, rowwise
from kinwise.kernels.threads import over_rows
from kinwise.network import Network
from kinwise.storage.records import record


def _whitening(x: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The matrix that makes `x * scale`'s columns orthonormal. On a tall array this takes far less time than QR."""

    def gram(rows: slice) -> np.ndarray:
        scaled = x[rows] * scale[rows]
        return (scaled.T @ scaled).astype(float)

    spread, axes = np.linalg.eigh(np.sum(over_rows(gram, len(x)), axis=0))
    return (axes / np.sqrt(spread + 1e-5 * spread[-1] + 1e-30) @ axes.T).astype(np.float32)


@per_links(2)
def eigenvectors(network: Network, dimensions: int, iterations: int) -> np.ndarray:
    """The leading ones of the regularised, normalised links, by subspace iteration, ready to be summed over ties."""
    whole, keys = network.links.whole, network.links.vertex_keys
    typical = whole.strength.sum(dtype=float) / max(np.count_nonzero(whole.degree), 1)
    scale = 1 / np.sqrt(whole.strength + np.float32(typical / 2 + 1e-9))[:, None]

    def step(basis: np.ndarray) -> np.ndarray:
        summed = whole.sum(basis)
        whitening = _whitening(summed, scale)
        over_rows(lambda rows: np.multiply(summed[rows] @ whitening, scale[rows] ** 2, out=summed[rows]), len(summed))
        return summed

    # The start is a hash of each id, so that no other node's presence changes it.
    noise = np.column_stack([mix(keys, seed) for seed in range(-(-dimensions // 8))]).astype("<u8", copy=False)
    basis = rowwise(np.multiply, noise.view(np.int8)[:, :dimensions], scale)
    for _ in range(iterations):
        basis = step(basis)
    return basis


@record("spectral-embedding")
@dataclass(frozen=True, eq=False)
class SpectralEmbedding(Feature):
    """Ridge regression on the embedding. Its axes mean nothing in another network, so the fit is part of the state.

    The constants were chosen on public networks; more dimensions added nothing there.
    """

    family = title = "position"

    iterations: int = 24
    most_rows: int = MOST_ROWS
    dimensions: int = 16
    penalty: float = 20.0

    def __post_init__(self) -> None:
        if not 1 <= self.dimensions <= 1024:
            raise ValueError("its spectral embedding is damaged")

    def _embedded(self, query: Query) -> np.ndarray:
        radius, vectors = (
            np.float32(self.dimensions**0.5),
            eigenvectors(query.network, self.dimensions, self.iterations),
        )
        places = query.sum(query.network.links.whole, vectors)
        return rowwise(lambda x: x * (radius / (np.sqrt(row_sums(x * x)) + np.float32(1e-9))), places)

    def build(self, observed: Observed) -> Any:
        if not observed.network.relations:
            return None
        rows = training_rows(observed, self.most_rows)
        return fit_linear(observed, rows, self._embedded(rows), self.penalty)

    def transform(self, state: Any, query: Query) -> np.ndarray:
        return rowwise(lambda x: linear(x, state), self._embedded(query))


@record("embedding-and-role")
@dataclass(frozen=True, eq=False)
class EmbeddingAndRole(SpectralEmbedding):
    """Radial basis functions of both: a hub and a leaf of one region may differ, and otherwise than in the next."""

    title = "position and role"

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
        return rowwise(lambda x: linear(radial_basis(x, centres, self.width), coefficients), self._described(query))


def fit_spectral_embedding(observed: Observed, lean: bool) -> Iterator[Feature]:
    if observed.network.relations:
        yield SpectralEmbedding(8, LEAN_MOST_ROWS) if lean else SpectralEmbedding()
        yield EmbeddingAndRole(8, LEAN_MOST_ROWS, centres=128) if lean else EmbeddingAndRole()
