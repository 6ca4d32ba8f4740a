"""The metrics of each type of label. Ties count as a fair draw would, so no order or name can break them."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from kinwise.learning import metrics


class Metric(NamedTuple):
    title: str
    higher_is_better: bool | None = True  # None for one that describes a model, and is not tested
    most: float = 1.0
    least: float = 0.0
    has_unit: bool = False


METRICS = {
    "auc": Metric("AUC"),
    "accuracy": Metric("accuracy"),
    "macro_f1": Metric("macro F1"),
    "average_precision": Metric("average precision"),
    "log_loss": Metric("log loss", False, np.inf),
    "calibration_error": Metric("calibration error", False),
    "precision_at_top": Metric("precision at the top"),
    "r2": Metric("R²", least=-np.inf),
    "mean_absolute_error": Metric("mean absolute error", False, np.inf, has_unit=True),
    "interval_coverage": Metric("interval coverage", None),
    "interval_width": Metric("interval width", None, np.inf, has_unit=True),
    "micro_f1": Metric("Micro-F1"),
    "mean_auc": Metric("mean AUC"),
    "seconds": Metric("seconds", None, np.inf, has_unit=True),
}
RANKING_METRICS = ("auc", "average_precision", "precision_at_top")
METRICS_OF_TYPE = {
    "class": ("auc", "accuracy", "macro_f1", "average_precision", "log_loss", "calibration_error", "precision_at_top"),
    "number": ("r2", "mean_absolute_error", "interval_coverage", "interval_width"),
    "set": ("micro_f1", "mean_auc", "calibration_error"),
}


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A model's outputs beside the truth, with a row per scored node. Each metric is a method of a subclass."""

    outputs: np.ndarray
    truth: np.ndarray
    weights: np.ndarray | None  # how many nodes each stands for, where labels were sampled

    def take(self, rows: np.ndarray) -> Self:
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **{name: value.take(rows, axis=0) for name, value in arrays.items()})

    def measure(self, names: list[str]) -> list[float]:
        """NaN for a metric that these rows leave undefined."""
        return [float(getattr(self, name)()) if len(self.truth) else np.nan for name in names]

    def _mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))

    def reliability(self) -> np.ndarray:
        """As `metrics.reliability_bins`, with no bins where the outputs are not probabilities."""
        return np.empty((3, 0))

    def calibration_error(self) -> float:
        count, predicted, observed = self.reliability()
        return float(np.abs(predicted - observed).sum() / count.sum())


@dataclass(frozen=True, eq=False)
class ClassOutcomes(Outcomes):
    """Ranking and calibration are about the class `focus`, or else about them all."""

    focus: int | None
    votes: np.ndarray  # each row's one vote, shared among its likeliest classes
    picked: np.ndarray  # each row's expected number of places in the top

    @classmethod
    def of(
        cls,
        probabilities: np.ndarray,
        truth: np.ndarray,
        focus: int | None,
        top: int | None = None,
        weights: np.ndarray | None = None,
    ) -> Self:
        likeliest = probabilities == probabilities.max(axis=1, keepdims=True)
        picked = np.zeros(len(truth)) if top is None else metrics.chance_of_top(probabilities[:, focus], top, weights)
        picked = picked if weights is None else picked * weights
        return cls(probabilities, truth, weights, focus, likeliest / likeliest.sum(axis=1, keepdims=True), picked)

    def auc(self) -> float:
        return float(np.mean([metrics.auc(*ranking, self.weights) for ranking in self._rankings()]))

    def average_precision(self) -> float:
        return float(np.mean([metrics.average_precision(*ranking, self.weights) for ranking in self._rankings()]))

    def accuracy(self) -> float:
        return self._mean(self._credit())

    def macro_f1(self) -> float:
        return metrics.macro_f1(self.votes, self.truth, self.weights)

    def log_loss(self) -> float:
        return metrics.log_loss(self.outputs, self.truth, self.weights)

    def precision_at_top(self) -> float:
        reviewed = self.picked.sum()
        return float(self.picked[self.truth == self.focus].sum() / reviewed) if reviewed else np.nan

    def reliability(self) -> np.ndarray:
        if self.outputs.shape[1] == 1:  # with only positives known, they are mere scores
            return super().reliability()
        if self.focus is None:
            return metrics.reliability_bins(self.outputs.max(axis=1), self._credit(), self.weights)
        return metrics.reliability_bins(self.outputs[:, self.focus], self.truth == self.focus, self.weights)

    def _credit(self) -> np.ndarray:
        return self.votes[np.arange(len(self.truth)), self.truth]

    def _rankings(self) -> list[tuple[np.ndarray, np.ndarray]]:
        codes = np.flatnonzero(np.bincount(self.truth)) if self.focus is None else [self.focus]
        return [(self.outputs[:, code], self.truth == code) for code in codes]


@dataclass(frozen=True, eq=False)
class NumberOutcomes(Outcomes):
    """The outputs are the predicted number and the two ends of its interval, which are NaN if there is none."""

    def r2(self) -> float:
        return metrics.r_squared(self.outputs[:, 0], self.truth, self.weights)

    def mean_absolute_error(self) -> float:
        return self._mean(np.abs(self.outputs[:, 0] - self.truth))

    def interval_coverage(self) -> float:
        _, low, high = self.outputs.T
        return np.nan if np.isnan(low).any() else self._mean((low <= self.truth) & (self.truth <= high))

    def interval_width(self) -> float:
        return self._mean(self.outputs[:, 2] - self.outputs[:, 1])


@dataclass(frozen=True, eq=False)
class SetOutcomes(Outcomes):
    """The labels whose probability is above `threshold` are the predicted set."""

    threshold: float

    def micro_f1(self) -> float:
        return metrics.micro_f1(self.outputs > self.threshold, self.truth, self.weights)

    def mean_auc(self) -> float:
        return metrics.mean_label_auc(self.outputs, self.truth, self.weights)

    def reliability(self) -> np.ndarray:
        weights = None if self.weights is None else self.weights.repeat(self.truth.shape[1])
        return metrics.reliability_bins(self.outputs.ravel(), self.truth.ravel(), weights)
