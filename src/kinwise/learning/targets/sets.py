"""A set of labels for each node."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from kinwise.graph.labels import Labels, LabelType
from kinwise.kernels.dense import row_sums, rowwise
from kinwise.learning.classes import logit, sigmoid
from kinwise.learning.metrics import mean_label_auc, micro_f1
from kinwise.learning.targets.base import Estimate, Target, probability_columns, ratio_of_means, wilson
from kinwise.learning.top_ranks import top_ranks_of
from kinwise.storage.records import has_form, record

SEPARATOR = "|"


@record("label-sets")
@dataclass(frozen=True, eq=False)
class LabelSets(Target):
    """Binary relevance: a logistic regression for each label. Those above `threshold` are predicted."""

    type: ClassVar[LabelType] = "set"

    rates: np.ndarray
    large_size: float  # few sets hold more labels
    threshold: float = 0.5

    def __post_init__(self) -> None:
        if not (has_form(self.rates, (None,)) and ((self.rates > 0) & (self.rates < 1)).all() and self.large_size > 0):
            raise ValueError("its labels' rates are not probabilities")

    @classmethod
    def fit(cls, labels: Labels) -> Self:
        sizes = labels.rows(labels.known).sum(axis=1)
        return cls((labels.counts + 0.5) / (len(sizes) + 1), max(float(np.quantile(sizes, 0.95)), 1.0))

    @property
    def base(self) -> np.ndarray:
        return np.asarray(logit(self.rates))

    def mean(self, margins: np.ndarray) -> np.ndarray:
        return rowwise(sigmoid, margins)

    def loss(self, margins: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        softplus = np.maximum(margins, 0) + np.log1p(np.exp(-np.abs(margins)))
        return float(weights @ row_sums(softplus - y * margins)[:, 0])

    def class_counts(self, y: np.ndarray) -> np.ndarray:
        return np.array([y.sum(), y.size - y.sum()], float)

    def soft_labels(self, labels: Labels) -> Labels:
        """Each label takes an equal share and a last class the rest, so a label's share is in step with its rate."""
        held = labels.one_hot().astype(np.float32, copy=False)
        held /= np.maximum(row_sums(held), np.float32(self.large_size))
        return Labels(labels.codes, self.width + 1, self.type, np.hstack([held, np.maximum(1 - row_sums(held), 0)]))

    def contrast(self, scores: np.ndarray) -> np.ndarray:
        return scores[:, :-1]

    def calibrated(
        self, margins: np.ndarray, truth: np.ndarray, weights: np.ndarray, support: np.ndarray | None = None
    ) -> Self:
        """The best threshold for calibrated probabilities is half the F1 that it reaches (Lipton et al., 2014)."""
        said, threshold = self.mean(margins), 0.0
        for _ in range(10):
            threshold = float(np.nan_to_num(micro_f1(said > threshold, truth, weights), nan=1.0)) / 2
        return replace(self, threshold=threshold or 0.5)

    def top_ranks(self, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
        said = logit(np.minimum(outputs.astype(float), 1 - 1e-7), 1e-12)
        return np.stack([top_ranks_of(*pair, weights) for pair in zip(said.T, truth.T > 0, strict=True)])

    def columns(self, names: pl.Series, outputs: np.ndarray) -> dict[str, Any]:
        texts = names.cast(pl.String)
        chosen = pl.DataFrame(outputs > self.threshold, orient="row", schema=[str(i) for i in range(len(names))])
        parts = [pl.when(pl.col(str(i))).then(pl.lit(texts[i])) for i in texts.arg_sort()]
        predicted = chosen.select(pl.concat_str(parts, separator=SEPARATOR, ignore_nulls=True)).to_series()
        return {"predicted": predicted, **probability_columns(names, outputs)}

    @property
    def metric(self) -> str:
        return "Micro-F1"

    def guess(self, truth: np.ndarray, weights: np.ndarray) -> float:
        """Of giving every node the commonest labels, as many as do best."""
        rates = np.sort(weights @ truth / weights.sum())[::-1]
        return float((2 * np.cumsum(rates) / (np.arange(1, len(rates) + 1) + rates.sum())).max())

    def estimate(self, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray, inflation: float) -> Estimate:
        chosen = outputs > self.threshold
        score, error = ratio_of_means(2 * (chosen * truth).sum(axis=1), (chosen + truth).sum(axis=1), weights)
        trials = score * (1 - score) / error**2 if error else len(truth)
        return wilson(score, trials / inflation)

    def other_scores(self, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> dict[str, float]:
        return {"mean AUC": mean_label_auc(outputs, truth)}
