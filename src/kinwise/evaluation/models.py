"""The models under comparison, ours and the user's alike: their names, their fitting, and their checked predictions."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl

from kinwise.errors import InputError, hint
from kinwise.evaluation.plan import at_arrival, only_positives
from kinwise.evaluation.splits import Split
from kinwise.graph.labels import Labels
from kinwise.learning.targets import LabelSets
from kinwise.learning.targets.numbers import COVERAGE
from kinwise.models.base import Model
from kinwise.models.positives import OnlyPositives, for_labels
from kinwise.models.registry import MODELS, make_model
from kinwise.network import Network
from kinwise.prediction import Prediction
from kinwise.prediction.ranking import Ranking

GUESS, CEILING = "guess", "rdn-ceiling"
DEFAULT_MODELS = ("auto", "shrinkage", "grf")
NUMBER_COLUMNS = ("predicted", "low", "high")
SUM_TOLERANCE = 1e-3  # allows for probabilities that were rounded


class Predicted(NamedTuple):
    """A row per scored node, with a column for each class of the whole network, or `NUMBER_COLUMNS`."""

    outputs: np.ndarray
    threshold: float = 0.5  # the labels above it make up a predicted set


class Guess:
    """Every node gets the mean of the labels that were learned from: for classes, their shares."""

    name = GUESS

    def fit(self, network: Network) -> None:
        self.classes_ = network.nodes.classes
        self.learn(network.labels.hiding(~network.settled))

    def learn(self, labels: Labels) -> Self:
        self.target_: LabelSets | None = None
        weights = np.ones(len(labels.known)) if labels.weights is None else labels.weights[labels.known]
        if labels.type == "class":
            self.row_ = np.bincount(labels.codes[labels.known], weights, labels.n_classes) / weights.sum()
        elif labels.type == "number":
            values = labels.rows(labels.known)[:, 0]
            interval = np.quantile(values, [0.5 - COVERAGE / 2, 0.5 + COVERAGE / 2])
            self.row_ = np.r_[np.average(values, weights=weights), interval]
        else:
            target, truth = LabelSets.fit(labels), labels.rows(labels.known)
            self.target_ = target.calibrated(np.broadcast_to(target.base, truth.shape), truth, weights)
            self.row_ = target.rates
        return self

    def predict(self, network: Network) -> Prediction:
        return Prediction(network, self.classes_, np.broadcast_to(self.row_, (len(network), len(self.row_))), self)


@dataclass(frozen=True)
class Ceiling:
    """A dependency network that is told its neighbours' true labels: a bound, which no prediction could reach."""

    model: Any
    name: ClassVar[str] = CEILING


def from_name(name: str, **settings: Any) -> Any:
    if name == GUESS and not settings:
        return Guess()
    if name == CEILING:
        return Ceiling(make_model("rdn", **settings))
    if name not in MODELS:
        raise InputError(f"There is no model {name!r}. {hint(name, [*MODELS, CEILING], most=len(MODELS) + 1)}")
    return make_model(name, **settings)


def named_models(models: Any) -> dict[str, Any]:
    """One model, several, or a mapping from names to models, with guessing as the last."""
    if isinstance(models, Mapping):
        named = {str(name): _checked(model) for name, model in models.items()}
    else:
        named = {}
        for model in map(_checked, models if isinstance(models, list | tuple) else [models]):
            if (name := _name(model)) in named:
                raise InputError(f"Two models are called {name!r}. Drop one, or name them in a dict.")
            named[name] = model
    if not isinstance(named.pop(GUESS, Guess()), Guess):
        raise InputError(f"The name {GUESS!r} is kept for guessing. Call your model something else.")
    return {**named, GUESS: Guess()}


def _checked(model: Any) -> Any:
    if isinstance(model, str):
        return from_name(model)
    if isinstance(model, type) or not (isinstance(model, Ceiling) or hasattr(model, "get_params")):
        return make_model(model)  # which refuses what is no model
    return model


def _name(model: Any) -> str:
    """Our models are named with the settings that differ from their defaults, as on the command line."""
    name = str(getattr(model, "name", type(model).__name__))
    if isinstance(model, OnlyPositives):
        return f"{name}, from positives"
    if not (isinstance(model, Model) and name in MODELS):
        return name
    usual = make_model(name).get_params()
    changed = [f"{key}={value}" for key, value in model.get_params().items() if repr(value) != repr(usual.get(key))]
    return f"{name}:{','.join(changed)}" if changed else name


def default_models(network: Network) -> tuple[str, ...]:
    """Those that can serve. The others than auto need ties between the predicted rows, and cannot score at arrival."""
    is_tied = network.database is None or (not at_arrival(network) and network.relations)
    names = DEFAULT_MODELS if is_tied else DEFAULT_MODELS[:1]
    return tuple(name for name in names if network.labels.weights is None or make_model(name).reads_weights)


def unfitted(model: Any) -> Any:
    return make_model(model) if isinstance(model, Model) else deepcopy(model)


def seeking(model: Any, positive: Any) -> Any:
    """One of our models that has no class to seek gets that of the evaluation."""
    is_open = isinstance(model, Model) and model.get_params().get("positive", "") is None
    return make_model(model, positive=positive) if is_open and positive is not None else model


def fitted(model: Any, network: Network) -> Any:
    """A fitted copy, so that nothing learned on one split can reach another."""
    if isinstance(model, Ceiling):
        if only_positives(network):
            raise InputError("A ceiling needs the true labels of at least two classes.")
        return Ceiling(fitted(model.model, network))
    fresh = unfitted(model)
    if isinstance(fresh, Model) and only_positives(network):
        fresh = for_labels(fresh, network, network.classes[0], None)
    fresh.fit(network)
    return fresh


def predicted(model: Any, split: Split, whole: Network) -> Predicted:
    """What the model says of the split's scored nodes, checked."""
    is_ceiling, label_type = isinstance(model, Ceiling), whole.labels.type
    given = model.model.ceiling(split.test, split.revealed(whole)) if is_ceiling else model.predict(split.test)
    if isinstance(given, Ranking) and only_positives(whole):  # in float32, its best probabilities would tie
        return Predicted(given.scores[split.scored, None])
    if not isinstance(given, Prediction):
        return in_columns_of(whole, *_from_table(given, split, label_type == "number"))
    names, values = [str(name) for name in given.classes], np.asarray(given.probabilities)
    if label_type == "number":
        names = list(NUMBER_COLUMNS[: 3 if values.shape[1:] == (3,) else 1])
    if values.shape != (len(split.test), len(names)):
        raise InputError(f"predict gave shape {values.shape}, not a row per node and a column per class.")
    if isinstance(given, Ranking) and len(whole.classes) == 2:  # the rest is the other class
        names[1] = next(name for name in map(str, whole.classes) if name != names[0])
    return in_columns_of(whole, names, values.take(split.scored, axis=0), getattr(given.model, "target_", None))


def in_columns_of(whole: Network, names: list[str], values: np.ndarray, target: Any = None) -> Predicted:
    """A class that the model never met gets 0, and an interval that it does not give gets NaN."""
    label_type = whole.labels.type
    if not np.isfinite(values).all():
        what = "number" if label_type == "number" else "probability"
        raise InputError(f"predict gave a {what} that is missing or not finite.")
    if label_type == "number":
        return Predicted(np.pad(values.astype(float), ((0, 0), (0, 3 - len(names))), constant_values=np.nan))
    column_of = {str(name): column for column, name in enumerate(whole.classes)}
    if only_positives(whole):  # any scores will do
        if (positive := str(whole.classes[0])) not in names:
            raise InputError(f"predict gave no scores for the class {positive!r}.")
        return Predicted(values[:, [names.index(positive)]].astype(float))
    for name in (name for name in names if name not in column_of):
        raise InputError(f"predict gave the class {name!r}, which the network lacks. {hint(name, column_of)}")
    if label_type == "set" and ((values < 0) | (values > 1)).any():
        raise InputError("predict must give each label a probability from 0 to 1.")
    if label_type == "class" and ((values < 0).any() or (np.abs(values.sum(axis=1) - 1) > SUM_TOLERANCE).any()):
        raise InputError("predict must give each node probabilities that are not negative and sum to 1.")
    probabilities = np.zeros((len(values), len(column_of)))
    probabilities[:, [column_of[name] for name in names]] = values
    return Predicted(probabilities, getattr(target, "threshold", 0.5))


def _from_table(table: Any, split: Split, is_number: bool) -> tuple[list[str], np.ndarray]:
    headings = [str(heading) for heading in (table if isinstance(table, Mapping) else getattr(table, "columns", ()))]
    columns = [heading for heading in headings if heading.startswith("p_")]
    if is_number:
        columns = list(NUMBER_COLUMNS[: 3 if {"low", "high"} <= set(headings) else 1])
    if not columns or not {"id", *columns} <= set(headings):
        wanted = "`predicted`" if is_number else "`p_<class>` for each class"
        raise InputError(f"predict must give a Prediction, or a table with `id` and {wanted}.")
    row = np.full(len(split.test), -1)
    ids = table["id"]
    row[split.test.locate(ids if isinstance(ids, pl.Series) else list(ids))] = np.arange(len(ids))
    for node in split.scored[row[split.scored] < 0][:1]:
        raise InputError(f"predict gave no row for the unlabelled node {split.test.ids[int(node)]!r}.")
    values = np.column_stack([np.asarray(table[column], float) for column in columns])
    return [column.removeprefix("p_") for column in columns], values[row[split.scored]]
