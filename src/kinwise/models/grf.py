"""The Gaussian random field of Zhu, Ghahramani and Lafferty (2003)."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from kinwise.graph.labels import Labels, LabelType
from kinwise.kernels.harmonic import solve_harmonic
from kinwise.kernels.solve import Operator
from kinwise.learning.classes import logit
from kinwise.learning.splits import held_out
from kinwise.learning.targets import Target, fit_target
from kinwise.learning.trust import Trust, assess
from kinwise.models.prior import first_folds
from kinwise.models.propagation import LabelPropagation
from kinwise.network import Network

HELD_OUT_TOLERANCE = 1e-4  # far finer than the errors that held-out labels measure


@dataclass(eq=False)
class GaussianField(LabelPropagation):
    """The harmonic solution: each unlabelled node's probabilities are the weighted mean of its neighbours'.

    A number, or each label of a set, is averaged in the same way. Cross-validation then gives the number's interval or
    the set's threshold, and the stated score.

    >>> import kinwise as kw, polars as pl
    >>> path = pl.DataFrame({"source": ["a", "u", "v"], "target": ["u", "v", "b"]})
    >>> network = kw.Network(pl.DataFrame({"id": ["a", "b"], "label": ["A", "B"]}), links=path)
    >>> [round(p, 3) for p in kw.classify(network, "grf").to_polars().sort("id")["p_A"]]
    [0.667, 0.333]
    """

    name: ClassVar[str] = "grf"
    label_types: ClassVar[tuple[LabelType, ...]] = ("class", "number", "set")
    tolerance: float = 1e-8
    max_steps: int = 10_000

    def _check_settings(self) -> None:
        self._require("tolerance", 0, 1)
        self._require("max_steps", 1, whole=True)

    def _fit(self, network: Network, labels: Labels) -> None:
        super()._fit(network, labels)
        for name in ("target_", "trust_"):  # from an earlier fit to another type
            vars(self).pop(name, None)
        if labels.type == "class":
            return
        self.target_, parts = fit_target(labels), []
        for visible, scored in held_out(labels, first_folds(labels, network.nodes.keys, 0)):
            quick = replace(self, tolerance=max(self.tolerance, HELD_OUT_TOLERANCE))
            quick.prior_ = visible.counts / max(len(visible.known), 1)
            means = quick._means(network, visible)[scored]
            parts.append((means, labels.rows(scored), _support(network, visible)[scored]))
        means, truth, support = map(np.concatenate, zip(*parts, strict=True))
        weights, unlabelled = np.ones(len(truth)), len(network) - len(labels.known)
        self.target_ = self.target_.calibrated(self._margins(means), truth, weights, support)
        self.trust_ = assess(self.target_, self._outputs(means, support), truth, weights, unlabelled, {})

    def _learned(self) -> dict[str, Any]:
        return super()._learned() | ({} if self.label_type == "class" else {"target_": Target, "trust_": Trust})

    def _predict(self, network: Network, labels: Labels) -> np.ndarray:
        if labels.type == "class":
            return super()._predict(network, labels)
        return self._outputs(self._means(network, labels), _support(network, labels))

    def _means(self, network: Network, labels: Labels) -> np.ndarray:
        """Departures are solved for on a scale of 1, since they pass through float32."""
        fixed = np.where(labels.codes[:, None] >= 0, labels.one_hot() - self.prior_, 0)
        scale = np.abs(fixed).max() or 1.0
        departures = self._propagate(network, labels, labels.n_classes, lambda columns: fixed[:, columns] / scale)
        return self.prior_ + scale * departures.astype(float)

    def _margins(self, means: np.ndarray) -> np.ndarray:
        if self.label_type == "number":
            return self.target_.encode(means)
        return np.asarray(logit(means, 1e-9))

    def _outputs(self, means: np.ndarray, support: np.ndarray) -> np.ndarray:
        if self.label_type == "set":
            return means.clip(0, 1)
        _, low, high = np.hsplit(self.target_.outputs(self._margins(means), support), 3)
        return np.hstack([means, np.minimum(low, means), np.maximum(high, means)])

    def _solve(self, neighbour_sum: Operator, pull: np.ndarray, strength: np.ndarray) -> np.ndarray:
        x, converged = solve_harmonic(neighbour_sum, pull, strength, steps=self.max_steps, tolerance=self.tolerance)
        if not converged:
            self._warn_unconverged("max_steps")
        return x


def _support(network: Network, labels: Labels) -> np.ndarray:
    """Each node's number of labelled neighbours."""
    return network.neighbour_sum((labels.codes >= 0).astype(np.float32), weighted=False)
