"""Compare any models on the same splits."""

from kinwise.evaluation.cross_validation import Evaluation, evaluate
from kinwise.evaluation.metrics import METRICS

__all__ = ["METRICS", "Evaluation", "evaluate"]
