"""The stated score: how far to trust a fitted model, from labels that it was not fitted on."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from kinwise.learning.targets import Estimate, Target
from kinwise.learning.targets.base import Z, wilson
from kinwise.storage.records import record

# Labels near each other are each other's evidence, which can double the variance of their errors. This is halfway.
DEPENDENCE = 1.5
DEPENDENCE_OF_NOISE = 3  # measured on random labels, where the weights are noise too
FEWEST_LABELS, FEWEST_OF_A_CLASS = 10, 3
RELIABILITY_BINS = 8
LIKE_THE_LABELLED = "nodes like the labelled ones"
# Student's 97.5% points over the normal one, for 1, 2, ... degrees of freedom. The first two are held at the third.
STUDENT = np.array([3.18, 3.18, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26]) / Z
# A few unmatched nodes are still much like the matched ones. Chosen on public networks, labelled by crawl and region.
UNMATCHED_POWER = 1.5
LONE_BLOCK = 8.0  # the design effect where one block gives no way to measure it
# The spread between a few periods is shrunk towards a usual one, which counts as so many more periods. That is chance,
# and drift as large as that of a share of so many coin tosses, as measured on dated ratings and generated orders.
PRIOR_PERIODS, DRIFT_TRIALS = 4, 80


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
    scope: str = LIKE_THE_LABELLED  # what the score holds for
    withheld: str = ""  # why no score is stated, as a sentence

    def withholding(self, why: str) -> "Trust":
        return replace(self, expected=np.nan, low=np.nan, high=np.nan, other_scores={}, withheld=why)

    @property
    def better_than_guessing(self) -> bool:
        return self.low > self.guess

    def figures(self) -> dict[str, Any]:
        own: dict[str, Any] = {"metric": self.metric, "evidence": dict(self.evidence)}
        own |= {f"expected_{name.lower().replace(' ', '_')}": score for name, score in self.other_scores.items()}
        scores: dict[str, Any] = {"expected_score": self.expected, "expected_low": self.low, "expected_high": self.high}
        scores = {name: None if np.isnan(score) else score for name, score in scores.items()}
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
                "The labels are too few to be sure that this is better than guessing."
                if self.expected > self.guess + (1 - self.guess) / 4
                else f"By {self.metric}, the network does no better than guessing, as far as these labels can tell."
            )
        elif leading := [f"{kind} {share:.0%}" for kind, share in self.evidence.items() if share >= 0.05]:
            lines.append(f"Weight of the evidence: {', '.join(leading)}.")
        return "\n  ".join(lines)


class Design(NamedTuple):
    """How the held-out rows stand to the nodes to be predicted. By default they are a fair sample."""

    blocks: np.ndarray | None = None  # each row's period or region, whose rows are right or wrong together
    next_block: bool = False  # whether the nodes to predict are one more such block, as the next period is
    unmatched: float = 0.0  # the share of those nodes that no row resembles
    drift_trials: float = DRIFT_TRIALS


FAIR_SAMPLE = Design()


def assess(
    target: Target,
    outputs: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    unlabelled: int,
    evidence: dict[str, float],
    pessimistic: np.ndarray | None = None,
    design: Design = FAIR_SAMPLE,
) -> Trust:
    """The interval allows for chance both in the held-out labels and in the `unlabelled` nodes to be predicted.

    In a network each label is also evidence for its neighbours, so weights that were fitted to noise score too well
    even on held-out rows. `pessimistic` is the same outputs with that bias removed, and must beat guessing.
    """
    metric, guess = target.metric, target.guess(truth, weights) if len(truth) else np.nan
    evidence = dict(sorted(evidence.items(), key=lambda pair: -pair[1]))
    sizes = target.class_counts(truth)
    if len(truth) < FEWEST_LABELS or (len(sizes) == 2 and sizes.min() < FEWEST_OF_A_CLASS):
        return Trust(metric, np.nan, np.nan, np.nan, guess, len(truth), evidence, [], [])

    def estimate(said: np.ndarray, dependence: float, rows: Any = slice(None)) -> Estimate:
        inflation = dependence + len(truth) / (unlabelled or np.inf)
        return target.estimate(said[rows], truth[rows], weights[rows], inflation)

    dependence = DEPENDENCE if design.blocks is None else _design_effect(target, outputs, truth, weights, design.blocks)
    expected, low, high = estimate(outputs, dependence)
    if design.next_block and design.blocks is not None:
        expected, low, high = _next_block(target, outputs, truth, weights, design.blocks, design.drift_trials) or (
            expected,
            low,
            high,
        )
    elif design.blocks is not None and target.exclusive:
        expected, low, high = _in_other_regions(target, outputs, truth, weights, Estimate(expected, low, high))
    unbiased, least, _ = estimate(outputs if pessimistic is None else pessimistic, DEPENDENCE_OF_NOISE)
    if least <= guess:
        expected, low = min(expected, max(unbiased, guess, low)), min(low, guess)
    # Unmatched nodes may score anything from chance upwards.
    chance = min(guess, low, 1 / len(sizes) if target.exclusive else guess)
    unknown = design.unmatched**UNMATCHED_POWER
    low, high = low - unknown * (low - chance), high + unknown * (1 - high)
    others = target.other_scores(outputs, truth, weights)
    trust = Trust(metric, expected, low, high, guess, len(truth), evidence, [], [], others)
    if not target.exclusive:
        return trust
    # A class's only label cannot be predicted from the others, though the nodes of its class may be.
    codes = truth.argmax(axis=1)
    if (alone := sizes[codes] == 1).mean() > 1 / 2:
        return trust.withholding(
            f"No score is stated: {alone.sum():,} of the {len(codes):,} labels are the only one of their class, so "
            "they cannot be checked. Label two or more nodes of each class to get one."
        )
    if alone.any():  # they are misses at the interval's low end, left out at its high end, and halfway between
        of_others, _, highest = estimate(outputs, dependence, ~alone)
        trust = replace(trust, expected=max(expected, (expected + of_others) / 2), high=max(high, highest))
    confidence, right = outputs.max(axis=1), outputs.argmax(axis=1) == codes
    bins = np.array_split(np.argsort(confidence, kind="stable"), int(np.clip(len(codes) // 25, 1, RELIABILITY_BINS)))
    said, hit = ([float(np.average(x[rows], weights=weights[rows])) for rows in bins] for x in (confidence, right))
    return replace(trust, confidence=said, hit_rate=hit)


def _scores(
    target: Target, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray, parts: Iterable[np.ndarray]
) -> np.ndarray:
    """A row for each part that can be scored: its score, and the variance that independent rows would give that."""
    scorable = (rows for rows in parts if np.count_nonzero(target.class_counts(truth[rows]) >= FEWEST_OF_A_CLASS) > 1)
    found = (target.estimate(outputs[rows], truth[rows], weights[rows], 1.0) for rows in scorable)
    return np.array([(score, ((high - low) / (2 * Z)) ** 2 + 1e-12) for score, low, high in found]).reshape(-1, 2)


def _design_effect(
    target: Target, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray, blocks: np.ndarray
) -> float:
    """How many times that of independent rows the score's variance is, by a jackknife that leaves out whole blocks."""
    scores, by_chance = _scores(target, outputs, truth, weights, (blocks != block for block in np.unique(blocks))).T
    if (count := len(scores)) < 2:
        return LONE_BLOCK
    variance = count * np.var(scores) * STUDENT[min(count - 2, len(STUDENT) - 1)] ** 2
    return max(float(variance / np.median(by_chance)), DEPENDENCE)


def _in_other_regions(
    target: Target, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray, held: Estimate
) -> Estimate:
    """Other regions have another mix of classes, and a class that is common in a few is so partly by luck.

    So the score is taken halfway to that of equally common classes, and the interval's low end all the way.
    """
    evened = weights / np.sqrt(truth @ (weights @ truth))
    score = target.estimate(outputs, truth, evened, 1.0)[0]
    # Holding out a region makes its classes rarer among the rest, which can push the score below guessing.
    shift, deficit = score - held[0], max(target.guess(truth, evened) - score, 0)
    return Estimate(score, max(held[1] + 2 * min(shift, 0), 0), min(held[2] + max(shift, deficit), 1))


def _next_block(
    target: Target, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray, blocks: np.ndarray, drift_trials: float
) -> Estimate | None:
    """A prediction interval for the score of one more period. Each is scored by itself, as that one will be."""
    scores, by_chance = _scores(target, outputs, truth, weights, (blocks == block for block in np.unique(blocks))).T
    if (count := len(scores)) < 2:
        return None
    mean = float(scores.mean())
    usual = DEPENDENCE * np.median(by_chance) + abs(mean) * (1 - mean) / drift_trials
    variance = (count * scores.var() + PRIOR_PERIODS * usual) / (count - 1 + PRIOR_PERIODS) * (1 + 1 / count)
    if 0 < mean < 1:
        return wilson(mean, mean * (1 - mean) / variance)
    return Estimate(mean, mean - Z * float(variance) ** 0.5, min(mean + Z * float(variance) ** 0.5, 1.0))
