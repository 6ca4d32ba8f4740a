"""What every model shares: settings, class matching, and the way from a network to a prediction."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from kinwise.errors import InputError, hint
from kinwise.graph.labels import UNKNOWN, Labels
from kinwise.graph.memory import require_room_for_scores
from kinwise.kernels.threads import serial_blas
from kinwise.network import Network, require_network
from kinwise.prediction import Prediction


@dataclass(eq=False)
class Model:
    """A model is a dataclass of settings with two hooks, `_fit` and `_predict`.

    `_fit` keeps what carries over to another network in attributes whose names end in `_`, and nothing that belongs
    to one network. Both hooks number the classes as in `classes_`, an order that owes nothing to their names.
    """

    name: ClassVar[str]
    local_only: ClassVar[bool] = False
    arrays_held: ClassVar[int] = 3  # of nodes by classes, at the least

    @serial_blas
    def fit(self, network: Network) -> Self:
        """Learn from the network's visible labels."""
        self._require_network(network)
        _require_two_classes(network)
        require_room_for_scores(len(network), len(network.classes), self.arrays_held)
        labels = network.labels
        _, first_node = np.unique(labels.codes[labels.known], return_index=True)
        self.classes_: pl.Series = network.nodes.classes.gather(np.argsort(first_node))
        try:
            self._fit(network, self.labels_of(network))
        except BaseException:  # what an earlier fit learned must not be read under the new order of classes
            del self.classes_
            raise
        return self

    @serial_blas
    def predict(self, network: Network) -> Prediction:
        """Predict the unlabelled nodes of this or another network from its visible labels."""
        self._require_network(network)
        if not hasattr(self, "classes_"):
            raise InputError(f"Fit the {self.name} model before predicting with it.")
        probabilities, scoring = self._score(network, self.labels_of(network))
        return Prediction(network, self.classes_, probabilities.astype(np.float32, copy=False), self, scoring)

    def save(self, path: Any) -> None:
        """Write the fitted model to one file, which `kinwise.load` opens. It holds no ids and no links."""
        from kinwise.models.saving import save

        save(self, path)

    def labels_of(self, network: Network) -> Labels:
        """The network's labels, matched to this model's classes by name."""
        ours = {str(name): code for code, name in enumerate(self.classes_)}
        for name in (name for name in map(str, network.classes) if name not in ours):
            raise InputError(f"The model was not fitted on the class {name!r}. {hint(name, sorted(ours))}")
        recoded = np.array([*(ours[str(name)] for name in network.classes), UNKNOWN], np.int16)
        return Labels(recoded.take(network.labels.codes), len(ours))

    def _fit(self, network: Network, labels: Labels) -> None:
        raise NotImplementedError

    def _predict(self, network: Network, labels: Labels) -> np.ndarray:
        """Probabilities, with a row per node."""
        raise NotImplementedError

    def _score(self, network: Network, labels: Labels) -> tuple[np.ndarray, Any]:
        """Replaces `_predict` in a model that can explain its probabilities."""
        return self._predict(network, labels), None

    def _learned(self) -> dict[str, Any]:
        """The form of each learned attribute but `classes_`, which a saved file is checked against."""
        return {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings, as scikit-learn asks for them."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **settings: Any) -> Self:
        for name, value in settings.items():
            if name not in self.get_params():
                raise InputError(f"The {self.name} model has no setting {name!r}. {hint(name, self.get_params())}")
            setattr(self, name, value)
        return self

    def _require(self, setting: str, least: float, most: float = np.inf, *, whole: bool = False) -> None:
        """Refuse a numeric setting that is out of range."""
        value = getattr(self, setting)
        kinds: Any = (int, np.integer) if whole else (int, float, np.number)
        if (
            isinstance(value, bool)
            or not isinstance(value, kinds)
            or not (abs(value) < 2**63 and least <= value <= most)
        ):
            span = f"of at least {least}" if most == np.inf else f"from {least} to {most}"
            raise InputError(f"{self.name}: {setting} must be a {'whole ' * whole}number {span}, not {value!r}.")

    def _require_network(self, network: Any) -> None:
        require_network(network)
        if self.local_only and not network.links.is_local:
            raise InputError(f"The {self.name} model runs on one machine only. Choose another, or leave out Spark.")


def _require_two_classes(network: Network) -> None:
    if not network.classes:
        raise InputError("No node has a label. Fill in some, or name the label column with --label (label= in Python).")
    if len(network.classes) == 1:
        raise InputError(
            f"Every known label is {network.classes[0]!r}. Label some nodes of another class or, if only positives are "
            f"known, rank the rest with --positive {network.classes[0]} (positive= in Python)."
        )
