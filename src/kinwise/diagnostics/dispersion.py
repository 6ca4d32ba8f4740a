"""Whether independent pairs agree more in some regions than in others, beyond chance and the regions' class mix."""

import math
from typing import NamedTuple

import numpy as np

from kinwise.diagnostics.matching import Dependence, Matching, pooled_inflation

FEWEST_PAIRS, FEWEST_REGIONS = 10, 3


class Placed(NamedTuple):
    """What is known of each linked pair."""

    region: np.ndarray
    inner: np.ndarray  # whether its second node is in that region too
    agrees: np.ndarray  # whether it is of one class
    usual: np.ndarray  # how often the class of its first node agrees, over the whole network


class Dispersion(NamedTuple):
    """The arrays have one entry per region."""

    p_value: float
    variance: float  # of the regions' true agreement about what is expected of them; noise can make it negative
    dependence: float  # the factor by which adjoining pairs seem to widen the noise, however faintly
    pairs: np.ndarray
    surplus: np.ndarray  # agreeing pairs, less the number expected
    noise: np.ndarray  # the variance of `surplus` by chance


class _Fit(NamedTuple):
    region: np.ndarray  # per matched pair
    residual: np.ndarray
    pairs: np.ndarray  # per region
    leverage: np.ndarray
    dependence: Dependence


def dispersions(placed: Placed, matchings: list[Matching], mix: np.ndarray, least: float = 1) -> list[Dispersion]:
    """For each matching with enough pairs, test whether two pairs of one region err to the same side.

    `mix` is each region's mean of `usual` over its labelled nodes. The noise is widened by `least` or more.
    """
    fits = [fit for matching in matchings if (fit := _fit(placed, matching, mix))]
    inflation = max(least, pooled_inflation([fit.dependence for fit in fits]))
    return [_test(fit, inflation) for fit in fits]


def _fit(placed: Placed, matching: Matching, mix: np.ndarray) -> _Fit | None:
    region, inner, agrees, usual = (values[matching.pairs] for values in placed)
    pairs = np.bincount(region, minlength=len(mix))
    if len(region) < FEWEST_PAIRS or np.count_nonzero(pairs > 1) < FEWEST_REGIONS:
        return None
    residual, leverage = _residuals(region, agrees - agrees.mean(), usual - usual.mean(), mix - mix[region].mean())
    return _Fit(region, residual, pairs, leverage, matching.dependence(region, residual, inner))


def _test(fit: _Fit, inflation: float) -> Dispersion:
    region, residual, pairs, leverage, dependence = fit
    square = residual * residual
    s1, s2, s3, s4, s6 = (
        np.bincount(region, power, len(pairs))
        for power in (residual, square, square * residual, square * square, square * square * square)
    )
    # The statistic sums the products of two different residuals of a region, over its size. These are its cumulants.
    size = np.maximum(pairs, 1).astype(np.float64)
    fitted = pairs * leverage
    excess = ((s1**2 - s2) / size + (inflation * (fitted - 1) + 1) * s2 * (size - 1) / size**2).sum()
    variance = (2 * (s2**2 - s4) / size**2 * (1 - fitted)).sum()
    third = ((8 * (s2**3 - 3 * s2 * s4 + 2 * s6) + 4 * (s3**2 - s6)) / size**3 * (1 - fitted)).sum()
    p_value = _upper_tail(excess / inflation / variance**0.5, third / variance**1.5) if variance > 1e-12 else 1.0
    noise = inflation * np.maximum(s2, pairs * square.mean())
    return Dispersion(p_value, excess / (size - 1).sum(), dependence.inflation, pairs, s1, noise)


def _residuals(
    region: np.ndarray, agrees: np.ndarray, usual: np.ndarray, mix: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What a line through the regions leaves of each pair's agreement, and the leverage of one pair in each region.

    The arguments are centred. The slope that matters is the one between regions, so `mix` is the instrument for it.
    """
    instrument, leverage = mix[region], np.full(len(mix), 1 / len(region))
    if (strength := (instrument * usual).sum()) < 1e-12:
        return agrees, leverage
    return agrees - usual * (instrument * agrees).sum() / strength, leverage + mix**2 / (instrument**2).sum()


def _upper_tail(z: float, skewness: float) -> float:
    """The tail of a gamma variable with this skewness, `z` deviations out, by Wilson and Hilferty's cube root."""
    skewness = max(skewness, 1e-3)
    normal = 6 / skewness * (math.cbrt(1 + skewness * z / 2) - 1) + skewness / 6
    return math.erfc(normal / math.sqrt(2)) / 2
