"""Which features would explain what a model leaves over, by the score test (Rao, 1948) of a single split."""

import numpy as np

from kinwise.learning.targets import Target

CUTS = np.array([0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 0.99])  # quantiles; rare classes sit in tails
SAMPLE_ROWS = 5_000
LEAST_THRESHOLD = 6.0
LEAST_VARIANCE = 2.0  # added on each side of a split, since a few rows' gradients are far from normal


class ScoreTest:
    """Tests columns against the errors of held-out `margins`."""

    def __init__(self, target: Target, margins: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        outputs = slice(1 if target.exclusive and target.width == 2 else 0, None)
        slopes = ((target.mean(margins) - y) * weights[:, None])[:, outputs].astype(float)
        self._slopes = np.ascontiguousarray((slopes - slopes.mean(axis=0)).T)
        self._slopes /= np.sqrt(target.dispersion(margins, y, weights))
        self._variances = self._slopes**2

    def statistic(self, x: np.ndarray) -> float:
        """The best split's chi-squared, less what the best of so many outputs has by chance."""
        sample = x[:: -(-len(x) // SAMPLE_ROWS)]
        sample = np.sort(sample[~np.isnan(sample)])
        if not len(sample):
            return 0.0
        cuts = np.append(np.unique(sample[(CUTS * len(sample)).astype(int)]), np.inf)
        bins = cuts.searchsorted(x)  # NaN comes last
        slope, variance = (
            np.cumsum([np.bincount(bins, row, len(cuts) + 1) for row in part], axis=1)
            for part in (self._slopes, self._variances)
        )
        left, right = variance + LEAST_VARIANCE, variance[:, -1:] - variance + LEAST_VARIANCE
        return float((slope**2 * (1 / left + 1 / right)).max() - 2 * np.log(len(slope)))

    @staticmethod
    def threshold(columns: int) -> float:
        """The statistic that only two or three of so many useless columns reach."""
        return max(2 * float(np.log(max(columns, 1))) - 3, LEAST_THRESHOLD)
