"""Scores of a prediction against the truth."""

import numpy as np

LEAST_PROBABILITY = 1e-12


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


def log_loss(probabilities: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean over the rows, whose `truth` is a class number."""
    said = np.maximum(probabilities[np.arange(len(truth)), truth], LEAST_PROBABILITY)
    return float(-np.average(np.log(said, dtype=np.float64), weights=weights))


def r_squared(predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None) -> float:
    """NaN if the truth is constant."""
    spread = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
    return float(1 - np.average((truth - predicted) ** 2, weights=weights) / spread) if spread else float("nan")


def micro_f1(chosen: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Of two matrices with a row per node, and 0 or 1 for each label."""
    hits, size = (np.average(x.sum(axis=1), weights=weights) for x in (chosen * truth, 1.0 * chosen + truth))
    return float(2 * hits / size) if size else float("nan")


def mean_label_auc(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """The mean AUC over the labels that some rows have and others lack."""
    each = [auc(scores, has > 0) for scores, has in zip(probabilities.T, truth.T, strict=True) if np.ptp(has)]
    return float(np.mean(each)) if each else float("nan")
