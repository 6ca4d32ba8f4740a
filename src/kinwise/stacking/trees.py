"""Boosted trees for what the weights leave over.

One set of trees serves every class: a row is a node and one of its likeliest classes, described by that class's
evidence and the node's plain features. With two classes, the trees move the second class against the first.
"""

import json
from typing import Any, NamedTuple

import numpy as np

from kinwise.errors import InputError
from kinwise.kernels.dense import softmax
from kinwise.kernels.threads import in_threads
from kinwise.stacking.weights import log_loss

MOST_ROUNDS, PATIENCE = 400, 20
CLASSES_MOVED, MOST_CLASSES_NAMED = 3, 12
FOLDS, LEAN_FOLDS = 4, 2
RATE, LEAN_RATE = 0.08, 0.16
# In log-likelihood on held-out rows. On a large network the trees must also be worth their time, row for row.
LEAST_GAIN, LEAN_LEAST_GAIN_PER_ROW = 2.0, 0.005
GAIN_BEYOND_CHANCE = 20.0  # on random labels, trees often gain a few

# One thread each: XGBoost's sums depend on its thread count, and its thread pool does not survive a fork.
# Its random numbers belong to the calling thread, so they are seeded afresh for each tree.
SETTINGS = {
    **{"max_depth": 5, "min_child_weight": 8, "reg_lambda": 20, "max_bin": 64, "subsample": 0.7},
    **{"colsample_bynode": 0.3, "base_score": 0, "verbosity": 0, "nthread": 1, "seed_per_iteration": True},
}


class Inputs(NamedTuple):
    x: np.ndarray  # nodes x moved classes x columns: the signals, the features, the weighted sum and the class
    moved: np.ndarray  # which classes those are
    logits: np.ndarray

    def flat(self) -> np.ndarray:
        return self.x.reshape(-1, self.x.shape[2])

    def per_class(self, margins: np.ndarray) -> np.ndarray:
        """From a row per row of `flat` to nodes x classes, with zeros for the classes that are not moved."""
        spread = np.zeros(self.logits.shape + margins.shape[1:], np.float32)
        spread[np.arange(len(spread))[:, None], self.moved] = margins.reshape(self.moved.shape + margins.shape[1:])
        return spread


def inputs(scores: np.ndarray, logits: np.ndarray, features: np.ndarray) -> Inputs:
    rows, classes, _ = scores.shape
    if classes == 2:
        x = np.hstack([scores[:, 1] - scores[:, 0], features, np.diff(logits)], dtype=np.float32)
        return Inputs(_coarse(x)[:, None], np.ones((rows, 1), int), logits)
    moved = np.sort(np.argsort(-logits, axis=1, kind="stable")[:, :CLASSES_MOVED])
    at = np.arange(rows)[:, None], moved
    parts = [
        scores[at] - scores.mean(axis=1, keepdims=True),
        features[:, None],
        np.log(softmax(logits)[at] + 1e-9)[..., None],
        moved[..., None] == np.arange(classes * (classes <= MOST_CLASSES_NAMED)),
    ]
    x = np.concatenate([np.broadcast_to(p, (*moved.shape, p.shape[-1])) for p in parts], axis=2, dtype=np.float32)
    return Inputs(_coarse(x), moved, logits)


def _coarse(x: np.ndarray) -> np.ndarray:
    """Trees split exactly at common values, where another processor's rounding would choose the other branch."""
    x *= 4096
    return np.rint(x, out=x)


def _matrix(given: Inputs) -> Any:
    import xgboost

    return xgboost.DMatrix(given.flat(), nthread=1)


class _Booster:
    """Grows trees on some rows, and follows what they say of the others."""

    def __init__(self, given: Inputs, codes: np.ndarray, weights: np.ndarray, own: np.ndarray, settings: Any) -> None:
        import xgboost

        self.own, self.other = (Inputs(*(part[rows] for part in given)) for rows in (own, ~own))
        self.truth, self.weights = self.own.moved == codes[own, None], weights[own, None]
        self.matrix, self.other_matrix = _matrix(self.own), _matrix(self.other)
        self.booster = xgboost.Booster(settings, [self.matrix, self.other_matrix])

    def grow(self, rounds: int) -> "_Booster":
        for _ in range(rounds):
            p = softmax(self.own.logits + self.own.per_class(self.booster.predict(self.matrix, training=True)))
            p = np.take_along_axis(p, self.own.moved, axis=1)
            slope, curve = (p - self.truth) * self.weights, np.maximum(p * (1 - p), 1e-6) * self.weights
            self.booster.boost(self.matrix, self.booster.num_boosted_rounds(), grad=slope.ravel(), hess=curve.ravel())
        return self

    def apart(self) -> np.ndarray:
        return self.other.per_class(self.booster.predict(self.other_matrix))


def loss(logits: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> float:
    return log_loss(softmax(logits), codes, weights)


def grow(
    given: Inputs, codes: np.ndarray, weights: np.ndarray, fold: np.ndarray, seed: int, lean: bool
) -> tuple[bytes | None, np.ndarray]:
    """The trees, or None if they do not help, and what they add to each row's logits when grown without its fold."""
    settings = {**SETTINGS, "eta": LEAN_RATE if lean else RATE, "seed": seed % 2**31}
    fold = fold % (LEAN_FOLDS if lean else FOLDS)
    numbers = np.unique(fold).tolist()
    boosters = in_threads(lambda number: _Booster(given, codes, weights, fold != number, settings), numbers)

    best_added, best_rounds = np.zeros_like(given.logits), 0
    least = untouched = loss(given.logits, codes, weights)
    for rounds in range(5, MOST_ROUNDS + 1, 5):
        added = np.empty_like(given.logits)
        for number, part in zip(numbers, in_threads(lambda booster: booster.grow(5).apart(), boosters), strict=True):
            added[fold == number] = part
        if (current := loss(given.logits + added, codes, weights)) < least:
            best_added, best_rounds, least = added, rounds, current
        elif rounds >= best_rounds + PATIENCE:
            break
    if untouched - least < max(LEAST_GAIN, lean * LEAN_LEAST_GAIN_PER_ROW * len(codes)):
        return None, np.zeros_like(given.logits)
    final = _Booster(given, codes, weights, np.ones(len(codes), bool), settings)
    return bytes(final.grow(best_rounds * 5 // 4).booster.save_raw("json")), best_added  # more rows bear more trees


def is_sound(saved: bytes) -> bool:
    """XGBoost follows a file's node and column numbers unchecked, so a saved model's are checked here."""
    learner = json.loads(saved)["learner"]
    columns, model = int(learner["learner_model_param"]["num_feature"]), learner["gradient_booster"]["model"]
    for tree in model["trees"]:
        left, right, split = (np.array(tree[key]) for key in ("left_children", "right_children", "split_indices"))
        inner = np.flatnonzero(left != -1)
        children = np.r_[left[inner], right[inner]]
        is_tree = np.array_equal(np.sort(children), np.arange(1, len(left))) and (children > np.tile(inner, 2)).all()
        if not is_tree or split.min() < 0 or split.max() >= columns or any(tree["split_type"]):
            return False
    return not any(model["tree_info"]) and [tree["id"] for tree in model["trees"]] == list(range(len(model["trees"])))


class Trees:
    """Grown trees, ready to score."""

    def __init__(self, saved: bytes) -> None:
        import xgboost

        try:
            self._booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(saved))
        except xgboost.core.XGBoostError as error:
            raise InputError("The model's trees cannot be read.") from error

    def added(self, given: Inputs) -> np.ndarray:
        """What the trees add to each logit."""
        return given.per_class(self._booster.inplace_predict(given.flat()))

    def contributions(self, given: Inputs) -> np.ndarray:
        """`added`, split over the columns and a last, constant one by TreeSHAP."""
        return given.per_class(self._booster.predict(_matrix(given), pred_contribs=True))
