"""How the top of each class's ranking fared on held-out labels, in a few numbers that name no node."""

import numpy as np

from kinwise.learning.classes import log_odds

BINS = 60


def top_ranks(probabilities: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """classes x bins x (mean log-odds, labels, expected hits, hits). Bins go down the ranking, and widen as they go."""
    rows, classes = probabilities.shape
    bin_of_rank = np.minimum((BINS * np.log1p(np.arange(rows) / 10) / np.log1p(rows / 10)).astype(int), BINS - 1)
    ranks = np.zeros((classes, BINS, 4))
    for code in range(classes):
        scores = log_odds(probabilities, code)
        order = np.argsort(-scores, kind="stable")
        for column, values in enumerate((scores, 1, probabilities[:, code], codes == code)):
            ranks[code, :, column] = np.bincount(bin_of_rank, (weights * values)[order], BINS)
        total = np.maximum(ranks[code, :, 1:2], 1e-12)
        ranks[code] *= np.where(np.arange(4) == 0, 1, np.bincount(bin_of_rank, minlength=BINS)[:, None]) / total
    return ranks
