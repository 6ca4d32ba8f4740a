"""Fit and predict in one call."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from kinwise.errors import InputError
from kinwise.learning.decisions import check_precision
from kinwise.models.auto import Auto
from kinwise.models.base_rate import at_base_rate
from kinwise.models.positives import OnlyPositives, for_labels
from kinwise.models.registry import DEFAULT, make_model
from kinwise.network import Network, require_network
from kinwise.network.parts import paused
from kinwise.prediction import Prediction
from kinwise.scores.scores import replay_start


def classify(
    network: Network,
    model: Any = DEFAULT,
    *,
    positive: Any = None,
    base_rate: float | None = None,
    only_positives: bool | None = None,
    precision: float | None = None,
    replay_from: Any = None,
    **settings: Any,
) -> Prediction:
    """Predict the unlabelled nodes. `model` is a name or a model object; other keywords are its settings.

    Args:
        positive: The class to look for. If it is the only one known, the nodes are ranked.
        base_rate: The share of all nodes that is positive. It corrects for labels of which one class was sampled, and
            gives probabilities where only positives are known.
        only_positives: Rank as if no other class were known. By default, only if the labels are plainly reviewed cases.
        precision: Mark as `accepted` the predictions that are expected to be right this often.
        replay_from: Learn from before this date, and score every row from it on as it would have been on arrival.
    """
    require_network(network)
    check_precision(precision)
    model = make_model(model, **settings)
    if (
        stays_on_spark(model, network, fitted=False)
        and (base_rate, only_positives, precision, replay_from) == (None,) * 4
    ):
        model = model if positive is None else replace(model, positive=positive)
        return model.fit(network).predict(network)
    if replay_from is None:
        fitted, network = fit(model, network, positive, base_rate, only_positives)
    else:
        fitted = fit(model, before(network, replay_start(network, replay_from)), positive, base_rate, only_positives)[0]
    return finished(fitted.predict(network), precision, replay_from)


def stays_on_spark(model: Any, network: Network, *, fitted: bool) -> bool:
    return hasattr(model, "stays_on_spark") and bool(model.stays_on_spark(network, fitted=fitted))


def before(network: Network, moment: float) -> Network:
    """What `fit` may learn from. It can still hold the later rows, without their labels."""
    return Network.from_parts(paused(network.parts, float(np.nextafter(moment, -np.inf))))


def fit(
    model: Any, network: Network, positive: Any, base_rate: float | None, only_positives: bool | None
) -> tuple[Any, Network]:
    """The model, fitted in the way that the labels call for, and the network with the weights that it was given."""
    model = for_labels(model, network, positive, None, only_positives)
    if type(model) is not Auto and (database := network.database) and not database.arrived(database.rows).all():
        network = network.until(cast(float, database.now))
    if base_rate is not None and isinstance(model, OnlyPositives):
        model.set_params(base_rate=base_rate)
    elif base_rate is not None:
        if not getattr(model, "reads_weights", True):
            raise InputError(f"The {model.name} model cannot weight its labels. Leave out --base-rate, or use auto.")
        network = at_base_rate(network, positive, base_rate)
    if network.labels.weights is not None and isinstance(model, OnlyPositives):
        raise InputError("Ranking from positives alone cannot weight its labels. Leave out --sample-weight.")
    return model.fit(network), network


def finished(prediction: Prediction, precision: float | None, replay_from: Any) -> Prediction:
    if replay_from is not None:
        prediction = prediction.replayed_from(replay_from)
    return prediction if precision is None else prediction.accepting(precision)
