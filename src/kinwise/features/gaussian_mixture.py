"""Semi-supervised linear discriminant analysis of the spectral embedding, by EM (McLachlan, 1975).

A few labels place each class's mean only roughly. The unlabelled nodes pull it to the centre of its cluster.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kinwise.features.base import Feature, Observed, per_labels
from kinwise.features.query import NodeQuery, Query, linked_sample
from kinwise.features.regression import linear, training_rows
from kinwise.features.spectral_embedding import embedded
from kinwise.kernels.dense import row_sums, rowwise, softmax
from kinwise.storage.records import record


@record("gaussian-mixture")
@dataclass(frozen=True)
class GaussianMixture(Feature):
    """Discriminants at about unit length, since clusters are not truly Gaussian. Constants are from public networks."""

    family, title = "position", "position, by clusters"
    self_trains = True

    dimensions: int = 64  # these two are the fine embedding's, whose eigenvectors it shares
    iterations: int = 12
    steps: int = 6
    most_rows: int = 5_000  # labelled, and as many of any kind
    ridge: float = 0.05  # of the mean variance
    between: float = 0.9  # the share of the covariance between classes that is taken out of the total
    floor: float = 0.3

    def __post_init__(self) -> None:
        if not (1 <= self.dimensions <= 1024 and self.steps >= 1 and self.ridge > 0):
            raise ValueError("its mixture of positions is damaged")

    def _embedded(self, query: Query) -> np.ndarray:
        return query.columns(embedded, self.dimensions, self.iterations)

    def build(self, observed: Observed) -> Any:
        return _discriminants(observed, self) if observed.network.relations else None

    def transform(self, state: Any, query: Query) -> np.ndarray:
        coefficients, floor = state

        def normalised(x: np.ndarray) -> np.ndarray:
            scores = linear(x, coefficients)
            return scores / np.sqrt(row_sums(scores * scores) / scores.shape[1] + floor)

        return rowwise(normalised, self._embedded(query))


MIXTURE = GaussianMixture()


@per_labels
def _discriminants(observed: Observed, mixture: GaussianMixture) -> tuple[np.ndarray, np.float32]:
    """Slopes and intercepts that add up to 0 over the classes, and the mean square of a faint row's scores."""
    network, labels, known = observed.network, observed.examples, training_rows(observed, mixture.most_rows).nodes
    assert known is not None
    rows = np.union1d(known, linked_sample(network)[: mixture.most_rows])
    x, held, given = mixture._embedded(NodeQuery(network, rows)), rows.searchsorted(known), labels.rows(known)
    x = x - (centre := x.mean(axis=0))
    total = (x.T @ x).astype(float) / len(x)
    total += (mixture.ridge * np.trace(total) / len(total) + 1e-4) * np.eye(len(total))
    belief = np.zeros((len(x), labels.n_classes), np.float32)
    for step in range(mixture.steps):
        belief[held] = given
        sizes = belief.sum(axis=0)
        means = x.T @ belief / (sizes + 2)
        # At first the means are of the labelled rows alone, and may be further apart than the total allows.
        within = total - (step > 0) * mixture.between * (means * (sizes / len(x))) @ means.T
        slopes = np.linalg.solve(within, means).astype(np.float32)
        coefficients = np.vstack([slopes, -(means * slopes).sum(axis=0) / 2])
        coefficients -= coefficients.mean(axis=1, keepdims=True)
        scores = linear(x, coefficients)
        belief = softmax(scores + np.log(labels.shares))
    coefficients[-1] -= centre @ coefficients[:-1]
    return coefficients, np.float32(mixture.floor * np.mean(scores * scores) + 1e-4)
