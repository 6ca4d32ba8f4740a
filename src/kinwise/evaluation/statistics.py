"""Intervals and paired tests for a mean over splits.

Splits of one network share their nodes, so the spread between them misses the sampling variance of the network itself,
and the plain t-test rejects too often. The corrected variance adds a jackknife that leaves one region out of every
split's score at a time. Whole regions go, since neighbours' errors are correlated. The variance of single nodes shows
both between splits and between regions, and is counted once, as in two-way clustering (Cameron, Gelbach and Miller
2011). The degrees of freedom are Satterthwaite's (1946).
"""

from dataclasses import dataclass

import numpy as np

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """A mean with its standard error, which is NaN if there is nothing to tell it from."""

    mean: float
    error: float
    freedom: float
    splits: int

    def interval(self) -> tuple[float, float]:
        from scipy.special import stdtrit

        reach = self.error and self.error * float(stdtrit(self.freedom, (1 + CONFIDENCE) / 2))
        return self.mean - reach, self.mean + reach

    def p_above_zero(self) -> float:
        """The one-tailed p-value against a true mean of 0 or less."""
        from scipy.special import stdtr

        if self.error == 0:
            return float(1 - np.sign(self.mean)) / 2
        return float(stdtr(self.freedom, -self.mean / self.error))

    def p_value(self) -> float:
        one_tail = self.p_above_zero()
        return float(2 * np.minimum(one_tail, 1 - one_tail))


def estimate(values: np.ndarray, weights: np.ndarray | None = None, units: np.ndarray | None = None) -> Estimate:
    """`values` has a row per split: its figure and then, for the corrected variance, that without each region.

    Splits of one unit, such as the draws within one year, count as one. A split whose figure is NaN is left out.
    """
    values = np.asarray(values, float).reshape(len(values), -1)
    defined = ~np.isnan(values[:, 0])
    if not defined.any():
        return Estimate(np.nan, np.nan, np.nan, 0)
    weights = (np.ones(len(values)) if weights is None else weights)[defined]
    unit = np.unique((np.arange(len(values)) if units is None else units)[defined], return_inverse=True)[1]
    values = np.where(np.isnan(values), values[:, :1], values)[defined]
    shares = weights / weights.sum()
    mean = shares @ values
    sources = []  # each a variance with its degrees of freedom
    if unit.max() > 0:
        freedom = 1 / np.square(np.bincount(unit, shares)).sum() - 1
        apart = np.transpose([np.bincount(unit, shares * column) for column in (values - mean).T])
        spread = max(np.square(apart[:, 0]).sum() - sum(_jackknife(own[1:]) for own in apart), 0)
        sources.append((spread * (freedom + 1) / freedom, max(freedom, 1)))
    if (regions := len(mean) - 1) > 1:
        sources.append((_jackknife(mean[1:]), regions - 1))
    if not sources:
        return Estimate(float(mean[0]), np.nan, np.nan, len(values))
    variances, freedoms = np.array(sources).T
    variances += np.finfo(float).eps ** 4  # Satterthwaite's degrees of freedom are 0/0 without any spread
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()
    return Estimate(round(float(mean[0]), 14), round(float(variances.sum() ** 0.5), 14), float(freedom), len(values))


def _jackknife(without_each: np.ndarray) -> float:
    return float((len(without_each) - 1) * without_each.var()) if len(without_each) else 0.0
