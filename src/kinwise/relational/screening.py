"""Which features would explain what a model leaves over, by the score test (Rao, 1948) of a single split."""

import numpy as np

from kinwise.learning.targets import Target

CUTS = np.array([0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 0.99])  # quantiles; rare classes sit in tails
SAMPLE_ROWS = 5_000
LEAST_VARIANCE = 2.0  # added on each side of a split, since a few rows' gradients are far from normal
LEAST_THRESHOLD = 6.0


class ScoreTest:
    """Tests columns against the errors of held-out `margins`. `fold` numbers the rows' folds from 0."""

    def __init__(
        self, target: Target, margins: np.ndarray, y: np.ndarray, weights: np.ndarray, fold: np.ndarray
    ) -> None:
        slopes = ((target.mean(margins) - y) * weights[:, None])[:, target.exclusive and target.width == 2 :]
        slopes = (slopes - slopes.mean(axis=0)) / np.sqrt(target.dispersion(margins, y, weights))
        self._slopes = np.ascontiguousarray(slopes.T, float)
        self._variances, self._fold, self._folds = self._slopes**2, fold, int(fold.max()) + 1

    def statistics(self, x: np.ndarray) -> np.ndarray:
        """The chi-squared of the best split of `x`: on all rows, and then without each fold."""
        sample = x[:: -(-len(x) // SAMPLE_ROWS)]
        sample = np.sort(sample[~np.isnan(sample)])
        cuts = np.append(np.unique(sample[(CUTS * len(sample)).astype(int)]) if len(sample) else [], np.inf)
        cells, shape = self._fold * (len(cuts) + 1) + cuts.searchsorted(x), (self._folds, len(cuts) + 1)  # NaN is last

        def up_to_each_cut(by_output: np.ndarray) -> np.ndarray:
            sums = np.array([np.bincount(cells, row, np.prod(shape)).reshape(shape) for row in by_output]).cumsum(2)
            whole = sums.sum(axis=1, keepdims=True)
            return np.concatenate([whole, whole - sums], axis=1)

        slope, variance = up_to_each_cut(self._slopes), up_to_each_cut(self._variances)
        left, right = variance + LEAST_VARIANCE, variance[..., -1:] - variance + LEAST_VARIANCE
        excess = slope - slope[..., -1:] * left / (left + right)
        return (excess**2 * (1 / left + 1 / right)).max(axis=(0, 2))

    def threshold(self, columns: int) -> float:
        """What only two or three of so many useless columns reach. A higher one lost accuracy on public tables."""
        return max(2 * float(np.log(max(columns, 1) * len(self._slopes))) - 3, LEAST_THRESHOLD)
