"""Fit and predict in one call."""

from dataclasses import replace
from typing import Any

import numpy as np

from kinwise.errors import InputError
from kinwise.learning.decisions import check_precision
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
    if stays_on_spark(model, network, fitted=False) and (base_rate, only_positives, precision) == (None,) * 3:
        fitted = fit_on_spark(model, network, positive, replay_from)
    else:
        fitted, network = fit(model, network, positive, base_rate, only_positives, replay_from)
    return finished(fitted.predict(network), precision, replay_from)


def stays_on_spark(model: Any, network: Network, *, fitted: bool) -> bool:
    return hasattr(model, "stays_on_spark") and bool(model.stays_on_spark(network, fitted=fitted))


def fit_on_spark(model: Any, network: Network, positive: Any, replay_from: Any) -> Any:
    model = model if positive is None else replace(model, positive=positive)
    return model.fit(network if replay_from is None else network.cut_on_spark(replay_from, at_start=True))


def fit(
    model: Any,
    network: Network,
    positive: Any,
    base_rate: float | None,
    only_positives: bool | None,
    replay_from: Any = None,
    learn_from: Network | None = None,
) -> tuple[Any, Network]:
    """The model, fitted in the way that the labels call for, and the network to predict, with any weights it got."""
    known = network if learn_from is None else learn_from
    if replay_from is not None:
        now = float(np.nextafter(replay_start(network, replay_from), -np.inf))
        known = Network.from_parts(paused(known.parts, now))
    model = for_labels(model, known, positive, None, only_positives)
    if replay_from is not None and not getattr(model, "stops_at_now", False):
        known = known.until(now)
    is_same = known is network
    if base_rate is not None and isinstance(model, OnlyPositives):
        model.set_params(base_rate=base_rate)
    elif base_rate is not None:
        if not getattr(model, "reads_weights", True):
            raise InputError(f"The {model.name} model cannot weight its labels. Leave out --base-rate, or use auto.")
        known = at_base_rate(known, positive, base_rate)
    if known.labels.weights is not None and isinstance(model, OnlyPositives):
        raise InputError("Ranking from positives alone cannot weight its labels. Leave out --sample-weight.")
    return model.fit(known), known if is_same else network


def finished(prediction: Prediction, precision: float | None, replay_from: Any) -> Prediction:
    if replay_from is not None:
        prediction = prediction.replayed_from(replay_from)
    return prediction if precision is None else prediction.accepting(precision)
