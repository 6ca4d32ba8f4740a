"""Labels passed on for an even number of steps, after deflating the links by their leading eigenvectors.

It finds a faint pattern where a strong, unrelated one shapes the links, such as gender among friends of one year.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinwise.caching import per_links
from kinwise.features.base import Feature, Observed
from kinwise.features.query import Query
from kinwise.features.spectral_embedding import eigenvectors, regularised_scale, whitening
from kinwise.network import Network
from kinwise.storage.records import record


@per_links(1)
def _leading_axes(network: Network, dimensions: int, iterations: int) -> np.ndarray:
    """Orthonormal, as far as the links have so many."""
    inverse = 1 / regularised_scale(network)
    vectors = eigenvectors(network, dimensions, iterations, False)
    return (vectors * inverse) @ whitening(vectors, inverse)


@record("residual-walk")
@dataclass(frozen=True, eq=False)
class ResidualWalk(Feature):
    family = "friends of friends"

    steps: int
    dimensions: int = 16  # these two are the spectral embedding's, whose eigenvectors it shares
    iterations: int = 24

    @property
    def id(self) -> str:
        return f"residual-walk/{self.steps}"

    @property
    def name(self) -> str:
        return f"{self.family}, {self.steps} steps"

    def build(self, observed: Observed) -> Any:
        network, labels = observed.network, observed.labels
        if not network.relations:
            return None
        whole, scale = network.links.whole, regularised_scale(network)
        axes = _leading_axes(network, self.dimensions, self.iterations)
        x = np.zeros((len(scale), labels.n_classes), np.float32)
        x[labels.known] = labels.rows(labels.known) - labels.shares
        for _ in range(self.steps - 1):  # the query takes the last step
            x = scale * whole.sum(scale * x)
            before = _size(x, network)
            x -= axes @ (axes.T @ x)
        # In a network of a few dozen nodes, deflation leaves only rounding error.
        return scale * x / (_size(x, network) + np.float32(0.05) * before + np.float32(1e-20))

    def transform(self, state: Any, query: Query) -> np.ndarray:
        whole = query.network.links.whole
        return query.sum(whole, state) / np.sqrt(query.strength(whole) + 1)


def _size(x: np.ndarray, network: Network) -> np.float32:
    return np.float32(
        np.sqrt(np.square(x).sum(dtype=float) / x.shape[1] / np.count_nonzero(network.links.whole.degree))
    )


def fit_residual_walks(observed: Observed, lean: bool) -> Iterator[Feature]:
    if observed.network.relations and not lean:
        yield from (ResidualWalk(2), ResidualWalk(4))
