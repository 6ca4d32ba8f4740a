"""A number for each node."""

from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from kinwise.graph.labels import Labels, LabelType
from kinwise.kernels.dense import rowwise
from kinwise.learning.targets.base import Estimate, Target, Z, ratio_of_means
from kinwise.storage.records import has_form, record

COVERAGE = 0.9
REACH = 4.0  # in normal scores; the one label in 30,000 that lies beyond shares the last knot
_cdf = np.vectorize(NormalDist().cdf, otypes=[float])
KNOT_SCORES = np.linspace(-REACH, REACH, 129)
KNOT_RANKS = _cdf(KNOT_SCORES)
# Residuals are summarised in bins that narrow towards the tails, where a skewed amount has most of its mean.
RESIDUAL_RANKS = _cdf(np.linspace(-2.5, 2.5, 11))
SCALE_PRECISION = 20.0  # a prior on the slopes of the scale, worth about this many rows


@record("numbers")
@dataclass(frozen=True, eq=False)
class Numbers(Target):
    """Least squares on normal scores, which keeps skewed amounts and heaps of zeros from ruling the fit.

    The expected value comes back by Duan's (1983) smearing estimate. The interval is that of split conformal
    prediction with a fitted scale (Lei et al., 2018), which is wider where a row is tied to few labels.
    """

    type: ClassVar[LabelType] = "number"
    has_dispersion: ClassVar[bool] = True
    reads_support: ClassVar[bool] = True

    values: np.ndarray  # ascending knots, and
    scores: np.ndarray  # their normal scores
    scale: np.ndarray = field(default_factory=lambda: np.zeros(4))  # coefficients of the log of the residuals' size
    residuals: np.ndarray = field(default_factory=lambda: np.array([[0.0], [1.0]]))  # bins' means, and their shares
    interval: np.ndarray = field(default_factory=lambda: np.array([-1.645, 1.645]))
    gain: float = 1.0  # makes the expected values add up as the labels do

    def __post_init__(self) -> None:
        forms = {
            "values": (None,),
            "scores": self.values.shape,
            "scale": (4,),
            "residuals": (2, None),
            "interval": (2,),
        }
        if not (len(self.values) and all(has_form(getattr(self, name), form) for name, form in forms.items())):
            raise ValueError("its scale of numbers is damaged")

    @classmethod
    def fit(cls, labels: Labels) -> Self:
        """A knot is the mean of the labels in a bin of normal scores, so the tails keep their mean."""
        values, counts = np.unique(labels.rows(labels.known).astype(float), return_counts=True)
        ranks = (np.cumsum(counts) - counts / 2) / counts.sum()
        bins = np.unique(KNOT_RANKS.searchsorted(ranks), return_inverse=True)[1]
        sizes, scores = np.bincount(bins, counts), np.interp(ranks, KNOT_RANKS, KNOT_SCORES)
        values, scores = (np.bincount(bins, counts * x) / sizes for x in (values, scores))
        scores -= np.average(scores, weights=sizes)
        return cls(values, scores / max(np.sqrt(np.average(scores**2, weights=sizes)), 0.3))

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
        errors, design = (self.encode(truth) - margins)[:, 0].astype(float), _design(margins, support)
        scale = _fit_scale(design, np.abs(errors), weights)
        standard = errors / np.exp(design @ scale)
        order = np.argsort(standard, kind="stable")
        standard, share = standard[order], weights[order] / weights.sum()
        ranks = (np.cumsum(share) - share / 2) * len(share) / (len(share) + 1) + 0.5 / (len(share) + 1)
        bins = np.unique(RESIDUAL_RANKS.searchsorted(ranks), return_inverse=True)[1]
        shares = np.bincount(bins, share)
        fitted = replace(
            self,
            scale=scale,
            residuals=np.array([np.bincount(bins, share * standard) / shares, shares]),
            interval=np.interp([(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], ranks, standard),
            gain=1.0,
        )
        said, due = (weights @ (x[:, 0] - self.values[0]) for x in (fitted.outputs(margins, support), truth))
        return replace(fitted, gain=float(np.clip(due / said, 0.5, 2)) if said > 0 else 1.0)

    def outputs(self, margins: np.ndarray, support: np.ndarray | None = None) -> np.ndarray:
        steps, least = np.r_[self.residuals[0], self.interval], self.values[0]

        def of_rows(margins: np.ndarray, design: np.ndarray) -> np.ndarray:
            values = np.interp(margins + np.exp(design @ self.scale)[:, None] * steps, self.scores, self.values)
            expected = least + self.gain * (values[:, :-2] - least) @ self.residuals[1]
            return np.column_stack([np.minimum(expected, self.values[-1]), values[:, -2:]])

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
