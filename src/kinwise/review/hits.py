"""How many of the nodes in a queue will turn out positive."""

from typing import NamedTuple

import numpy as np

from kinwise.errors import InputError
from kinwise.explanation.target import Target
from kinwise.features.shrink import best_strength
from kinwise.groups import find_groups
from kinwise.groups.partition import counts_by_group
from kinwise.learning.classes import find_class
from kinwise.learning.top_ranks import top_ranks
from kinwise.models.registry import make_model

COVERAGE = 0.9
FOLDS, ENOUGH_LABELS = 5, 20_000
FEWEST_CHECKS = 10
# How many checked labels a model's own claim is worth: one that was calibrated on held-out labels, or any other.
CALIBRATED_WORTH, OTHER_WORTH = 30.0, 1.0


class Hits(NamedTuple):
    expected: float
    low: int
    high: int


def expected_hits(target: Target, nodes: np.ndarray) -> Hits | None:
    """A beta-binomial with three sources of doubt: each node's luck, luck shared within groups, and the hit rate.

    The hit rate is the model's claim, corrected by how held-out labels with the same scores turned out.
    """
    if target.only_positives or not len(nodes):
        return None
    ranks, worth = getattr(target.prediction.model, "top_ranks_", None), CALIBRATED_WORTH
    ranks, worth = (_by_refitting(target), OTHER_WORTH) if ranks is None else (ranks[target.column], worth)
    if ranks is None:
        return None
    chances = target.chances[nodes].astype(float)
    checks, claimed, hits = _checks_like(ranks, target.scores[nodes])
    if worth == CALIBRATED_WORTH:  # the checks may lie a little higher or lower than the queue
        hits = np.clip(hits + checks * chances.mean() - claimed, 0, checks)
    certainty = checks + worth + 1
    rate = (hits + worth * chances.mean() + 0.5) / certainty
    # A mix of sure and hopeless nodes varies less than as many middling ones.
    evenness = 1 - chances.var() / (chances.mean() * (1 - chances.mean()) + 1e-9)
    spread = max(evenness, 0.25) * (_crowding(target, nodes) + len(nodes) / (certainty + 1))
    return Hits(float(rate * len(nodes)), *_interval(len(nodes), rate, spread))


def _checks_like(ranks: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The labels, expected hits and hits of the bins within these scores' range, or else nearest to it."""
    distance = np.maximum(np.maximum(scores.min() - ranks[:, 0], ranks[:, 0] - scores.max()), 0)
    order = np.argsort(distance, kind="stable")
    enough = min(int(np.cumsum(ranks[order, 1]).searchsorted(FEWEST_CHECKS)), len(order) - 1)
    return ranks[distance <= distance[order[enough]] + 1e-4, 1:].sum(axis=0)


def _crowding(target: Target, nodes: np.ndarray) -> float:
    """The design effect. Two nodes of a group err together as far as its labels leave its share of positives open."""
    group = find_groups(target.network).chosen
    counts = counts_by_group(group, target.outcomes, 2).astype(np.float32)
    usual = (counts.sum(axis=0) + 0.5) / (counts.sum() + 1)
    correlation = 1 / (best_strength(counts, np.broadcast_to(usual, counts.shape)) + counts.sum(axis=1) + 1)
    queued = np.bincount(group[nodes], minlength=len(counts))
    return 1 + float(correlation @ (queued * (queued - 1.0))) / len(nodes)


def _interval(trials: int, rate: float, spread: float) -> tuple[int, int]:
    """The central interval of the beta-binomial whose variance is `spread` times the binomial's."""
    correlation = np.clip((spread - 1) / max(trials - 1, 1), 1e-6, 0.5)
    a, b = np.array([rate, 1 - rate]) * (1 / correlation - 1)
    k = np.arange(trials)
    log_mass = np.r_[0, np.cumsum(np.log((trials - k) * (k + a) / ((k + 1) * (trials - k - 1 + b))))]
    below = np.cumsum(np.exp(log_mass - log_mass.max()))
    low, high = below.searchsorted(below[-1] * np.array([1 - COVERAGE, 1 + COVERAGE]) / 2)
    return int(low), int(high)


def _by_refitting(target: Target) -> np.ndarray | None:
    """For a model that never checked itself. None if the labels are too few to hold any out."""
    network, model = target.network, target.prediction.model
    folds = network.labels.folds(network.nodes.keys, FOLDS, 0)
    folds = folds[: -(-ENOUGH_LABELS * FOLDS // max(len(network.labels.known), 1))]
    if model is None or not folds:
        return None
    parts = []
    for fold in folds:
        rest = network.hiding(fold)
        try:
            fresh = make_model(model)
            fresh.fit(rest)
            checked = fresh.predict(rest)
            column = find_class(target.name, checked.classes)
        except InputError:  # the fold took a class's only label
            return None
        rows = checked.probabilities[fold]
        parts.append(np.column_stack([np.delete(rows, column, axis=1).sum(axis=1), rows[:, column]]))
    outcomes = target.outcomes[np.concatenate(folds)]
    return top_ranks(np.vstack(parts), outcomes, np.ones(len(outcomes)))[1]
