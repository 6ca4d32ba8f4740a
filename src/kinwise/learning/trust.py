"""How far to trust a fitted model, from labels that its weights were not fitted on."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from kinwise.learning.metrics import placements

Z = 1.96
# Labels near each other are each other's evidence, which can double the variance of their errors. This is halfway.
DEPENDENCE = 1.5
DEPENDENCE_OF_NOISE = 3  # measured on random labels, where the weights are noise too
FEWEST_LABELS = 10
RELIABILITY_BINS = 8


@dataclass(frozen=True)
class Trust:
    """The score to expect on the unlabelled nodes, with a 95% interval. NaN when there are too few labels to say."""

    metric: str
    expected: float
    low: float
    high: float
    guess: float
    labels: int
    evidence: dict[str, float]  # each kind's share of the weight, largest first
    confidence: list[float]
    hit_rate: list[float]

    @property
    def better_than_guessing(self) -> bool:
        return self.low > self.guess

    def figures(self) -> dict[str, Any]:
        own = {name: value for name, value in asdict(self).items() if name in ("metric", "evidence")}
        scores = {"expected_score": self.expected, "expected_low": self.low, "expected_high": self.high}
        return {**own, **scores, "guess_score": self.guess, "better_than_guessing": self.better_than_guessing}

    def __str__(self) -> str:
        if np.isnan(self.expected):
            return f"{self.labels:,} labels are too few to say what score to expect."
        lines = [
            f"Expect {self.metric} {self.expected:.3f} (95% interval {self.low:.3f} to {self.high:.3f}) on nodes like "
            f"the labelled ones; guessing gives {self.guess:.3f}."
        ]
        if not self.better_than_guessing:
            lines.append(
                f"By {self.metric}, the network does no better than guessing, as far as these labels can tell."
            )
        elif leading := [f"{kind} {share:.0%}" for kind, share in self.evidence.items() if share >= 0.05]:
            lines.append(f"Weight of the evidence: {', '.join(leading)}.")
        return "\n  ".join(lines)


def assess(
    probabilities: np.ndarray,
    wary: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    unlabelled: int,
    evidence: dict[str, float],
) -> Trust:
    """The interval allows for chance both in the labels that were checked and in the nodes to be predicted.

    Weights that were fitted to noise flatter themselves. `wary` is the same rows without that, and must beat guessing.
    """
    counts = np.bincount(codes, weights, probabilities.shape[1])
    right = probabilities.argmax(axis=1) == codes
    binary = len(counts) == 2
    metric, guess = ("AUC", 0.5) if binary else ("accuracy", float(counts.max() / counts.sum()))
    evidence = dict(sorted(evidence.items(), key=lambda pair: -pair[1]))
    if len(codes) < FEWEST_LABELS or (binary and np.bincount(codes, minlength=2).min() < 3):
        return Trust(metric, np.nan, np.nan, np.nan, guess, len(codes), evidence, [], [])

    def estimate(said: np.ndarray, dependence: float, rows: Any = slice(None)) -> tuple[float, float, float]:
        score, trials = _score_and_trials(said[rows], codes[rows], weights[rows])
        return score, *_wilson(score, trials / (dependence + len(codes) / (unlabelled or np.inf)))

    expected, low, high = estimate(probabilities, DEPENDENCE)
    unflattered, least, _ = estimate(wary, DEPENDENCE_OF_NOISE)
    if least <= guess:
        expected, low = min(expected, max(unflattered, guess, low)), min(low, guess)
    # A class's only label cannot be predicted from the others, though the nodes of its class may be.
    checkable = np.bincount(codes)[codes] > 1
    if checkable.any() and not checkable.all():
        high = max(high, estimate(probabilities, DEPENDENCE, checkable)[2])
    confidence = probabilities.max(axis=1)
    bins = np.array_split(np.argsort(confidence, kind="stable"), int(np.clip(len(codes) // 25, 1, RELIABILITY_BINS)))
    said, hit = ([float(np.average(x[rows], weights=weights[rows])) for rows in bins] for x in (confidence, right))
    return Trust(metric, expected, low, high, guess, len(codes), evidence, said, hit)


def _score_and_trials(said: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    if said.shape[1] == 2:
        return _auc_and_trials(said[:, 1] - said[:, 0], codes == 1)
    return float(np.average(said.argmax(axis=1) == codes, weights=weights)), weights.sum() ** 2 / (weights**2).sum()


def _auc_and_trials(scores: np.ndarray, positive: np.ndarray) -> tuple[float, float]:
    """The AUC, and the number of coin tosses whose mean would vary as much as DeLong says that it does."""
    above, below = placements(scores[positive], scores[~positive]), placements(scores[~positive], scores[positive])
    auc, variance = float(above.mean()), above.var(ddof=1) / len(above) + below.var(ddof=1) / len(below)
    fewest = min(len(above), len(below))
    return auc, float(np.clip(auc * (1 - auc) / max(variance, 1e-12), fewest, 4 * len(scores)))


def _wilson(share: float, trials: float) -> tuple[float, float]:
    pull = Z**2 / trials
    centre, half = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return float((centre - half) / (1 + pull)), float((centre + half) / (1 + pull))
