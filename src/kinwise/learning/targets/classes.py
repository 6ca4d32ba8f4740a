"""One class for each node."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl

from kinwise.graph.labels import Labels, LabelType
from kinwise.kernels.dense import rowwise, softmax
from kinwise.learning.metrics import log_loss
from kinwise.learning.targets.base import Estimate, Target, probability_columns, wilson
from kinwise.learning.top_ranks import top_ranks
from kinwise.storage.records import has_form, record

# The grids that calibration searches. They span what held-out labels asked for on public networks.
SHARPNESSES = 2.0 ** np.arange(0, 1.7, 0.125)
NOISE_RATES = 0.6 * 0.8 ** np.arange(20)
LEAST_GAIN = 3.0  # in log-likelihood: the 5% level of a likelihood-ratio test of two parameters
SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")  # ties count as half


@record("classes")
@dataclass(frozen=True, eq=False)
class Classes(Target):
    """Softmax regression, calibrated by temperature scaling (Guo et al., 2017) with a share of label noise.

    A softmax grows ever surer as evidence mounts, but some labels disagree with even the plainest evidence. So a share
    `noise` of the probability goes back to the class shares, and the rest is sharpened to match.
    """

    type: ClassVar[LabelType] = "class"
    exclusive: ClassVar[bool] = True

    prior: np.ndarray
    sharpness: float = 1.0
    noise: float = 0.0

    def __post_init__(self) -> None:
        if not (has_form(self.prior, (None,)) and (self.prior > 0).all() and 0 <= self.noise < 1):
            raise ValueError("its class shares are not probabilities")

    @classmethod
    def fit(cls, labels: Labels) -> Self:
        weights = None if labels.weights is None else labels.weights[labels.known]
        counts = np.bincount(labels.codes[labels.known], weights, labels.n_classes)
        counts = np.where(counts > 0, counts, 0.5)
        return cls(counts / counts.sum())

    @property
    def base(self) -> np.ndarray:
        return np.log(self.prior)

    def mean(self, margins: np.ndarray) -> np.ndarray:
        return softmax(margins)

    def loss(self, margins: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        return log_loss(softmax(margins), y.argmax(axis=1), weights) * float(weights.sum()) if len(y) else 0.0

    def calibrated(
        self, margins: np.ndarray, truth: np.ndarray, weights: np.ndarray, support: np.ndarray | None = None
    ) -> Self:
        """The posterior mean over the grid, or no change unless some point of it is clearly better."""
        rows, codes = np.arange(len(truth)), truth.argmax(axis=1)
        said = np.array([self._sharpened(margins, sharpness)[rows, codes] for sharpness in SHARPNESSES])
        fits = np.array([np.log((1 - rate) * said + rate * self.prior[codes]) @ weights for rate in NOISE_RATES])
        if fits.max() < np.log(said[0].astype(float) + 1e-300) @ weights + LEAST_GAIN:
            return replace(self, sharpness=1.0, noise=0.0)
        belief = softmax(fits.reshape(1, -1)).reshape(fits.shape)
        sharpness, noise = belief.sum(axis=0) @ SHARPNESSES, belief.sum(axis=1) @ NOISE_RATES
        return replace(self, sharpness=float(sharpness), noise=float(noise))

    def _sharpened(self, margins: np.ndarray, sharpness: float) -> np.ndarray:
        return softmax(margins * np.float32(sharpness) + np.float32(1 - sharpness) * self.base.astype(np.float32))

    def outputs(self, margins: np.ndarray, support: np.ndarray | None = None) -> np.ndarray:
        floor = (self.noise * self.prior).astype(np.float32)
        return rowwise(lambda rows: (1 - self.noise) * self._sharpened(rows, self.sharpness) + floor, margins)

    def additive(self, margins: np.ndarray, support: np.ndarray | None = None) -> np.ndarray:
        return np.log(self.outputs(margins)) if self.noise else margins

    def top_ranks(self, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return top_ranks(outputs, truth.argmax(axis=1), weights)

    def columns(self, names: pl.Series, outputs: np.ndarray) -> dict[str, Any]:
        return {"predicted": names.gather(outputs.argmax(axis=1)), **probability_columns(names, outputs)}

    @property
    def metric(self) -> str:
        return "AUC" if self.width == 2 else "accuracy"

    def guess(self, truth: np.ndarray, weights: np.ndarray) -> float:
        return 0.5 if self.width == 2 else float((weights @ truth).max() / weights.sum())

    def estimate(self, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray, inflation: float) -> Estimate:
        codes = truth.argmax(axis=1)
        if self.width == 2:
            score, trials = _auc_and_trials(outputs[:, 1] - outputs[:, 0], codes == 1, weights)
        else:
            score = float(np.average(outputs.argmax(axis=1) == codes, weights=weights))
            trials = weights.sum() ** 2 / (weights**2).sum()
        return wilson(score, trials / inflation)


def _auc_and_trials(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The AUC, and the number of coin tosses whose mean has the variance that DeLong et al. (1988) give it."""
    means, variance, sizes = [], 0.0, []
    for own in (positive, ~positive):
        order, share = np.argsort(scores[~own]), weights[own] / weights[own].sum()
        others, below = scores[~own][order], np.r_[0, np.cumsum(weights[~own][order])]
        placed = sum(below[others.searchsorted(scores[own], side)] for side in SIDES) / (2 * below[-1])
        means.append(float(share @ placed))
        sizes.append(1 / np.sum(share**2))
        variance += np.sum((share * (placed - means[-1])) ** 2) * sizes[-1] / max(sizes[-1] - 1, 1e-9)
    auc = min(means[0], 1.0)
    return auc, float(np.clip(auc * (1 - auc) / max(variance, 1e-12), min(sizes), 4 * sum(sizes)))
