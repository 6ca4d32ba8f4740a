"""The base of the rival models, which all fall back on the class shares that they were fitted on."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinwise.errors import ConvergenceWarning
from kinwise.graph.labels import Labels
from kinwise.models.base import Model
from kinwise.network import Network


@dataclass(eq=False)
class PriorModel(Model):
    """Learns `prior_`, the class shares."""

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
        return bool(is_row and ((shares > 0) & (shares < 1)).all() and abs(shares.sum() - 1) < 1e-6)

    def _warn_unconverged(self, limit: str) -> None:
        """`limit` names the setting that ran out."""
        message = f"{self.name} did not converge with {limit}={getattr(self, limit)}. Raise {limit}."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
