"""Gradient-boosted trees (Friedman, 2001) on a table of named columns, for every type of label."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kinwise.graph.hashing import uniform
from kinwise.graph.labels import Labels
from kinwise.kernels.threads import in_threads, over_rows
from kinwise.kernels.trees import add_leaves
from kinwise.learning.forest import Forest
from kinwise.learning.targets import Target
from kinwise.storage.records import has_form, record

STEP = 10  # rounds between looks at the held-out loss
PATIENCE = 30
MOST_ROUNDS = 600
ROWS_FOR_CUTS = 8_000

# One thread each: XGBoost's sums depend on its thread count, and its thread pool does not survive a fork.
# Its random numbers belong to the calling thread, so they are seeded afresh for each tree.
FIXED = {"base_score": 0, "verbosity": 0, "nthread": 1, "seed_per_iteration": True}
SETTINGS = {
    **{"eta": 0.08, "max_depth": 5, "min_child_weight": 2, "reg_lambda": 10},
    **{"max_bin": 64, "colsample_bytree": 0.5, "colsample_bynode": 0.6},
}


@record("boosted-trees")
@dataclass(frozen=True, eq=False)
class Trees:
    """Margins for a target, as `base` and the trees' leaves. Two classes share one output, that of the second."""

    forest: Forest
    base: np.ndarray

    def __post_init__(self) -> None:
        if not has_form(self.base, (None,)) or not 0 < self._outputs <= len(self.base):
            raise ValueError("its trees do not fit its labels")

    @cached_property
    def _learner(self) -> Any:
        return json.loads(self.forest.trees)["learner"]

    @cached_property
    def _outputs(self) -> int:
        shape = self._learner["learner_model_param"]
        return max(int(shape["num_class"]), int(shape["num_target"]))

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `add_leaves` takes them."""
        model, skipped = self._learner["gradient_booster"]["model"], len(self.base) - self._outputs
        trees, nodes, cuts = [], [], []
        for tree, output in zip(model["trees"], model["tree_info"], strict=True):
            root, depths = len(nodes), [0] * len(tree["left_children"])
            parts = ("left_children", "right_children", "split_indices", "default_left", "split_conditions")
            for node, (left, right, column, goes_left, cut) in enumerate(zip(*map(tree.get, parts), strict=True)):
                if left == -1:
                    left, right, column = node, node, 0
                else:
                    depths[left] = depths[right] = depths[node] + 1
                nodes.append((column, root + left, root + right, root + (left if goes_left else right)))
                cuts.append(cut)
            trees.append((root, max(depths), skipped + output))
        return (
            np.array(trees, int).reshape(-1, 3),
            np.array(nodes, np.uint32).reshape(-1, 4),
            np.array(cuts, np.float32),
        )

    @property
    def rounds(self) -> int:
        return len(self._arrays[0]) // self._outputs

    def margins(self, x: np.ndarray) -> np.ndarray:
        """Rows by `len(base)`. XGBoost is not called, which would cost a single row a hundred times as much."""
        if x.shape[1] != len(self.forest.columns):
            raise ValueError(f"the trees need {len(self.forest.columns)} columns")
        x, out, arrays = np.ascontiguousarray(x, np.float32), np.zeros((len(x), len(self.base))), self._arrays
        over_rows(lambda rows: add_leaves(x[rows], *arrays, out[rows]), len(x), 1 << 13)
        return (out + self.base).astype(np.float32)

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """`margins`, split over the columns and a last, constant one: rows by `len(base)` by that."""
        parts = np.zeros((len(x), len(self.base), x.shape[1] + 1))
        if len(x) and len(self._arrays[0]):
            parts[:, -self._outputs :] = self.forest.contributions(x).reshape(len(x), self._outputs, -1)
        parts[:, :, -1] += self.base
        return parts

    @cached_property
    def gains(self) -> np.ndarray:
        """Each column's share of the loss that the splits removed."""
        gains = np.zeros(len(self.forest.columns))
        for tree in self._learner["gradient_booster"]["model"]["trees"]:
            inner = np.array(tree["left_children"]) != -1
            np.add.at(gains, np.array(tree["split_indices"])[inner], np.array(tree["loss_changes"])[inner])
        return gains / max(gains.sum(), 1e-12)


def case_control_sample(
    labels: Labels, nodes: np.ndarray, keys: np.ndarray, most: int, ratio: float = np.inf, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """At most about `most` of these labelled nodes, and how many nodes each stands for, with the labels' own weights.

    Rare classes are spared, and the commonest keeps at most `ratio` times as many as the others have together. `keys`
    has a hash for every node.
    """
    codes = labels.codes[nodes]
    sizes = np.bincount(codes).astype(float)
    ascending = np.sort(sizes)
    cap = np.max((most - np.cumsum(ascending) + ascending) / np.arange(len(sizes), 0, -1))
    if others := np.minimum(ascending[:-1], cap).sum():
        cap = min(cap, ratio * others)
    chance = np.minimum(cap / np.maximum(sizes, 1), 1)
    kept = uniform(keys[nodes], seed) < chance[codes]
    return nodes[kept], (1 if labels.weights is None else labels.weights[nodes[kept]]) / chance[codes[kept]]


class Boosted(NamedTuple):
    trees: Trees  # grown on all rows
    held_out: list[np.ndarray]  # the margins of each split's held-out rows, from trees grown on its other rows
    rounds: int


def boost(
    target: Target,
    columns: Sequence[str],
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    splits: Sequence[tuple[np.ndarray, np.ndarray]] = (),
    *,
    start: np.ndarray | None = None,
    rounds: int = MOST_ROUNDS,
    emphasis: np.ndarray | None = None,
    directions: Sequence[int] = (),
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Boosted:
    """Grows up to `rounds` trees, and stops where the loss on the held-out rows of `splits` stops falling.

    `x` is float32 with NaN for missing values, and `y` is `target.encode(truth)`. A split is (rows to learn from,
    rows held out). `weights` says how many nodes each row stands for, and `emphasis` how much it counts beyond that.
    With `start`, the trees correct those margins: the held-out ones include them, and `Trees.margins` does not.
    `directions` are monotone constraints on the second of two classes, or on a number. `settings` are XGBoost's.
    """
    import xgboost

    chosen = {**SETTINGS, **(settings or {}), **FIXED, "seed": seed % 2**31}
    if any(directions):
        chosen["monotone_constraints"] = str(tuple(directions))
    weights, shift = _unbalanced(target, y, weights)
    weights = weights if emphasis is None else weights * emphasis
    cuts = xgboost.QuantileDMatrix(x[_rows_for_cuts(target, y)], nthread=1, max_bin=chosen["max_bin"])

    base = np.zeros(target.width) if start is not None else target.base
    if start is None and target.exclusive:
        base = np.log((weights @ y + 0.5) / weights.sum()) - shift
    offsets = (np.zeros(y.shape) if start is None else start) + base + shift

    def begin(split: tuple[Any, Any]) -> _Grower:
        learned, held = (_Rows(x[rows], y[rows], weights[rows], offsets[rows].astype(np.float32)) for rows in split)
        return _Grower(target, learned, held, cuts, chosen)

    growers = in_threads(begin, [(slice(None), slice(0)), *splits])
    final, tried = growers[0], growers[1:]

    def loss(margins: list[np.ndarray]) -> float:
        return sum(target.loss(part, y[held], weights[held]) for part, (_, held) in zip(margins, splits, strict=True))

    best, best_rounds = [grower.held_margins() for grower in tried], 0
    least = loss(best)
    for grown in range(STEP, rounds + STEP, STEP):
        margins = in_threads(lambda grower: grower.grow(STEP).held_margins(), growers)[1:]
        if (current := loss(margins)) < least or not splits:
            best, best_rounds, least = margins, grown, current
        elif grown >= best_rounds + PATIENCE:
            break
    # More rows bear more trees.
    wanted = min(best_rounds * 5 // 4, final.booster.num_boosted_rounds())
    booster = final.booster[:wanted] if wanted else xgboost.Booster(final.settings, [final.matrix])
    trees = Trees(Forest.of(booster, list(columns)), base)
    return Boosted(trees, [(part - shift).astype(np.float32) for part in best], best_rounds)


def _rows_for_cuts(target: Target, y: np.ndarray) -> np.ndarray:
    """As many rows of each class, so that the tails where a rare class lies are cut finely."""
    codes = y.argmax(axis=1) if target.exclusive else np.zeros(len(y), int)
    by_class = [np.flatnonzero(codes == code) for code in np.unique(codes)]
    each = min(len(y), ROWS_FOR_CUTS) // len(by_class) + 1
    return np.concatenate([rows[np.arange(each) * len(rows) // each] for rows in by_class])


def _unbalanced(target: Target, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights with a mean of 1 in each class, and what that adds to the margins (Prentice and Pyke, 1979).

    Trees learn a rare class better from a case-control sample as it is than from one that is weighted back.
    """
    if not target.exclusive:
        return weights / weights.mean(), np.zeros(target.width)
    means = np.where(y.any(axis=0), weights @ y / np.maximum(y.sum(axis=0, dtype=float), 1), 1)
    return weights / (y @ means), -np.log(means)


class _Rows(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray


class _Grower:
    """Grows trees on some rows, and follows what they say of others."""

    def __init__(self, target: Target, learned: _Rows, held: _Rows, cuts: Any, settings: dict[str, Any]) -> None:
        import xgboost

        self.target, self.offsets, self.held_offsets = target, learned.offsets, held.offsets
        self.outputs = 1 if target.exclusive and target.width == 2 else target.width
        self.y, self.weights = learned.y[:, -self.outputs :], learned.weights[:, None].astype(np.float32)
        self.settings = {**settings, "num_target": self.outputs}
        self.matrix = xgboost.QuantileDMatrix(learned.x, nthread=1, ref=cuts, max_bin=settings["max_bin"])
        self.held = xgboost.DMatrix(held.x, nthread=1) if len(held.x) else None
        self.booster = xgboost.Booster(self.settings, [self.matrix, *filter(None, [self.held])])

    def _margins(self, matrix: Any, offsets: np.ndarray) -> np.ndarray:
        margins, added = offsets.copy(), self.booster.predict(matrix, output_margin=True, validate_features=False)
        margins[:, -self.outputs :] += added.reshape(len(margins), -1)
        return margins

    def grow(self, rounds: int) -> "_Grower":
        for _ in range(rounds):
            mean = self.target.mean(self._margins(self.matrix, self.offsets))[:, -self.outputs :]
            slope, curve = (mean - self.y) * self.weights, np.maximum(self.target.variance(mean), 1e-6) * self.weights
            self.booster.boost(self.matrix, self.booster.num_boosted_rounds(), grad=slope, hess=curve)
        return self

    def held_margins(self) -> np.ndarray:
        return self.held_offsets if self.held is None else self._margins(self.held, self.held_offsets)
