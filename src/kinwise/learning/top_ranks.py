"""How each class's ranking fared on held-out labels, in a few numbers that name no node."""

import numpy as np

from kinwise.learning.classes import log_odds, sigmoid

BINS = 60


def top_ranks(probabilities: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`top_ranks_of` for each class against the rest."""
    columns = range(probabilities.shape[1])
    return np.stack([top_ranks_of(log_odds(probabilities, code), codes == code, weights) for code in columns])


def top_ranks_of(scores: np.ndarray, is_hit: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """bins x (mean log-odds, labels, expected hits, hits). Bins go down the ranking, and widen as they go.

    Weighted labels count by Kish's effective sample size, hits and misses apart. The counts are then those of a
    case-control sample, and the expected hits are moved to its scale.
    """
    miss, hit = (effective_weight(own) for own in (weights[~is_hit], weights[is_hit]))
    counts, order = weights / np.where(is_hit, hit, miss), np.argsort(-scores, kind="stable")
    bin_of_rank = bins_by_rank(len(scores))
    columns = (scores, 1, sigmoid(scores + np.log(miss / hit)), is_hit)
    ranks = np.column_stack([np.bincount(bin_of_rank, (counts * values)[order], BINS) for values in columns])
    return np.column_stack([ranks[:, 0] / np.maximum(ranks[:, 1], 1e-12), ranks[:, 1:]])


def bins_by_rank(rows: int) -> np.ndarray:
    return np.minimum((BINS * np.log1p(np.arange(rows) / 10) / np.log1p(rows / 10)).astype(int), BINS - 1)


def effective_weight(weights: np.ndarray) -> float:
    """What one label of Kish's effective sample weighs."""
    return float(weights @ weights / weights.sum()) if weights.any() else 1.0
