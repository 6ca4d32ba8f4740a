"""What `shrinkage` and `auto` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from kinwise.errors import InputError
from kinwise.graph.labels import Labels, LabelType
from kinwise.learning.targets import Target
from kinwise.learning.trust import Trust
from kinwise.models.base import Model
from kinwise.network import Network
from kinwise.stacking.ensemble import Ensemble, Fitted, fit_ensemble
from kinwise.stacking.migration import from_format_1
from kinwise.stacking.scoring import Scoring
from kinwise.stacking.shortcuts import Evidence, read_evidence


@dataclass(eq=False)
class Stack(Model):
    """Stacked generalisation over features of the network. A variant names its families, and may allow trees."""

    label_types: ClassVar[tuple[LabelType, ...]] = ("class", "number", "set")
    reads_weights: ClassVar[bool] = True
    reads_unsettled: ClassVar[bool] = True
    speaks_without_labels: ClassVar[bool]  # whether a node that no label reaches may differ from the class shares

    lean: bool | None = None
    seed: int = 0

    def _families(self) -> Sequence[str]:
        raise NotImplementedError

    def _trees(self) -> bool | None:
        return False

    @property
    def half_life_(self) -> float | None:
        """In seconds: how fast dated links fade, or None if they do not."""
        return self.ensemble_.half_life

    def _fit(self, network: Network, labels: Labels) -> None:
        self._require("seed", 0, whole=True)
        if self.lean not in (None, True, False):
            raise InputError(f"{self.name}: lean must be true or false, not {self.lean!r}.")
        evidence = read_evidence(network, labels, self._families(), self.seed, self.lean)
        fitted, target = self._fit_ensemble(evidence), evidence.target
        self.ensemble_ = fitted.ensemble
        self.target_, outputs, self.trust_ = fitted.calibrated(target, len(network) - len(labels.known))
        self.top_ranks_ = target.top_ranks(outputs, fitted.held.truth, fitted.held.weights)

    def _fit_ensemble(self, evidence: Evidence) -> Fitted:
        speaks = self.speaks_without_labels
        return fit_ensemble(evidence, seed=self.seed, trees=self._trees(), speaks_without_labels=speaks)

    def _score(self, network: Network, labels: Labels) -> tuple[np.ndarray, Any]:
        scoring = self._scoring(network, labels)
        return scoring.all_outputs(), scoring

    def _scoring(self, network: Network, labels: Labels) -> Scoring:
        ensemble, present = self.ensemble_, network.links.by_id
        if present and ensemble.relations and not present.keys() & ensemble.relations:
            raise InputError(
                f"The model was fitted on {', '.join(ensemble.relations)}, but this network has {', '.join(present)}. "
                "Read both with the same kinds and direction."
            )
        return Scoring(ensemble, self.target_, self.classes_, ensemble.reweighted(network), labels)

    def input_weights(self) -> dict[str, float]:
        return self.ensemble_.kind_shares

    def _learned(self) -> dict[str, Any]:
        width = len(self.classes_)
        return {
            "ensemble_": lambda ensemble: isinstance(ensemble, Ensemble) and len(ensemble.offsets) == width,
            "target_": lambda target: isinstance(target, Target) and target.width == width,
            "trust_": Trust,
            "top_ranks_": type(None) if self.top_ranks_ is None else (width, None, 4),
        }

    def from_format_1(self, learned: dict[str, Any]) -> dict[str, Any]:
        return from_format_1(learned, self.speaks_without_labels)
