"""Boosted trees for what the weights leave over.

One set of trees serves every class: a row is a (node, class) pair, described by that class's evidence and the node's
plain features. With two classes, a row is a node and the trees move the second class against the first.
"""

import json
from typing import Any

import numpy as np

from kinwise.errors import InputError
from kinwise.kernels.dense import softmax
from kinwise.kernels.threads import in_threads, over_rows

MOST_ROUNDS, PATIENCE = 400, 20
MOST_CLASSES_NAMED = 12
LEAST_GAIN = 2.0  # in log-likelihood on held-out rows

# One thread each: XGBoost's sums depend on its thread count, and its thread pool does not survive a fork.
# Its random numbers belong to the calling thread, so they are seeded afresh for each tree.
SETTINGS = {
    **{"eta": 0.08, "max_depth": 5, "min_child_weight": 8, "reg_lambda": 20, "max_bin": 64},
    **{"subsample": 0.7, "colsample_bynode": 0.3, "base_score": 0, "verbosity": 0},
    **{"nthread": 1, "seed_per_iteration": True},
}


def inputs(scores: np.ndarray, logits: np.ndarray, features: np.ndarray) -> np.ndarray:
    """nodes x scored classes x columns. The columns are the signals, the features, the weighted sum and the class."""
    rows, classes, _ = scores.shape
    if classes == 2:
        return np.hstack([scores[:, 1] - scores[:, 0], features, np.diff(logits)], dtype=np.float32)[:, None]
    which = np.eye(classes)[:, : classes * (classes <= MOST_CLASSES_NAMED)]
    parts = [
        scores - scores.mean(axis=1, keepdims=True),
        features[:, None],
        np.log(softmax(logits) + 1e-9)[..., None],
        which,
    ]
    return np.concatenate([np.broadcast_to(p, (rows, classes, p.shape[-1])) for p in parts], axis=2, dtype=np.float32)


def _per_class(margins: np.ndarray, rows: int) -> np.ndarray:
    """A row per node. With two classes, the first stays at zero."""
    margins = margins.reshape(rows, -1, *margins.shape[1:])
    return np.concatenate([np.zeros_like(margins), margins], axis=1) if margins.shape[1] == 1 else margins


def _matrix(x: np.ndarray) -> Any:
    import xgboost

    return xgboost.DMatrix(x.reshape(-1, x.shape[2]), nthread=1)


class _Booster:
    """Grows trees on some rows, and follows its loss on others."""

    def __init__(self, data: tuple[np.ndarray, ...], grown_on: np.ndarray, seed: int) -> None:
        import xgboost

        self.own, self.other = ([part[rows] for part in data] for rows in (grown_on, ~grown_on))
        self.matrix, self.other_matrix = _matrix(self.own[0]), _matrix(self.other[0])
        self.booster = xgboost.Booster({**SETTINGS, "seed": seed % 2**31}, [self.matrix, self.other_matrix])

    def grow(self) -> None:
        x, logits, codes, weights = self.own
        p = softmax(logits + _per_class(self.booster.predict(self.matrix, training=True), len(x)))
        slope, curve = p.copy(), np.maximum(p * (1 - p), 1e-6)
        slope[np.arange(len(x)), codes] -= 1
        slope, curve = ((part * weights[:, None])[:, -x.shape[1] :].ravel() for part in (slope, curve))
        self.booster.boost(self.matrix, self.booster.num_boosted_rounds(), grad=slope, hess=curve)

    def apart(self) -> np.ndarray:
        return _per_class(self.booster.predict(self.other_matrix), len(self.other[0]))


def grow(
    x: np.ndarray, logits: np.ndarray, codes: np.ndarray, weights: np.ndarray, fold: np.ndarray, seed: int
) -> tuple[bytes | None, np.ndarray]:
    """The trees, or None if they do not help, and what they add to each row's logits when grown without its fold."""
    data, numbers = (x, logits, codes, weights), np.unique(fold)
    boosters = [_Booster(data, fold != number, seed) for number in numbers]

    def loss(added: np.ndarray) -> float:
        return float(-weights @ np.log(softmax(logits + added)[np.arange(len(x)), codes] + 1e-12))

    def five_more(booster: _Booster) -> np.ndarray:
        for _ in range(5):
            booster.grow()
        return booster.apart()

    best_added, best_rounds = np.zeros_like(logits), 0
    least = loss(best_added) - LEAST_GAIN
    for rounds in range(5, MOST_ROUNDS + 1, 5):
        added = np.empty_like(logits)
        for number, part in zip(numbers, in_threads(five_more, boosters), strict=True):
            added[fold == number] = part
        if (current := loss(added)) < least:
            best_added, best_rounds, least = added, rounds, current
        elif rounds >= best_rounds + PATIENCE:
            break
    if not best_rounds:
        return None, best_added
    final = _Booster(data, np.ones(len(x), bool), seed)
    for _ in range(best_rounds * 6 // 5):  # more rows bear more trees
        final.grow()
    return bytes(final.booster.save_raw("json")), best_added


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

    def added(self, x: np.ndarray) -> np.ndarray:
        """What the trees add to each logit."""
        flat = x.reshape(-1, x.shape[2])
        parts = over_rows(lambda rows: self._booster.inplace_predict(flat[rows]), len(flat))
        return _per_class(np.concatenate(parts), len(x))

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """`added`, split over the columns of `x` and a last, constant one by TreeSHAP."""
        return _per_class(self._booster.predict(_matrix(x), pred_contribs=True), len(x))
