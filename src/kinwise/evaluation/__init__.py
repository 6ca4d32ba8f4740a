"""Compare any models on the same splits."""

from kinwise.evaluation.metrics import METRICS
from kinwise.evaluation.result import Evaluation
from kinwise.evaluation.run import evaluate

__all__ = ["METRICS", "Evaluation", "evaluate"]
