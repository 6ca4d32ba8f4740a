"""Universal kriging for numbers: a trend in the attributes, whose residuals are spread over the links.

Each node has its own intercept and slopes, which vary smoothly along the links under a conditional autoregressive
prior (Besag, 1974), as in the spatially varying coefficients of Gelfand et al. (2003). The trend is a kernel ridge
regression by Nyström's method. Both are solved together, so the trend is fitted by generalised least squares.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinwise.features.attributes import AttributeSpace, fit_space, values_at
from kinwise.features.base import COMBINATION, OWN, Breakdown, Feature, Observed
from kinwise.features.query import NodeQuery, Query, linked_sample
from kinwise.features.regression import MOST_ROWS, radial_basis
from kinwise.features.ties import Ties
from kinwise.kernels.dense import row_sums, rowwise
from kinwise.kernels.solve import conjugate_gradients
from kinwise.storage.records import record


@record("kriging")
@dataclass(frozen=True, eq=False)
class Kriging(Feature):
    """The constants were chosen on counties and roads, where a factor of three in any moved R² by under 0.01."""

    family = "residuals"

    space: AttributeSpace | None
    noise: float  # the trend's ridge penalty
    smoothness: float = 6.0  # the prior's precision, as a multiple of `noise`
    correlation: float = 0.99
    slopes: int = 7  # for the attributes that go most with the label
    slope_variance: float = 0.5  # of all slopes together, where the intercept's is 1
    centres: int = 128
    width: float = 3.0  # of the kernel, per column
    steps: int = 12
    most_rows: int = MOST_ROWS

    @property
    def id(self) -> str:
        return f"kriging/{self.noise:g}"

    @property
    def name(self) -> str:
        return "residuals of the neighbours" + ", smoothed" * (self.noise > 1)

    def _attributes(self, query: Query) -> np.ndarray:
        """A row's own, and then the mean of its neighbours'."""
        if self.space is None:
            return np.empty((len(query), 0), np.float32)
        return np.hstack([values_at(query, self.space, "own"), values_at(query, self.space, "near")])

    def _basis(self, x: np.ndarray, centres: np.ndarray) -> np.ndarray:
        columns = max(x.shape[1], 1)
        return np.hstack([radial_basis(x, centres, self.width * columns), x / np.float32(columns**0.5)])

    def _local(self, x: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        spread = np.float32((self.slope_variance / max(len(chosen), 1)) ** 0.5)
        return np.hstack([np.ones((len(x), 1), np.float32), x[:, chosen] * spread])

    def build(self, observed: Observed) -> Any:
        network, known = observed.network, observed.labels.known
        if len(known) < 2:
            return None
        x, y = self._attributes(NodeQuery(network, known)), observed.labels.rows(known)[:, 1]
        centres = self._attributes(NodeQuery(network, linked_sample(network)[: self.centres if x.shape[1] else 1]))
        some, mean = slice(self.most_rows), y.mean()
        own = x[some, : x.shape[1] // 2]
        chosen = np.argsort(-np.abs((y[some] - mean) @ (own - own.mean(axis=0))), kind="stable")[: self.slopes]

        basis = self._basis(x[some], centres).astype(float)
        basis -= (centre := basis.mean(axis=0))
        penalty = np.eye(basis.shape[1])
        penalty[: len(centres), : len(centres)] = 2 * self._basis(centres, centres)[:, : len(centres)]
        solver = np.linalg.inv(basis.T @ basis + self.noise * penalty + 1e-4 * np.eye(len(penalty))) @ basis.T
        trend = solver @ (y[some] - mean)
        residuals = y - mean - rowwise(lambda rows: (self._basis(rows, centres) - centre) @ trend, x)

        local = self._local(x, chosen)
        # With very many labels the trend is already settled, and the two need not be solved together.
        joint = (basis, solver) if len(known) <= self.most_rows else None
        coefficients = self._spread(observed, local, residuals, joint)
        if joint:
            trend -= solver @ row_sums(local * coefficients[known])[:, 0]
        passed_on = coefficients / np.sqrt(np.maximum(network.links.whole.plain.strength, 1))[:, None]
        return centres, trend.astype(np.float32), np.float32(centre @ trend), chosen, passed_on

    def _spread(
        self, observed: Observed, local: np.ndarray, residuals: np.ndarray, joint: tuple[np.ndarray, np.ndarray] | None
    ) -> np.ndarray:
        """Every node's coefficients, by conjugate gradients with a block Jacobi preconditioner."""
        whole, known, precision = (
            observed.network.links.whole.plain,
            observed.labels.known,
            self.smoothness * self.noise,
        )
        scale = 1 / np.sqrt(np.maximum(whole.strength, 1))[:, None]
        length = row_sums(local * local)
        shrinking = local * ((1 - (1 + length / precision) ** -0.5) / length)

        def conditioned(flat: np.ndarray) -> np.ndarray:
            rows = flat.reshape(whole.shape[0], -1).copy()
            rows[known] -= shrinking * row_sums(local * rows[known])
            return rows

        def apply(flat: np.ndarray) -> np.ndarray:
            rows = conditioned(flat)
            said = row_sums(local * rows[known])
            said -= 0 if joint is None else joint[0] @ (joint[1] @ said)
            rows -= np.float32(self.correlation) * scale * whole.sum(rows * scale)
            rows[known] += local * (said / np.float32(precision))
            return conditioned(rows).reshape(-1, 1)

        pull = np.zeros((whole.shape[0], local.shape[1]), np.float32)
        pull[known] = local * (residuals[:, None] / precision)
        return conditioned(conjugate_gradients(apply, conditioned(pull).reshape(-1, 1), steps=self.steps)[0])

    def _scores(self, state: Any, x: np.ndarray, around: np.ndarray) -> np.ndarray:
        centres, trend, offset, chosen, _ = state
        high = (self._basis(x, centres) @ trend - offset)[:, None] + row_sums(self._local(x, chosen) * around)
        return np.hstack([-high, high])

    def _around(self, state: Any, query: Query) -> np.ndarray:
        whole = query.network.links.whole.plain
        return query.sum(whole, state[-1]) * (
            np.float32(self.correlation) / np.sqrt(np.maximum(query.strength(whole), 1))
        )

    def transform(self, state: Any, query: Query) -> np.ndarray:
        return rowwise(lambda *rows: self._scores(state, *rows), self._attributes(query), self._around(state, query))

    def breakdown(self, state: Any, ties: Ties, direction: np.ndarray, weight: float, total: np.ndarray) -> Breakdown:
        """What the ties leave goes to the node's own attributes, by setting one at a time to its usual value."""
        by_tie, by_trait = super().breakdown(state, ties, direction, weight, total)
        if self.space is not None:
            query = NodeQuery(ties.network, ties.nodes)
            x, around = self._attributes(query), np.zeros_like(self._around(state, query))
            x[:, x.shape[1] // 2 :] = 0
            names, whole = self.space.names(x.shape[1] // 2) * 2, self._scores(state, x, around)
            for name in dict.fromkeys(names):
                without = self._scores(state, x * np.array([other != name for other in names], np.float32), around)
                by_trait[OWN, name] = weight * ((whole - without) * direction).sum(axis=1)
                by_trait[COMBINATION, ""] = by_trait[COMBINATION, ""] - by_trait[OWN, name]
        return Breakdown(by_tie, by_trait)


def fit_kriging(observed: Observed, lean: bool) -> Iterator[Feature]:
    """One fit for labels with little noise, and one for labels with much."""
    if observed.labels.type == "number" and len(observed.labels.known) > 1:
        space = fit_space(observed.network)
        used = space if space.basis is not None or space.encoder.narrow_names else None
        yield from (Kriging(used, noise) for noise in ((0.3,) if lean else (0.1, 2.0)))
