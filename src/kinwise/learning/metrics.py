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


def average_precision(scores: np.ndarray, positive: np.ndarray) -> float:
    """The mean precision at each positive's score, as in scikit-learn. NaN unless both outcomes occur."""
    if positive.all() or not positive.any():
        return float("nan")
    hits, everyone = np.sort(scores[positive]), np.sort(scores)
    return float(((len(hits) - hits.searchsorted(hits)) / (len(everyone) - everyone.searchsorted(hits))).mean())


def chance_of_top(scores: np.ndarray, top: int) -> np.ndarray:
    """Each row's probability of being among the `top` highest, with ties broken at random."""
    if top >= len(scores):
        return np.ones(len(scores))
    last = np.partition(scores, -top)[-top]
    above, tied = scores > last, scores == last
    return above + tied * ((top - above.sum()) / tied.sum())


def macro_f1(votes: np.ndarray, truth: np.ndarray) -> float:
    """Over the classes that occur. Each row of `votes` shares 1 among the predicted classes."""
    hits = np.bincount(truth, votes[np.arange(len(truth)), truth], votes.shape[1])
    sizes = votes.sum(axis=0) + np.bincount(truth, minlength=votes.shape[1])
    return float((2 * hits[sizes > 0] / sizes[sizes > 0]).mean())


def reliability_bins(claimed: np.ndarray, outcome: np.ndarray, bins: int = 10) -> np.ndarray:
    """For equal ranges of probability: the count, the sum of the probabilities, and the number that came true."""
    place = np.minimum((claimed * bins).astype(int), bins - 1)
    return np.array([np.bincount(place, values, bins) for values in (None, claimed, outcome)], float)
