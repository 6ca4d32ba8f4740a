"""Scores of a prediction against the truth."""

import numpy as np

LEAST_PROBABILITY = 1e-12


def auc(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Area under the ROC curve, counting ties as half. NaN unless both outcomes occur."""
    if positive.all() or not positive.any():
        return float("nan")
    if weights is None:
        return float(placements(scores[positive], scores[~positive]).mean())
    hits, misses = _weight_at_each_score(scores, positive, weights)
    return float(misses @ (np.cumsum(hits) - hits / 2) / (hits.sum() * misses.sum()))


def _weight_at_each_score(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """Of the positives and of the others, from the highest distinct score down."""
    rank = np.unique(-scores, return_inverse=True)[1]
    return [np.bincount(rank, weights * side) for side in (positive, ~positive)]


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


def mean_label_auc(probabilities: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean AUC over the labels that some rows have and others lack."""
    each = [auc(scores, has > 0, weights) for scores, has in zip(probabilities.T, truth.T, strict=True) if np.ptp(has)]
    return float(np.mean(each)) if each else float("nan")


def average_precision(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean precision at each positive's score, as in scikit-learn. NaN unless both outcomes occur."""
    if positive.all() or not positive.any():
        return float("nan")
    if weights is None:
        hits, everyone = np.sort(scores[positive]), np.sort(scores)
        return float(((len(hits) - hits.searchsorted(hits)) / (len(everyone) - everyone.searchsorted(hits))).mean())
    hits, misses = _weight_at_each_score(scores, positive, weights)
    return float(np.average(np.cumsum(hits) / np.cumsum(hits + misses), weights=hits))


def chance_of_top(scores: np.ndarray, top: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Each row's probability of being among the `top` highest, with ties broken at random."""
    rank = np.unique(-scores, return_inverse=True)[1]
    sizes = np.bincount(rank, weights)
    return ((top - (np.cumsum(sizes) - sizes)) / sizes).clip(0, 1)[rank]


def macro_f1(votes: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Over the classes that occur. Each row of `votes` shares 1 among the predicted classes."""
    votes = votes if weights is None else votes * weights[:, None]
    hits = np.bincount(truth, votes[np.arange(len(truth)), truth], votes.shape[1])
    sizes = votes.sum(axis=0) + np.bincount(truth, weights, votes.shape[1])
    return float((2 * hits[sizes > 0] / sizes[sizes > 0]).mean())


def reliability_bins(claimed: np.ndarray, outcome: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """For each tenth of probability: the count, the sum of the probabilities, and the number that came true."""
    tenth, weights = np.minimum((claimed * 10).astype(int), 9), np.ones(len(claimed)) if weights is None else weights
    return np.array([np.bincount(tenth, weights * values, 10) for values in (1, claimed, outcome)])
