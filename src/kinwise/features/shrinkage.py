"""Shrinking class counts towards a prior: the posterior mean of a Dirichlet-multinomial model."""

import numpy as np

from kinwise.graph.labels import Labels
from kinwise.kernels.dense import column_sums, row_sums

STRENGTHS = 2.0 ** np.arange(-1, 7)


def background(counts: np.ndarray, labels: Labels) -> np.ndarray:
    """The class shares of all these counts together, never zero."""
    totals = column_sums(counts) + labels.n_classes * labels.shares
    return (totals / totals.sum()).astype(np.float32)


def shrunk(counts: np.ndarray, prior: np.ndarray, strength: float) -> np.ndarray:
    """Each row's class shares, as if it also held `strength` counts drawn from `prior`."""
    return (counts + np.float32(strength) * prior) / (row_sums(counts) + np.float32(strength))


def log_ratio(counts: np.ndarray, usual: np.ndarray, strength: float) -> np.ndarray:
    """How much more than usual each class occurs, after shrinking. A row with no counts scores 0."""
    return np.log(shrunk(counts, usual, strength) / usual)


def best_strength(counts: np.ndarray, prior: np.ndarray) -> float:
    """The strength that best predicts each count from the others in its row, averaged over how well each does."""
    rows, classes = np.nonzero(counts)
    seen, total, expected = counts[rows, classes], row_sums(counts)[rows, 0], prior[rows, classes]
    one = np.minimum(seen, 1)
    fits = np.array(
        [
            # Each row has one vote, so that a hub does not settle it for all.
            np.sum(seen / np.maximum(total, 1) * np.log((seen - one + b * expected) / (total - one + b)), dtype=float)
            for b in STRENGTHS.astype(np.float32)
        ]
    )
    belief = np.exp(fits - fits.max())
    return float(np.exp(belief @ np.log(STRENGTHS) / belief.sum()))
