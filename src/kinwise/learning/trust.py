"""The stated score: how far to trust a fitted model, from labels that it was not fitted on."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kinwise.learning.targets import Estimate, Target
from kinwise.storage.records import record

# Labels near each other are each other's evidence, which can double the variance of their errors. This is halfway.
DEPENDENCE = 1.5
DEPENDENCE_OF_NOISE = 3  # measured on random labels, where the weights are noise too
FEWEST_LABELS = 10
RELIABILITY_BINS = 8


@record("Trust")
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
    other_scores: dict[str, float] = field(default_factory=dict)
    scope: str = "nodes like the labelled ones"  # what the score holds for
    withheld: str = ""  # why no score is stated, as a sentence

    def withholding(self, why: str) -> "Trust":
        return replace(self, expected=np.nan, low=np.nan, high=np.nan, other_scores={}, withheld=why)

    @property
    def better_than_guessing(self) -> bool:
        return self.low > self.guess

    def figures(self) -> dict[str, Any]:
        own = {"metric": self.metric, "evidence": dict(self.evidence)}
        own |= {f"expected_{name.lower().replace(' ', '_')}": score for name, score in self.other_scores.items()}
        scores = {"expected_score": self.expected, "expected_low": self.low, "expected_high": self.high}
        return {**own, **scores, "guess_score": self.guess, "better_than_guessing": self.better_than_guessing}

    def __str__(self) -> str:
        if np.isnan(self.expected):
            return self.withheld or f"{self.labels:,} labels are too few to say what score to expect."
        lines = [
            f"Expect {self.metric} {self.expected:.3f} (95% interval {self.low:.3f} to {self.high:.3f}) on "
            f"{self.scope}; guessing gives {self.guess:.3f}."
        ]
        lines += [f"Expect a {name} of {score:,.4g}." for name, score in self.other_scores.items() if score >= 0]
        if not self.better_than_guessing:
            lines.append(
                f"By {self.metric}, the network does no better than guessing, as far as these labels can tell."
            )
        elif leading := [f"{kind} {share:.0%}" for kind, share in self.evidence.items() if share >= 0.05]:
            lines.append(f"Weight of the evidence: {', '.join(leading)}.")
        return "\n  ".join(lines)


def assess(
    target: Target,
    outputs: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    unlabelled: int,
    evidence: dict[str, float],
    pessimistic: np.ndarray | None = None,
) -> Trust:
    """The interval allows for chance both in the held-out labels and in the `unlabelled` nodes to be predicted.

    In a network each label is also evidence for its neighbours, so weights that were fitted to noise score too well
    even on held-out rows. `pessimistic` is the same outputs with that bias removed, and must beat guessing.
    """
    metric, guess = target.metric, target.guess(truth, weights) if len(truth) else np.nan
    evidence = dict(sorted(evidence.items(), key=lambda pair: -pair[1]))
    sizes = target.class_counts(truth)
    if len(truth) < FEWEST_LABELS or (len(sizes) == 2 and sizes.min() < 3):
        return Trust(metric, np.nan, np.nan, np.nan, guess, len(truth), evidence, [], [])

    def estimate(said: np.ndarray, dependence: float, rows: Any = slice(None)) -> Estimate:
        inflation = dependence + len(truth) / (unlabelled or np.inf)
        return target.estimate(said[rows], truth[rows], weights[rows], inflation)

    expected, low, high = estimate(outputs, DEPENDENCE)
    unbiased, least, _ = estimate(outputs if pessimistic is None else pessimistic, DEPENDENCE_OF_NOISE)
    if least <= guess:
        expected, low = min(expected, max(unbiased, guess, low)), min(low, guess)
    others = target.other_scores(outputs, truth, weights)
    trust = Trust(metric, expected, low, high, guess, len(truth), evidence, [], [], others)
    if not target.exclusive:
        return trust
    # A class's only label cannot be predicted from the others, though the nodes of its class may be.
    codes = truth.argmax(axis=1)
    if (checkable := sizes[codes] > 1).any() and not checkable.all():
        high = max(high, estimate(outputs, DEPENDENCE, checkable).high)
    confidence, right = outputs.max(axis=1), outputs.argmax(axis=1) == codes
    bins = np.array_split(np.argsort(confidence, kind="stable"), int(np.clip(len(codes) // 25, 1, RELIABILITY_BINS)))
    said, hit = ([float(np.average(x[rows], weights=weights[rows])) for rows in bins] for x in (confidence, right))
    return replace(trust, high=high, confidence=said, hit_rate=hit)
