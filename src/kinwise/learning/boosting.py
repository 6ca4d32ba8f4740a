"""Gradient-boosted trees (Friedman, 2001) on a table of named columns, for every type of label."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kinwise.graph.hashing import uniform
from kinwise.graph.labels import Labels
from kinwise.kernels.dense import rowwise
from kinwise.kernels.threads import in_threads, over_rows
from kinwise.kernels.trees import add_leaves
from kinwise.learning.forest import Forest
from kinwise.learning.targets import Target
from kinwise.storage.records import has_form, record

STEP = 10  # rounds between looks at the held-out loss
PATIENCE = 30
MOST_ROUNDS = 600
LEAST_GAIN = 0.002  # of the loss, under drift; smaller gains did not carry over to a later period
ROWS_FOR_CUTS = 8_000

# One thread each: XGBoost's sums depend on its thread count, and its thread pool does not survive a fork.
# Its random numbers belong to the calling thread, so they are seeded afresh for each tree.
FIXED = {"base_score": 0, "verbosity": 0, "nthread": 1, "seed_per_iteration": True}
SETTINGS = {
    **{"eta": 0.08, "max_depth": 5, "min_child_weight": 2, "reg_lambda": 10},
    **{"max_bin": 64, "colsample_bytree": 0.5, "colsample_bynode": 0.6},
}

# For `hard_rows`. Average precision on four dated tables was flat around these.
PILOT_SETTINGS = {"eta": 0.3, "max_bin": 32, "colsample_bytree": 0.4}
COMMON_PER_RARE, FEWEST_COMMON, FEWEST_CELLS, HARD_SHARE = 3, 6_000, 1_500_000, 0.7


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
    def _outputs(self) -> int:
        shape = self.forest.learner["learner_model_param"]
        return max(int(shape["num_class"]), int(shape["num_target"]))

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `add_leaves` takes them."""
        model, skipped = self.forest.learner["gradient_booster"]["model"], len(self.base) - self._outputs
        trees, cuts, nodes = [], [], list[tuple[int, ...]]()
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
        for tree in self.forest.learner["gradient_booster"]["model"]["trees"]:
            inner = np.array(tree["left_children"]) != -1
            np.add.at(gains, np.array(tree["split_indices"])[inner], np.array(tree["loss_changes"])[inner])
        return gains / max(gains.sum(), 1e-12)


def case_control_sample(
    labels: Labels, nodes: np.ndarray, keys: np.ndarray, most: int, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """At most about `most` of these labelled nodes, and how many nodes each stands for, with the labels' own weights.

    A class's share of the sample goes by the square root of its size, which spares the rare ones. `keys` has a hash for
    every node.
    """
    codes = labels.codes[nodes]
    roots = np.sqrt(np.maximum(np.bincount(codes, minlength=1), 1))
    chance = np.minimum(most / roots.sum() / roots, 1) if len(nodes) > most else np.ones(len(roots))
    kept = rowwise(lambda some, theirs: uniform(keys[some], seed) < chance[theirs], nodes, codes)
    return nodes[kept], (1 if labels.weights is None else labels.weights[nodes[kept]]) / chance[codes[kept]]


class Boosted(NamedTuple):
    trees: Trees  # grown on all rows
    held_out: list[np.ndarray]  # the margins of each split's held-out rows, from trees grown on its other rows
    rounds: int
    checked: Callable[[int], Trees]  # from the number of a split, the trees that were grown without its held-out rows
    gain: float  # the share of the held-out loss that the trees removed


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
    as_sampled: bool = True,
    drifting: bool = False,
    usable: np.ndarray | None = None,
    directions: Sequence[int] = (),
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Boosted:
    """Grows up to `rounds` trees, and stops where the loss on the held-out rows of `splits` stops falling.

    `x` is float32 with NaN for missing values, and `y` is `target.encode(truth)`. A split is (rows to learn from,
    rows held out). `weights` says how many nodes each row stands for, and `as_sampled` is as in `_learning_weights`.
    With `start`, the trees correct those margins: the held-out ones include them, and `Trees.margins` does not.
    If the base rate is `drifting`, the held-out loss is taken after moving the margins to fit it.
    `usable` marks the columns that may be split on, with a row for the final trees and then one for each split.
    `directions` are monotone constraints on the second of two classes, or on a number. `settings` are XGBoost's.
    """
    import xgboost

    chosen = {**SETTINGS, **(settings or {}), **FIXED, "seed": seed % 2**31}
    if any(directions):
        chosen["monotone_constraints"] = str(tuple(directions))
    weights, shift = _learning_weights(target, y, weights, as_sampled)
    cuts = xgboost.QuantileDMatrix(x[_rows_for_cuts(target, y)], nthread=1, max_bin=chosen["max_bin"])

    base = np.zeros(target.width) if start is not None else target.base
    if start is None and target.exclusive:
        base = np.log((weights @ y + 0.5) / weights.sum()) - shift
    offsets = (np.zeros(y.shape) if start is None else start) + base + shift

    def begin(number: int) -> _Grower:
        split: Any = splits[number - 1] if number else (slice(None), slice(0))
        learned, held = (_Rows(x[rows], y[rows], weights[rows], offsets[rows].astype(np.float32)) for rows in split)
        if usable is not None:
            learned = learned._replace(x=np.where(usable[number], learned.x, np.float32(np.nan)))
        return _Grower(target, learned, held, cuts, chosen)

    growers = in_threads(begin, range(1 + len(splits)))
    final, tried = growers[0], growers[1:]

    def loss(margins: list[np.ndarray]) -> float:
        parts = [(part, y[held], weights[held]) for part, (_, held) in zip(margins, splits, strict=True)]
        return sum(target.loss(_recentred(target, *part) if drifting else part[0], *part[1:]) for part in parts)

    best, best_rounds = [grower.held_margins() for grower in tried], 0
    least = at_first = loss(best)
    for grown in range(STEP, rounds + STEP, STEP):
        margins = in_threads(lambda grower: grower.grow(STEP).held_margins(), growers)[1:]
        if (current := loss(margins)) < least * (1 - drifting * LEAST_GAIN) or not splits:
            best, best_rounds, least = margins, grown, current
        elif grown >= best_rounds + PATIENCE:
            break

    def trees(grower: _Grower, rounds: int) -> Trees:
        rounds = min(rounds, grower.booster.num_boosted_rounds())
        booster = grower.booster[:rounds] if rounds else xgboost.Booster(grower.settings, [grower.matrix])
        return Trees(Forest.of(booster, list(columns)), base)

    held_out = [(part - shift).astype(np.float32) for part in best]
    on_all = trees(final, best_rounds * 5 // 4)  # more rows bear more trees
    gain = 1 - least / at_first if at_first else 0.0
    return Boosted(on_all, held_out, best_rounds, lambda split: trees(tried[split], best_rounds), gain)


def hard_rows(
    target: Target, x: np.ndarray, y: np.ndarray, luck: np.ndarray, most: int, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """At most about `most` rows to learn from, and how many rows each stands for. `luck` is uniform for each row.

    This is local case-control sampling (Fithian and Hastie, 2014). Where one class is most of the rows, a few
    rough trees find those of it that look like another class, which decide the top of a ranking.
    """
    common = y[:, y.sum(axis=0).argmax()] > 0 if target.exclusive else np.zeros(len(y), bool)
    rare = min(int((~common).sum()), most // (1 + COMMON_PER_RARE))
    wanted = max(COMMON_PER_RARE * rare, FEWEST_COMMON, min(FEWEST_CELLS // x.shape[1], most - rare))
    chance = np.full(len(y), most / len(y))
    if rare and common.sum() > max(wanted, COMMON_PER_RARE * (~common).sum()):
        chance = np.where(common, wanted / common.sum(), rare / (~common).sum())
        pilot = luck < np.where(common, chance / 2, chance)
        names, ones = list(map(str, range(x.shape[1]))), np.ones(pilot.sum())
        rough = boost(target, names, x[pilot], y[pilot], ones, rounds=2 * STEP, settings=PILOT_SETTINGS, seed=seed)
        doubt = 1 - (target.mean(rough.trees.margins(x)) * y).sum(axis=1)[common] + 1e-6
        chance[common] *= 1 - HARD_SHARE + HARD_SHARE * doubt / doubt.mean()
        luck = luck * 1009 % 1  # the rough trees think too well of the rows that they were grown on
    rows = np.flatnonzero(luck < chance)
    return rows, 1 / np.minimum(chance[rows], 1)


def _recentred(target: Target, margins: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """With the best intercepts, by Newton's method. Steps are halved where the margins compete."""
    for _ in range(4):
        mean = target.mean(margins)
        step = weights @ (y - mean) / (weights @ target.variance(mean) + 1) / (1 + target.exclusive)
        margins = margins + np.clip(step, -1, 1).astype(np.float32)
    return margins


def _rows_for_cuts(target: Target, y: np.ndarray) -> np.ndarray:
    """As many rows of each class, so that the tails where a rare class lies are cut finely."""
    codes = y.argmax(axis=1) if target.exclusive else np.zeros(len(y), int)
    by_class = [np.flatnonzero(codes == code) for code in np.unique(codes)]
    each = min(len(y), ROWS_FOR_CUTS) // len(by_class) + 1
    return np.concatenate([rows[np.arange(each) * len(rows) // each] for rows in by_class])


def _learning_weights(
    target: Target, y: np.ndarray, weights: np.ndarray, as_sampled: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Weights on the scale of one row each, and what they add to the margins.

    `as_sampled` gives every class a mean weight of 1, which only shifts the margins (Prentice and Pyke, 1979).
    Otherwise the most fully sampled class has that mean, and the others keep their true share.
    """
    if not target.exclusive:
        return weights / weights.mean(), np.zeros(target.width)
    present = y.any(axis=0)
    means = np.where(present, weights @ y / np.maximum(y.sum(axis=0, dtype=float), 1), 1)
    if not as_sampled:
        return weights / means[present].min(), np.zeros(target.width)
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
