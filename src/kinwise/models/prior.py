"""What the baseline models share: a prior to fall back on, their folds, and a remark on the ties that they pool."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinwise.errors import ConvergenceWarning
from kinwise.graph.labels import Labels
from kinwise.learning.splits import Fold, k_fold
from kinwise.models.base import Model
from kinwise.network import Network

FOLDS = 5
ENOUGH_HELD_OUT = 2_000  # a budget, at which a share is known to about a point


def first_folds(labels: Labels, keys: np.ndarray, seed: int) -> list[Fold]:
    """Five-fold cross-validation, or as many of its folds as hold out enough labels."""
    folds = k_fold(labels, keys, FOLDS, seed)
    return folds[: -(-ENOUGH_HELD_OUT // len(folds[0].scored))]


class PooledModel(Model):
    """A model that takes all ties as undirected and of one kind."""

    def remarks(self, network: Network) -> Iterator[str]:
        layers = network.links.layers
        directed = any(layer.backward is not None and layer.entities is None for layer in layers)
        pooled = ["both directions of a link"] * directed + ["all kinds of tie"] * (len(layers) > 1)
        if pooled:
            yield f"{self.name} pools {' and '.join(pooled)}. The default model, auto, tells them apart."


@dataclass(eq=False)
class PriorModel(Model):
    """Learns `prior_`, the mean label: for classes, their shares."""

    def _fit(self, network: Network, labels: Labels) -> None:
        self._check_settings()
        self.prior_ = labels.counts / len(labels.known)

    def _score(self, network: Network, labels: Labels) -> tuple[Any, Any]:
        self._check_settings()  # again, since they may come from a file or have been changed since fitting
        return super()._score(network, labels)

    def _check_settings(self) -> None:
        raise NotImplementedError

    def _learned(self) -> dict[str, Any]:
        return {"prior_": self._is_prior}

    def _is_prior(self, shares: Any) -> bool:
        is_row = shares.shape == (len(self.classes_),) and shares.dtype == np.float64
        if self.label_type != "class":
            return bool(is_row and np.isfinite(shares).all())
        return bool(is_row and ((shares > 0) & (shares < 1)).all() and abs(shares.sum() - 1) < 1e-6)

    def _warn_unconverged(self, limit: str) -> None:
        """`limit` names the setting that ran out."""
        message = f"{self.name} did not converge with {limit}={getattr(self, limit)}. Raise {limit}."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
