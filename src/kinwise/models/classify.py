"""Fit and predict in one call."""

from typing import Any

from kinwise.models.positives import for_labels
from kinwise.models.registry import DEFAULT, make_model
from kinwise.network import Network
from kinwise.prediction import Prediction


def classify(
    network: Network,
    model: Any = DEFAULT,
    *,
    positive: Any = None,
    base_rate: float | None = None,
    only_positives: bool | None = None,
    **settings: Any,
) -> Prediction:
    """Predict the unlabelled nodes. `model` is a name or a model object; other keywords are its settings.

    If `positive` is the only class known, the nodes are ranked. Probabilities then need `base_rate`, the share of all
    nodes that is positive. They are ranked too if the other labels plainly came from reviewing the positives'
    neighbours; `only_positives` forces that on or off.
    """
    chosen = for_labels(make_model(model, **settings), network, positive, base_rate, only_positives)
    prediction: Prediction = chosen.fit(network).predict(network)
    return prediction
