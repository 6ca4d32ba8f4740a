"""Gradient-boosted trees for what the weights leave over.

One set of trees serves every class: a row is a node and one of its likeliest classes, described by that class's
scores and the node's plain columns. With two classes, the trees move the second class against the first.
"""

from typing import Any, NamedTuple

import numpy as np

from kinwise.kernels.threads import in_threads
from kinwise.learning.forest import Forest
from kinwise.learning.targets import Target
from kinwise.stacking.cross_validation import HeldOut
from kinwise.stacking.weights import Weighed

# These and the settings were chosen on public networks, for gains in held-out log loss at little cost in time.
MOST_ROUNDS, PATIENCE = 400, 20
CLASSES_MOVED, MOST_CLASSES_NAMED = 3, 12
FOLDS, LEAN_FOLDS = 4, 2
RATE, LEAN_RATE = 0.08, 0.16
# In log-likelihood on held-out rows. On a large network the trees must also be worth their time, row for row.
LEAST_GAIN, LEAN_LEAST_GAIN_PER_ROW = 2.0, 0.005
GAIN_BEYOND_CHANCE = 20.0  # on random labels, trees often gain a few
LARGEST_CURVATURE = 0.25  # that of a probability, which the settings assume
HALVING_GAIN = 10.0  # a small gain is partly luck: trees that gained this much did best at half their size
OWN_INPUT = "stack/"  # begins the ids of the inputs that come from no feature

# One thread each: XGBoost's sums depend on its thread count, and its thread pool does not survive a fork.
# Its random numbers belong to the calling thread, so they are seeded afresh for each tree.
SETTINGS = {
    **{"max_depth": 5, "min_child_weight": 8, "reg_lambda": 20, "max_bin": 64, "subsample": 0.7},
    **{"colsample_bynode": 0.3, "base_score": 0, "verbosity": 0, "nthread": 1, "seed_per_iteration": True},
}
# On few rows, boosting single trees was worse than none on public networks, so each round is a random forest.
FEW_ROWS, MOST_FOREST_ROUNDS, FOREST_LEAST_GAIN = 1_500, 10, 0.5
FOREST = {
    **{"num_parallel_tree": 30, "max_depth": 8, "min_child_weight": 0.5, "reg_lambda": 2, "subsample": 0.6},
    **{"colsample_bynode": 0.1, "eta": 0.5},
}


class Inputs(NamedTuple):
    x: np.ndarray  # nodes x moved margins x columns: the scores, the plain columns, the weighted sum and the class
    moved: np.ndarray  # which margins those are
    margins: np.ndarray

    def flat(self) -> np.ndarray:
        return self.x.reshape(-1, self.x.shape[2])

    def spread(self, added: np.ndarray) -> np.ndarray:
        """From a row per row of `flat` to nodes x margins, with zeros for those that are not moved."""
        spread = np.zeros(self.margins.shape + added.shape[1:], np.float32)
        spread[np.arange(len(spread))[:, None], self.moved] = added.reshape(self.moved.shape + added.shape[1:])
        return spread


def own_inputs(target: Target) -> list[str]:
    named = 1 + target.exclusive < target.width <= MOST_CLASSES_NAMED
    return [f"{OWN_INPUT}margin", *(f"{OWN_INPUT}class {code}" for code in range(target.width * named))]


def inputs(target: Target, scores: np.ndarray, margins: np.ndarray, columns: np.ndarray) -> Inputs:
    rows, width, _ = scores.shape
    if target.exclusive and width == 2:
        x = np.hstack([scores[:, 1] - scores[:, 0], columns, np.diff(margins)], dtype=np.float32)
        return Inputs(_rounded(x)[:, None], np.ones((rows, 1), int), margins)
    moved = np.sort(np.argsort(-margins, axis=1, kind="stable")[:, :CLASSES_MOVED])
    at = np.arange(rows)[:, None], moved
    parts = [
        scores[at] - scores.mean(axis=1, keepdims=True) if target.exclusive else scores[at],
        columns[:, None],
        (np.log(target.mean(margins)[at] + 1e-9) if target.exclusive else margins[at])[..., None],
        moved[..., None] == np.arange(len(own_inputs(target)) - 1),
    ]
    x = np.concatenate([np.broadcast_to(p, (*moved.shape, p.shape[-1])) for p in parts], axis=2, dtype=np.float32)
    return Inputs(_rounded(x), moved, margins)


def _rounded(x: np.ndarray) -> np.ndarray:
    """Trees split exactly at common values, where another processor's rounding would choose the other branch."""
    x *= 4096
    return np.rint(x, out=x)


class _Booster:
    """Grows trees on some rows, and follows what they say of the others."""

    def __init__(self, target: Target, given: Inputs, held: HeldOut, own: np.ndarray, settings: Any) -> None:
        import xgboost

        self.target = target
        self.own, self.other = (Inputs(*(part[rows] for part in given)) for rows in (own, ~own))
        self.y = np.take_along_axis(target.encode(held.truth[own]), self.own.moved, axis=1)
        self.weights = held.weights[own, None] * (LARGEST_CURVATURE if target.has_dispersion else 1)
        self.matrix, self.other_matrix = (xgboost.DMatrix(x.flat(), nthread=1) for x in (self.own, self.other))
        self.booster = xgboost.Booster(settings, [self.matrix, self.other_matrix])

    def grow(self, rounds: int) -> "_Booster":
        for _ in range(rounds):
            mean = self.target.mean(
                self.own.margins + self.own.spread(self.booster.predict(self.matrix, training=True))
            )
            mean = np.take_along_axis(mean, self.own.moved, axis=1)
            slope, curve = (mean - self.y) * self.weights, np.maximum(self.target.variance(mean), 1e-6) * self.weights
            self.booster.boost(self.matrix, self.booster.num_boosted_rounds(), grad=slope.ravel(), hess=curve.ravel())
        return self

    def apart(self) -> np.ndarray:
        return self.other.spread(self.booster.predict(self.other_matrix))


def grow(held: HeldOut, target: Target, weighed: Weighed, seed: int, lean: bool) -> tuple[Forest | None, np.ndarray]:
    """The trees, or None if they do not help, and each row's margins under trees that were grown without its fold."""
    # Hiding a whole region shifts every score against its classes, and trees would learn to read that.
    given, y = (
        inputs(target, held.scores * (held.plan.regions is None), weighed.margins, held.columns),
        target.encode(held.truth),
    )
    settings: dict[str, Any] = {**SETTINGS, "eta": LEAN_RATE if lean else RATE, "seed": seed % 2**31}
    stride, most, patience, least_gain = 5, MOST_ROUNDS, PATIENCE, LEAST_GAIN
    if len(y) < FEW_ROWS:
        settings, (stride, most, patience, least_gain) = (
            settings | FOREST,
            (1, MOST_FOREST_ROUNDS, 1, FOREST_LEAST_GAIN),
        )
    fold = weighed.fold % (LEAN_FOLDS if lean else FOLDS)
    numbers = np.unique(fold).tolist()
    boosters = in_threads(lambda number: _Booster(target, given, held, fold != number, settings), numbers)

    best, best_rounds = given.margins, 0
    least = untouched = target.loss(best, y, held.weights)
    for rounds in range(stride, most + 1, stride):
        margins = given.margins.copy()
        for number, part in zip(
            numbers, in_threads(lambda booster: booster.grow(stride).apart(), boosters), strict=True
        ):
            margins[fold == number] += part
        if (current := target.loss(margins, y, held.weights)) < least:
            best, best_rounds, least = margins, rounds, current
        elif rounds >= best_rounds + patience:
            break
    gain = (untouched - least) / target.dispersion(best, y, held.weights)
    if gain < max(least_gain, lean * LEAN_LEAST_GAIN_PER_ROW * len(y)):
        return None, given.margins
    kept = np.float32(gain / (gain + HALVING_GAIN))
    settings, best = settings | {"eta": kept * settings["eta"]}, given.margins + kept * (best - given.margins)
    final = _Booster(target, given, held, np.ones(len(y), bool), settings).grow(best_rounds * 5 // 4)  # for more rows
    ids = [feature.id for feature in held.features] + [c.id for f in held.tree_features for c in f.columns]
    return Forest.of(final.booster, ids + own_inputs(target)), best
