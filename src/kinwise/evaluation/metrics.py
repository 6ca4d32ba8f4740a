"""How good one model's probabilities are. Ties count as a fair draw would, so no order or name can break them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinwise.learning.metrics import auc, log_loss

BINS = 10


class Metric(NamedTuple):
    title: str
    higher_is_better: bool = True
    most: float = 1.0


METRICS = {
    "auc": Metric("AUC"),
    "accuracy": Metric("accuracy"),
    "macro_f1": Metric("macro F1"),
    "average_precision": Metric("average precision"),
    "log_loss": Metric("log loss", False, np.inf),
    "calibration_error": Metric("calibration error", False),
    "precision_at_top": Metric("precision at the top"),
    "seconds": Metric("seconds", False, np.inf),
}
RANKING_METRICS = ("auc", "average_precision", "precision_at_top")


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Probabilities beside the truth. Ranking and calibration are about the class `focus`, or else about them all."""

    probabilities: np.ndarray
    truth: np.ndarray
    focus: int | None
    votes: np.ndarray  # each row's one vote, shared among its likeliest classes
    picked: np.ndarray  # each row's chance of being in the top

    @classmethod
    def of(cls, probabilities: np.ndarray, truth: np.ndarray, focus: int | None, top: int | None = None) -> "Outcomes":
        likeliest = probabilities == probabilities.max(axis=1, keepdims=True)
        picked = np.zeros(len(truth)) if top is None else _chance_of_top(probabilities[:, focus], top)
        return cls(probabilities, truth, focus, likeliest / likeliest.sum(axis=1, keepdims=True), picked)

    def take(self, rows: np.ndarray) -> "Outcomes":
        probabilities, votes = self.probabilities.take(rows, axis=0), self.votes.take(rows, axis=0)
        return Outcomes(probabilities, self.truth[rows], self.focus, votes, self.picked[rows])

    def measure(self, names: list[str]) -> list[float]:
        """NaN for a metric that these rows leave undefined."""
        return [float(getattr(self, name)()) if len(self.truth) else np.nan for name in names]

    def auc(self) -> float:
        return float(np.mean([auc(scores, positive) for scores, positive in self._rankings()]))

    def average_precision(self) -> float:
        return float(np.mean([_average_precision(scores, positive) for scores, positive in self._rankings()]))

    def accuracy(self) -> float:
        return float(self._credit().mean())

    def macro_f1(self) -> float:
        """Over the classes that occur, in truth or among the predictions."""
        classes = self.votes.shape[1]
        sizes = self.votes.sum(axis=0) + np.bincount(self.truth, minlength=classes)
        return float((2 * np.bincount(self.truth, self._credit(), classes)[sizes > 0] / sizes[sizes > 0]).mean())

    def log_loss(self) -> float:
        return log_loss(self.probabilities, self.truth)

    def calibration_error(self) -> float:
        _, predicted, observed = self.reliability()
        return float(np.abs(predicted - observed).sum() / len(self.truth))

    def precision_at_top(self) -> float:
        reviewed = self.picked.sum()
        return float(self.picked[self.truth == self.focus].sum() / reviewed) if reviewed else np.nan

    def reliability(self) -> np.ndarray:
        """For each tenth of probability: the count, the sum of the probabilities, and the number that came true."""
        if self.focus is None:
            claimed, outcome = self.probabilities.max(axis=1), self._credit()
        else:
            claimed, outcome = self.probabilities[:, self.focus], self.truth == self.focus
        tenth = np.minimum((claimed * BINS).astype(int), BINS - 1)
        return np.array([np.bincount(tenth, values, BINS) for values in (None, claimed, outcome)], float)

    def _credit(self) -> np.ndarray:
        return self.votes[np.arange(len(self.truth)), self.truth]

    def _rankings(self) -> list[tuple[np.ndarray, np.ndarray]]:
        codes = np.flatnonzero(np.bincount(self.truth)) if self.focus is None else [self.focus]
        return [(self.probabilities[:, code], self.truth == code) for code in codes]


def _average_precision(scores: np.ndarray, positive: np.ndarray) -> float:
    if positive.all() or not positive.any():
        return np.nan
    hits, everyone = np.sort(scores[positive]), np.sort(scores)
    return float(((len(hits) - hits.searchsorted(hits)) / (len(everyone) - everyone.searchsorted(hits))).mean())


def _chance_of_top(scores: np.ndarray, top: int) -> np.ndarray:
    if top >= len(scores):
        return np.ones(len(scores))
    last = np.partition(scores, -top)[-top]
    above, tied = scores > last, scores == last
    return above + tied * ((top - above.sum()) / tied.sum())
