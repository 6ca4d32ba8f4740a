"""Fit and predict in one call."""

from typing import Any

from kinwise.models.registry import DEFAULT, make_model
from kinwise.network import Network
from kinwise.prediction import Prediction


def classify(network: Network, model: Any = DEFAULT, **settings: Any) -> Prediction:
    """Predict the unlabelled nodes. `model` is a name or a model object; other keywords are its settings."""
    prediction: Prediction = make_model(model, **settings).fit(network).predict(network)
    return prediction
