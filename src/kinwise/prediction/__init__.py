"""What a model returns."""

from kinwise.prediction.prediction import Prediction

__all__ = ["Prediction"]
