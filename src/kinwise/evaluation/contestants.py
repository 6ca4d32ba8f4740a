"""The models under comparison, ours and the user's alike."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from kinwise.errors import InputError, hint
from kinwise.models.base import Model
from kinwise.models.positives import OnlyPositives, for_labels
from kinwise.models.registry import MODELS, make_model
from kinwise.network import Network
from kinwise.prediction import Prediction

GUESS, CEILING = "guess", "rdn-ceiling"
DEFAULT_MODELS = ("auto", "shrinkage", "grf")


class Guess:
    """Every node gets the class shares of the labels that were learned from."""

    name = GUESS

    def fit(self, network: Network) -> None:
        self.classes_, self.shares_ = network.nodes.classes, network.labels.counts / len(network.labels.known)

    def predict(self, network: Network) -> Prediction:
        return Prediction(network, self.classes_, np.broadcast_to(self.shares_, (len(network), len(self.shares_))))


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


def fitted(model: Any, network: Network) -> Any:
    """A fitted copy, so that nothing learned on one split can reach another."""
    if isinstance(model, Ceiling):
        if len(network.classes) == 1:
            raise InputError("A ceiling needs the true labels of at least two classes.")
        return Ceiling(fitted(model.model, network))
    fresh = make_model(model) if isinstance(model, Model) else deepcopy(model)
    if isinstance(fresh, Model) and len(network.classes) == 1:
        fresh = for_labels(fresh, network, network.classes[0], None)
    fresh.fit(network)
    return fresh
