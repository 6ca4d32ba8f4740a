"""A number for each node."""

from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from kinwise.graph.labels import Labels, LabelType
from kinwise.kernels.dense import rowwise
from kinwise.learning.classes import logit, sigmoid
from kinwise.learning.targets.base import Estimate, Target, Z, ratio_of_means
from kinwise.storage.records import has_form, record

COVERAGE = 0.9
REACH = 4.0  # in normal scores; the one label in 30,000 that lies beyond shares the last knot
_cdf = np.vectorize(NormalDist().cdf, otypes=[float])
KNOT_SCORES = np.linspace(-REACH, REACH, 129)
KNOT_RANKS = _cdf(KNOT_SCORES)
# Residuals are summarised in bins that narrow towards the tails, where a skewed amount has most of its mean.
RESIDUAL_RANKS = _cdf(np.linspace(-2.5, 2.5, 11))
LEVELS = np.linspace(0, 1, 41)
# A heap at the least value needs a model of its own once it fills an interval's lower tail.
LEAST_HEAP, FEWEST_FOR_HURDLE = 0.05, 5
SCALE_PRECISION = 20.0  # a prior on the slopes of the scale, worth about this many rows


@record("numbers")
@dataclass(frozen=True, eq=False)
class Numbers(Target):
    """Least squares on normal scores, which keeps skewed amounts and heaps of zeros from ruling the fit.

    The expected value comes back by Duan's (1983) smearing estimate. The interval is that of split conformal
    prediction with a fitted scale (Lei et al., 2018), which is wider where a row is tied to few labels. Where many
    labels equal the least one, as zeros do, a hurdle model (Cragg, 1971) gives the chance of being above it.
    """

    type: ClassVar[LabelType] = "number"
    has_dispersion: ClassVar[bool] = True
    reads_support: ClassVar[bool] = True

    values: np.ndarray  # ascending knots, and
    scores: np.ndarray  # their normal scores
    heap: float = 0.0  # the share of the labels that equal the least one
    scale: np.ndarray = field(default_factory=lambda: np.zeros(4))  # coefficients of the log of the residuals' size
    residuals: np.ndarray = field(default_factory=lambda: np.array([[0.0], [1.0]]))  # bins' means, and their shares
    quantiles: np.ndarray = field(default_factory=lambda: np.interp(LEVELS, KNOT_RANKS, KNOT_SCORES))
    hurdle: np.ndarray | None = None  # coefficients of the log-odds of being above the heap
    line: np.ndarray = field(default_factory=lambda: np.array([0.0, 1.0]))  # from a margin to the mean score above it
    gain: float = 1.0  # makes the expected values add up as the labels do

    def __post_init__(self) -> None:
        forms = {"values": (None,), "scores": self.values.shape, "scale": (4,), "residuals": (2, None), "line": (2,)}
        forms |= {"quantiles": LEVELS.shape} | ({} if self.hurdle is None else {"hurdle": (2,)})
        if not (len(self.values) and all(has_form(getattr(self, name), form) for name, form in forms.items())):
            raise ValueError("its scale of numbers is damaged")

    @classmethod
    def fit(cls, labels: Labels) -> Self:
        """A knot is the mean of the labels in a bin of normal scores, so the tails keep their mean."""
        values, counts = np.unique(labels.rows(labels.known).astype(float), return_counts=True)
        ranks = (np.cumsum(counts) - counts / 2) / counts.sum()
        bins = np.unique(KNOT_RANKS.searchsorted(ranks), return_inverse=True)[1]
        sizes, scores = np.bincount(bins, counts), np.interp(ranks, KNOT_RANKS, KNOT_SCORES)
        least, (values, scores) = values[0], (np.bincount(bins, counts * x) / sizes for x in (values, scores))
        values[0] = least if sizes[0] == counts[0] else values[0]  # exactly, so that labels can equal it
        scores -= np.average(scores, weights=sizes)
        return cls(
            values, scores / max(np.sqrt(np.average(scores**2, weights=sizes)), 0.3), float(counts[0] / counts.sum())
        )

    @property
    def base(self) -> np.ndarray:
        return np.zeros(1)

    def encode(self, truth: np.ndarray) -> np.ndarray:
        return np.interp(truth, self.values, self.scores).astype(np.float32)

    def mean(self, margins: np.ndarray) -> np.ndarray:
        return margins

    def variance(self, mean: np.ndarray) -> np.ndarray:
        return np.ones_like(mean)

    def loss(self, margins: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        return float(weights @ (margins - y)[:, 0] ** 2) / 2

    def dispersion(self, margins: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        return max((2 * self.loss(margins, y, weights) + 1) / (float(weights.sum()) + 1), 0.01)

    def class_counts(self, y: np.ndarray) -> np.ndarray:
        return np.full(2, float(len(y)))

    def soft_labels(self, labels: Labels) -> Labels:
        """A low class and a high one, whose shares are linear in the normal score."""
        high = np.zeros((len(labels.codes), 1), np.float32)
        high[labels.known] = np.clip(0.5 + self.encode(labels.rows(labels.known)) / (2 * REACH), 0, 1)
        return Labels(labels.codes, 2, self.type, np.hstack([1 - high, high]))

    def contrast(self, scores: np.ndarray) -> np.ndarray:
        return REACH * (scores[:, 1:] - scores[:, :1])

    def calibrated(
        self, margins: np.ndarray, truth: np.ndarray, weights: np.ndarray, support: np.ndarray | None = None
    ) -> Self:
        level, y, above = (
            margins[:, 0].astype(float),
            self.encode(truth)[:, 0].astype(float),
            truth[:, 0] > self.values[0],
        )
        fitted, rows = replace(self, hurdle=None, line=np.array([0.0, 1.0]), gain=1.0), np.ones(len(y), bool)
        if len(self.values) > 1 and min(above.sum(), (~above).sum()) >= FEWEST_FOR_HURDLE and self.heap >= LEAST_HEAP:
            rows, hurdle = above, _fit_logistic(self._hurdle_design(level), above, weights)
            fitted = replace(fitted, hurdle=hurdle, line=_fit_line(level[rows], y[rows], weights[rows]))
        errors, design = (y - fitted.line[0] - fitted.line[1] * level)[rows], _design(margins, support)[rows]
        scale = _fit_scale(design, np.abs(errors), weights[rows])
        standard = errors / np.exp(design @ scale)
        order = np.argsort(standard, kind="stable")
        standard, share = standard[order], weights[rows][order] / weights[rows].sum()
        ranks = (np.cumsum(share) - share / 2) * len(share) / (len(share) + 1) + 0.5 / (len(share) + 1)
        bins = np.unique(RESIDUAL_RANKS.searchsorted(ranks), return_inverse=True)[1]
        shares = np.bincount(bins, share)
        residuals = np.array([np.bincount(bins, share * standard) / shares, shares])
        fitted = replace(fitted, scale=scale, residuals=residuals, quantiles=np.interp(LEVELS, ranks, standard))
        said, due = (weights @ (x[:, 0] - self.values[0]) for x in (fitted.outputs(margins, support), truth))
        return replace(fitted, gain=float(np.clip(due / said, 0.5, 2)) if said > 0 else 1.0)

    def _hurdle_design(self, level: np.ndarray) -> np.ndarray:
        """The scores have a mean of 0, so a margin is about linear in the chance of being above the heap."""
        chance = (1 - self.heap) * (1 - level / self.scores[0])
        chance = np.clip(chance, (1 - self.heap) / 20, 1 - self.heap / 20)
        return np.column_stack([np.ones(len(level)), logit(chance)])

    def outputs(self, margins: np.ndarray, support: np.ndarray | None = None) -> np.ndarray:
        least, tail, knots = self.values[0], (1 - COVERAGE) / 2, slice(int(self.hurdle is not None), None)

        def of_rows(margins: np.ndarray, design: np.ndarray) -> np.ndarray:
            above = np.ones((len(margins), 1))
            if self.hurdle is not None:
                above = sigmoid(self._hurdle_design(margins[:, 0]) @ self.hurdle)[:, None]
            # An interval that starts at the heap holds the whole lower tail, so all that it misses lies above.
            ends = 1 - np.where(1 - above > tail, [1, 2 * tail], [1 - tail, tail]) / above
            steps = np.hstack([np.tile(self.residuals[0], (len(ends), 1)), np.interp(ends, LEVELS, self.quantiles)])
            scores = self.line[0] + self.line[1] * margins + np.exp(design @ self.scale)[:, None] * steps
            values = np.interp(scores, self.scores[knots], self.values[knots]) - least
            expected = np.minimum(self.gain * above[:, 0] * (values[:, :-2] @ self.residuals[1]), np.ptp(self.values))
            return least + np.column_stack([expected, values[:, -2:] * (ends > 0)])

        return rowwise(of_rows, margins, _design(margins, support))

    def additive(self, margins: np.ndarray, support: np.ndarray | None = None) -> np.ndarray:
        return self.outputs(margins, support)[:, :1]

    def columns(self, names: pl.Series, outputs: np.ndarray) -> dict[str, Any]:
        return dict(zip(("predicted", "low", "high"), outputs.T, strict=True))

    @property
    def metric(self) -> str:
        return "R²"

    def guess(self, truth: np.ndarray, weights: np.ndarray) -> float:
        return 0.0

    def estimate(self, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray, inflation: float) -> Estimate:
        """The interval is normal in the log of the unexplained share."""
        values = truth[:, 0].astype(float)
        spread = (values - np.average(values, weights=weights)) ** 2
        left, error = ratio_of_means((values - outputs[:, 0]) ** 2, spread, weights)
        factor = float(np.exp(min(Z * np.sqrt(inflation) * error / max(left, 1e-12), 50)))
        return Estimate(1 - left, 1 - left * factor, 1 - left / factor)

    def other_scores(self, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> dict[str, float]:
        return {"mean absolute error": float(np.average(np.abs(truth - outputs[:, :1])[:, 0], weights=weights))}


def _design(margins: np.ndarray, support: np.ndarray | None) -> np.ndarray:
    """What the size of an error may depend on: the prediction, and how thin the evidence is."""
    level = np.clip(margins[:, 0], -2.5, 2.5)
    thinness = np.zeros(len(level)) if support is None else 4 / np.sqrt(1 + np.maximum(support, 0)) - 2
    return np.column_stack([np.ones(len(level)), level, level**2 / 2, thinness])


def _fit_scale(design: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Gamma regression with a log link, by Fisher scoring."""
    sizes, penalty = sizes + 1e-3, np.diag([1e-9, *[SCALE_PRECISION] * 3])
    scale = np.r_[np.log(np.average(sizes, weights=weights)), np.zeros(3)]
    information = (design.T * weights) @ design + penalty
    for _ in range(12):
        slope = design.T @ (weights * (sizes / np.exp(design @ scale) - 1)) - penalty @ scale
        scale += np.clip(np.linalg.solve(information, slope), -0.5, 0.5)
    return scale


def _fit_line(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The intercept and a slope that is shrunk towards 0 by its own standard error, and is never negative."""
    x_mean, y_mean = (np.average(values, weights=weights) for values in (x, y))
    spread = weights @ (x - x_mean) ** 2 + 1e-12
    slope = weights @ ((x - x_mean) * (y - y_mean)) / spread
    variance = np.average((y - y_mean) ** 2, weights=weights) * weights.mean() / spread
    slope = max(slope, 0) * slope**2 / (slope**2 + variance + 1e-12)
    return np.array([y_mean - slope * x_mean, slope])


def _fit_logistic(design: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Platt scaling by Newton's method, with a weak prior that the log-odds are right as they are."""
    start, penalty = np.array([0.0, 1.0]), np.diag([0.1, 2.0])
    fit = start.copy()
    for _ in range(20):
        p = sigmoid(design @ fit)
        slope = design.T @ (weights * (y - p)) - penalty @ (fit - start)
        fit += np.clip(np.linalg.solve((design.T * weights * p * (1 - p)) @ design + penalty, slope), -1, 1)
    return fit
