"""Scores of a prediction that models need in order to choose their own settings."""

import numpy as np


def auc(scores: np.ndarray, positive: np.ndarray) -> float:
    """Area under the ROC curve, counting ties as half. NaN unless both outcomes occur."""
    if positive.all() or not positive.any():
        return float("nan")
    return float(placements(scores[positive], scores[~positive]).mean())


def placements(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each score, the share of `others` below it, counting ties as half."""
    others = np.sort(others)
    return (others.searchsorted(scores, "left") + others.searchsorted(scores, "right")) / (2 * len(others))


def mean_auc(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """The mean AUC of one class against the rest, over the classes in `truth`. NaN if there is only one."""
    return float(np.mean([auc(probabilities[:, code], truth == code) for code in np.unique(truth)]))


def log_loss(probabilities: np.ndarray, truth: np.ndarray) -> float:
    return float(-np.log(np.maximum(probabilities[np.arange(len(truth)), truth], 1e-12), dtype=np.float64).mean())
