"""The contract between a type of label and the learners."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl

from kinwise.graph.labels import Labels, LabelType

Z = 1.96  # for 95% intervals


class Estimate(NamedTuple):
    score: float
    low: float
    high: float


class Target:
    """A generalised linear model's response: learners fit margins, and the target turns those into outputs.

    `truth` is always `Labels.rows`, and `y` is `encode(truth)`. `y` and margins have `width` columns.
    `support` is how many known labels each row is tied to, where a learner can tell.
    """

    type: ClassVar[LabelType]
    exclusive: ClassVar[bool] = False  # whether a row's margins compete, as in a softmax
    has_dispersion: ClassVar[bool] = False
    reads_support: ClassVar[bool] = False

    @classmethod
    def fit(cls, labels: Labels) -> Self:
        raise NotImplementedError

    @property
    def base(self) -> np.ndarray:
        """The margins of a row without evidence."""
        raise NotImplementedError

    @property
    def width(self) -> int:
        return len(self.base)

    def encode(self, truth: np.ndarray) -> np.ndarray:
        return truth.astype(np.float32, copy=False)

    def mean(self, margins: np.ndarray) -> np.ndarray:
        """The expected `y`. The loss has the gradient `mean - y`."""
        raise NotImplementedError

    def variance(self, mean: np.ndarray) -> np.ndarray:
        """The diagonal of the loss's Hessian."""
        return mean * (1 - mean)

    def loss(self, margins: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        """The negative log-likelihood, summed over the rows."""
        raise NotImplementedError

    def dispersion(self, margins: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        """What `loss` must be divided by, where the type has a noise level of its own."""
        return 1.0

    def class_counts(self, y: np.ndarray) -> np.ndarray:
        """The sizes of classes that would be about as informative as these rows."""
        return y.sum(axis=0, dtype=float)

    def soft_labels(self, labels: Labels) -> Labels:
        """The labels as shares of classes, which is the one form that the network's features read."""
        return labels

    def contrast(self, scores: np.ndarray) -> np.ndarray:
        """From a score for each class of `soft_labels` to one for each margin. It is linear."""
        return scores

    def calibrated(
        self, margins: np.ndarray, truth: np.ndarray, weights: np.ndarray, support: np.ndarray | None = None
    ) -> Self:
        """A copy whose outputs hold on these held-out rows."""
        raise NotImplementedError

    def outputs(self, margins: np.ndarray, support: np.ndarray | None = None) -> np.ndarray:
        """Probabilities or, for a number, its expected value and the two ends of its interval."""
        return self.mean(margins)

    def additive(self, margins: np.ndarray, support: np.ndarray | None = None) -> np.ndarray:
        """What an explanation adds up to: calibrated logits, or the expected number."""
        return margins

    def top_ranks(self, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
        """How each class's ranking fared on held-out rows, from which a queue's expected hits come."""
        return None

    def columns(self, names: pl.Series, outputs: np.ndarray) -> dict[str, Any]:
        """The columns that users get, from `predicted` on."""
        raise NotImplementedError

    @property
    def metric(self) -> str:
        """The name of the stated score."""
        raise NotImplementedError

    def guess(self, truth: np.ndarray, weights: np.ndarray) -> float:
        """The stated score of a model that ignores all evidence."""
        raise NotImplementedError

    def estimate(self, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray, inflation: float) -> Estimate:
        """The stated score, and a 95% interval whose variance is `inflation` times that of independent rows."""
        raise NotImplementedError

    def other_scores(self, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> dict[str, float]:
        return {}


def probability_columns(names: pl.Series, probabilities: np.ndarray) -> dict[str, np.ndarray]:
    listed = names.to_list()
    return {f"p_{listed[i]}": probabilities[:, i] for i in sorted(range(len(listed)), key=listed.__getitem__)}


def ratio_of_means(above: np.ndarray, below: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The ratio, and its standard error by the delta method."""
    total = max(float(weights @ below), 1e-300)
    ratio = float(weights @ above) / total
    return ratio, float(np.sqrt(np.sum((weights * (above - ratio * below)) ** 2))) / total


def wilson(share: float, trials: float) -> Estimate:
    """Wilson's (1927) score interval."""
    pull = Z**2 / trials
    centre, half = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return Estimate(share, float((centre - half) / (1 + pull)), float((centre + half) / (1 + pull)))
