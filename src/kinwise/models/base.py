"""What every model shares: settings, class matching, and the way from a network to a prediction."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from kinwise.errors import InputError, hint
from kinwise.forks import ForkSafe
from kinwise.graph.labels import UNKNOWN, Labels, LabelType
from kinwise.graph.memory import require_room_for_scores
from kinwise.kernels.threads import serial_blas
from kinwise.learning.drift import Profile
from kinwise.learning.targets import Target
from kinwise.limits import MOST_CLASSES
from kinwise.network import Network, require_network
from kinwise.prediction import Prediction
from kinwise.serving import Scorer
from kinwise.storage import container
from kinwise.storage.records import has_form


@dataclass(eq=False)
class Model(ForkSafe):
    """A model is a dataclass of settings with two hooks, `_fit` and `_predict`.

    `_fit` keeps what carries over to another network in attributes whose names end in `_`, and nothing that belongs
    to one network. Both hooks number the classes as in `classes_`, an order that owes nothing to their names.
    """

    name: ClassVar[str]
    label_types: ClassVar[tuple[LabelType, ...]] = ("class",)
    scores_at_arrival: ClassVar[bool] = False
    stops_at_now: ClassVar[bool] = False  # it reads no later row of a dated table, so they need not be cut off
    reads_weights: ClassVar[bool] = False  # those of sampled labels
    reads_unsettled: ClassVar[bool] = False  # as evidence, without training on them
    local_only: ClassVar[bool] = False
    arrays_held: ClassVar[int] = 3  # of nodes by classes, at the least

    @serial_blas
    def fit(self, network: Network) -> Self:
        """Learn from the network's visible labels."""
        self._choose_classes(network)
        try:
            # Of the rows younger than the label delay only one class may be known, which would tilt the prior.
            known = self.labels_of(network)
            self._fit(network, known if self.reads_unsettled else known.hiding(~network.settled))
        except BaseException:  # what an earlier fit learned must not be read under the new order of classes
            del self.classes_
            raise
        self.profile_ = Profile.of(network, self.classes_)
        return self

    def _choose_classes(self, network: Network) -> None:
        self._require_network(network)
        network.require_settled()
        self._require_labels(network)
        require_room_for_scores(len(network), len(network.classes), self.arrays_held)
        labels = network.labels
        _, first_node = np.unique(labels.codes[labels.known], return_index=True)
        order = np.argsort(first_node) if labels.type == "class" else np.arange(labels.n_classes)
        self.classes_: pl.Series = network.nodes.classes.gather(order)

    @serial_blas
    def predict(self, network: Network) -> Prediction:
        """Predict the unlabelled nodes of this or another network from its visible labels."""
        self._require_fitted(network)
        outputs, scoring = self._score(network, self.labels_of(network))
        outputs = outputs.astype(float if self.label_type == "number" else np.float32, copy=False)
        return Prediction(network, self.classes_, outputs, self, scoring)

    def scorer(self, network: Network) -> Scorer:
        """This fitted model with the rows and labels of `network`, to score new rows and take them in."""
        self._require_fitted(network)
        return Scorer.of(self, network)

    def input_weights(self) -> dict[str, float]:
        """The share of the model's weight that each kind of tie or attribute carries, where it can tell."""
        return {}

    def remarks(self, network: Network) -> Iterable[str]:
        """Sentences for the summary of this model's prediction."""
        return ()

    def save(self, path: Any) -> None:
        """Write the fitted model to one file, which `kinwise.load` opens. It holds no ids and no links."""
        try:
            container.write(path, self.sections())
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"Cannot save the {self.name} model: {error}.") from error

    def sections(self) -> container.Sections:
        """What a saved file holds of this model."""
        if not type(self).__module__.startswith("kinwise."):
            raise InputError(f"Only kinwise's own models can be saved, not a {type(self).__name__}.")
        if not hasattr(self, "classes_"):
            raise InputError(f"Fit the {self.name} model before saving it.")
        self.check_learned()
        return {"model": self.name, "settings": self.get_params(), "learned": self._learned_values()}

    def from_format_1(self, learned: dict[str, Any]) -> dict[str, Any]:
        """The learned values of a format 1 file, as today's. A model whose values have changed overrides this."""
        return learned

    def check_learned(self) -> None:
        """Kernels do not check bounds, so every array must have the shape that the model expects."""
        values = self._learned_values()
        classes, fewest = values.pop("classes_", None), 2 if self.label_type == "class" else 1
        if not isinstance(values.pop("profile_", None), Profile | None):
            raise ValueError("its profile of the inputs is damaged")
        if not (
            isinstance(classes, pl.Series)
            and fewest <= len(classes) <= MOST_CLASSES
            and classes.drop_nulls().n_unique() == len(classes)
        ):
            raise ValueError(f"it must have from {fewest} to {MOST_CLASSES:,} distinct classes")
        try:
            forms = self._learned()
            wrong = (forms.keys() ^ values.keys()) or {key for key in forms if not has_form(values[key], forms[key])}
        except container.MALFORMED as error:
            raise ValueError(f"its learned values do not fit together as {self.name} needs") from error
        if wrong:
            raise ValueError(f"its {min(wrong)[:60]} is not what {self.name} learns")

    def _learned_values(self) -> dict[str, Any]:
        return {name: value for name, value in sorted(vars(self).items()) if is_learned(name)}

    @property
    def label_type(self) -> LabelType:
        """A model that serves more than classes keeps a `target_`."""
        return self.target_.type if isinstance(getattr(self, "target_", None), Target) else "class"  # type: ignore[attr-defined]

    def labels_of(self, network: Network) -> Labels:
        """The network's labels, matched to this model's classes by name."""
        labels = network.labels
        if labels.type == "number":
            return labels
        ours = {str(name): code for code, name in enumerate(self.classes_)}
        for name in (name for name in map(str, network.classes) if name not in ours):
            raise InputError(f"The model was not fitted on the class {name!r}. {hint(name, sorted(ours))}")
        recoded = np.array([*(ours[str(name)] for name in network.classes), UNKNOWN], np.int16)
        if labels.values is None:
            return replace(labels, codes=recoded.take(labels.codes), n_classes=len(ours))
        values = np.zeros((len(network), len(ours)), labels.values.dtype)
        values[:, recoded[:-1]] = labels.values
        return replace(labels, n_classes=len(ours), values=values)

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

    def _require_fitted(self, network: Network) -> None:
        """Raise unless this model has been fitted, and suits the network."""
        self._require_network(network)
        if not hasattr(self, "classes_"):
            raise InputError(f"Fit the {self.name} model before predicting with it.")
        if network.labels.type != self.label_type:
            raise InputError(f"The model was fitted with --label-type {self.label_type}. Read this network so too.")
        if profile := getattr(self, "profile_", None):  # files of format 1 have none
            profile.require(network, self.input_weights())

    def _require_network(self, network: Any) -> None:
        require_network(network)
        if self.local_only and not network.links.is_local:
            raise InputError(f"The {self.name} model runs on one machine only. Choose another, or leave out Spark.")
        if not self.scores_at_arrival and getattr(getattr(network, "database", None), "score_at", None) == "arrival":
            raise InputError(
                f"The {self.name} model cannot score rows as of their arrival. Use auto, or add --score-at now."
            )

    def _require_labels(self, network: Network) -> None:
        labels = network.labels
        if labels.type not in self.label_types:
            raise InputError(f"The {self.name} model cannot predict a {labels.type}. Use auto, shrinkage or grf.")
        if labels.weights is not None and not self.reads_weights:
            raise InputError(f"The {self.name} model cannot weight its labels. Leave out --sample-weight, or use auto.")
        if not len(labels.known) or not network.classes:
            raise InputError(
                "No node has a label. Fill in some, or name the label column with --label (label= in Python)."
            )
        if labels.type == "class" and len(network.classes) == 1:
            raise InputError(
                f"Every known label is {network.classes[0]!r}. Label some nodes of another class or, if only positives "
                f"are known, rank the rest with --positive {network.classes[0]} (positive= in Python)."
            )
        if labels.type == "number" and not np.ptp(known := labels.rows(labels.known)):
            raise InputError(f"Every known label is {known[0, 0]:g}, so there is nothing to learn. Label more nodes.")


def is_learned(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
