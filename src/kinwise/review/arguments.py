"""The arguments that `queue` and `suggest` share."""

from copy import copy
from numbers import Integral
from typing import Any

import numpy as np

from kinwise.errors import InputError
from kinwise.models.classify import classify
from kinwise.models.positives import with_base_rate
from kinwise.models.registry import DEFAULT
from kinwise.network import Network
from kinwise.prediction import Prediction


def network_of(subject: Any) -> Network:
    if isinstance(subject, Prediction):
        return subject.network
    if not isinstance(subject, Network):
        raise InputError(f"Expected a Network or a Prediction, not a {type(subject).__name__}.")
    return subject


def predicted(subject: Any, model: Any, **options: Any) -> Prediction:
    """A prediction as it is, or a network's under a model that is fitted first unless it already is."""
    is_fitted = isinstance(subject, Prediction) or hasattr(model, "classes_")
    if is_fitted and options.get("only_positives") is not None:
        raise InputError("only_positives chooses how a model is fitted, and this one is fitted already.")
    if isinstance(subject, Prediction):
        if model is not None or options.get("base_rate") is not None:
            raise InputError("A prediction has its model and base rate already. To choose them, pass the network.")
        return subject
    if is_fitted:
        return with_base_rate(copy(model), options.get("positive"), options.get("base_rate")).predict(subject)
    return classify(subject, DEFAULT if model is None else model, **options)


def check_top(top: Any) -> None:
    if isinstance(top, bool) or not isinstance(top, Integral) or top < 1:
        raise InputError(f"top must be a whole number above 0, not {top!r}.")


def can_fit(network: Network) -> bool:
    """Whether the known labels differ at all."""
    labels = network.labels
    return len(network.classes) > 1 or (labels.type != "class" and len(np.unique(labels.rows(labels.known))) > 1)
