"""Boosted trees on features across tables, which start from what the network's own evidence says."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kinwise.graph.labels import Labels
from kinwise.learning.boosting import Trees, boost
from kinwise.learning.splits import fold_numbers
from kinwise.learning.targets import Target
from kinwise.relational.features import Feature, Path
from kinwise.relational.reading import read
from kinwise.relational.screening import ScoreTest
from kinwise.relational.search import Examples, PathSearch
from kinwise.schema.database import Database
from kinwise.storage.records import record

FEWEST_LABELS = 20
EXTENSIONS = 2  # so that the longest path has three joins to several rows
FOLDS, SEARCH_FOLDS = 4, 3
SETTINGS = {"max_depth": 5, "subsample": 0.7, "colsample_bytree": 1.0, "colsample_bynode": 0.25}
SEARCH_SETTINGS = {**SETTINGS, "max_depth": 4, "max_bin": 32, "eta": 0.25}
SEARCH_ROUNDS, MOST_ROUNDS = 60, 300
FEW_ROWS, FEW_ROWS_SETTINGS = 2_000, {"max_depth": 4, "max_bin": 32}
MOST_COLUMNS, MOST_NETWORK_COLUMNS = 300, 12
FEW_OUTPUTS, LEAST_EFFORT = 3, 0.05
LEAST_GAIN = 2.0  # in held-out log-likelihood, over the network alone


@record("table-trees")
@dataclass(frozen=True, eq=False)
class TableTrees:
    """Margins are the base, plus `network_weight` times what the network adds to it, plus `weight` times the trees.

    The trees' columns are `features`, and then the network's own margins.
    """

    table: str  # the predicted one
    features: list[Feature]
    trees: Trees
    network_weight: float
    weight: float
    share: float  # of the variance of the margins that the trees account for

    def __post_init__(self) -> None:
        width = len(self.trees.base)
        if self.trees.forest.columns[: len(self.features)] != [feature.id for feature in self.features] or any(
            feature.reads_labels and feature.value.level >= width for feature in self.features
        ):
            raise ValueError("its trees were grown on other features")

    @cached_property
    def used(self) -> np.ndarray:
        """The features that some tree splits on. The others need not be read."""
        return np.flatnonzero(self.trees.gains[: len(self.features)])

    def inputs(
        self, database: Database, labels: Labels, target: Target, nodes: np.ndarray, network: np.ndarray
    ) -> np.ndarray:
        """`network` has the network's margins for these nodes."""
        x = np.full((len(nodes), len(self.features)), np.nan, np.float32)
        x[:, self.used] = read(database, [self.features[i] for i in self.used], nodes, encoded(labels, target))
        return _with_network(x, network, target)

    def margins(self, x: np.ndarray, network: np.ndarray, target: Target) -> np.ndarray:
        said = target.base + self.network_weight * _added(network, target) + self.weight * self.trees.margins(x)
        return said.astype(np.float32)

    def contributions(self, x: np.ndarray, network: np.ndarray, target: Target) -> np.ndarray:
        """`margins` less a constant: rows by margins by the features and, last, the network."""
        parts, count = self.weight * self.trees.contributions(x)[:, :, :-1], len(self.features)
        of_network = parts[:, :, count:].sum(axis=2) + self.network_weight * _added(network, target)
        return np.dstack([parts[:, :, :count], of_network])

    @cached_property
    def shares(self) -> np.ndarray:
        """Each feature's share of the model's weight, by the gain of its splits. The rest is the network's."""
        return self.share * self.trees.gains[: len(self.features)]

    @property
    def path_shares(self) -> dict[Path, float]:
        """Largest first."""
        shares: Counter[Path] = Counter()
        for index in self.used:
            shares[self.features[index].path] += float(self.shares[index])  # type: ignore[assignment]
        return dict(shares.most_common())


class Fitted(NamedTuple):
    trees: TableTrees | None  # None where the tables add nothing to the network
    margins: np.ndarray  # cross-validated, for the examples
    unselected: np.ndarray  # the same before any feature was chosen for what it does on these very rows


def encoded(labels: Labels, target: Target) -> Labels:
    """Numbers as the target scales them, so that a few huge ones do not rule their groups' means."""
    if labels.type != "number":
        return labels
    return Labels(labels.codes, 1, labels.type, target.encode(labels.one_hot()))


def fit(
    examples: Examples, target: Target, y: np.ndarray, weights: np.ndarray, network: np.ndarray, seed: int
) -> Fitted:
    """`y` is the examples' encoded labels, and `network` their margins by the network's evidence, held out alike."""
    if len(y) < FEWEST_LABELS:
        return Fitted(None, network, network)
    problem = _Problem(target, y, weights, examples.blocks, seed)
    # Each output has trees of its own, so with many outputs there are fewer and larger steps, on fewer columns.
    effort = max(min(FEW_OUTPUTS / target.width, 1), LEAST_EFFORT)
    unexplained = ScoreTest(target, np.tile(target.base, (len(y), 1)) if effort == 1 else network, y, weights)
    search = PathSearch(examples, unexplained, int(MOST_COLUMNS * effort**0.5))
    if not search.features:
        return Fitted(None, network, network)
    added, unselected = _added(network, target), None
    for _ in range(EXTENSIONS):
        rough, alone = problem.boost(
            search.features, search.x, 0 * added, SEARCH_FOLDS, SEARCH_ROUNDS * effort, SEARCH_SETTINGS
        )
        (share, _), margins = problem.blend(added, alone)
        unselected = margins if unselected is None else unselected
        search.extend(ScoreTest(target, margins, y, weights))
        if not search.can_extend:
            break
    # Small steps do best, but many rows, or a signal that took many large steps, would need too many of them.
    rate = float(np.clip(max(0.04 * (len(y) / 2_000) ** 0.25, rough.rounds / 600), 0.04, 0.15))
    settings = {**SETTINGS, "eta": min(rate / effort, 0.4), **(FEW_ROWS_SETTINGS if len(y) < FEW_ROWS else {})}
    x = _with_network(search.x, network, target)
    trees, corrections = problem.boost(search.features, x, share * added, FOLDS, MOST_ROUNDS * effort, settings)
    (share, weight), margins = problem.blend(added, corrections)
    gain = (target.loss(network, y, weights) - target.loss(margins, y, weights)) / target.dispersion(
        network, y, weights
    )
    if gain < LEAST_GAIN or not weight * trees.gains.sum():
        return Fitted(None, network, network)
    assert unselected is not None
    total = _added(margins, target)
    total -= total.mean(axis=0)
    explained = float(np.clip(weight * np.sum(corrections * total) / np.sum(total**2), 0, 1))
    return Fitted(
        TableTrees(examples.database.target, search.features, trees, share, weight, explained), margins, unselected
    )


@dataclass(frozen=True, eq=False)
class _Problem:
    target: Target
    y: np.ndarray
    weights: np.ndarray
    blocks: np.ndarray | None
    seed: int

    def boost(
        self,
        features: list[Feature],
        x: np.ndarray,
        added: np.ndarray,
        folds: int,
        rounds: float,
        settings: dict[str, Any],
    ) -> tuple[Trees, np.ndarray]:
        """Trees that start from the base and `added`, and what they add for each row when grown without its fold."""
        target, start = self.target, self.target.base + added
        strata = self.y.argmax(axis=1) if target.exclusive else None
        fold = fold_numbers(np.arange(len(x), dtype=np.uint64), folds, self.seed + 1, strata)
        if self.blocks is not None and np.ptp(self.blocks):
            fold = np.unique(self.blocks, return_inverse=True)[1] % folds
        splits = [(np.flatnonzero(fold != number), np.flatnonzero(fold == number)) for number in np.unique(fold)]
        others = range(x.shape[1] - len(features))
        grown = boost(
            target,
            [*(feature.id for feature in features), *(f"network#{index}" for index in others)],
            x,
            self.y,
            self.weights,
            splits,
            start=start,
            rounds=int(rounds),
            directions=[*(_direction(feature, target) for feature in features), *(0 for _ in others)],
            settings=settings,
            seed=self.seed,
        )
        margins = np.empty(self.y.shape)
        margins[np.concatenate([held for _, held in splits])] = np.concatenate(grown.held_out)
        return grown.trees, margins - start

    def blend(self, *parts: np.ndarray) -> tuple[list[float], np.ndarray]:
        """Stacked regression (Breiman, 1996): the weights of zero or more for these parts, and the margins."""
        from scipy.optimize import minimize

        stacked, total = np.dstack(parts).astype(float), self.weights.sum()

        def loss_and_slope(factors: np.ndarray) -> tuple[float, np.ndarray]:
            margins = self.target.base + stacked @ factors
            errors = (self.target.mean(margins) - self.y) * self.weights[:, None]
            return self.target.loss(margins, self.y, self.weights) / total, np.tensordot(errors, stacked) / total

        factors = minimize(loss_and_slope, np.full(len(parts), 0.5), jac=True, bounds=[(0, 1.2)] * len(parts)).x
        return factors.tolist(), (self.target.base + stacked @ factors).astype(np.float32)


def _direction(feature: Feature, target: Target) -> int:
    """Rows that are tied alike cannot tend to differ on the whole, so their labels may only count for their own class.

    Without this monotone constraint, trees learn that a group's rate dips whenever its positives are hidden.
    """
    columns = [names for join in feature.path for names in (join.near, join.far)]
    is_symmetric = len(feature.path) % 2 == 1 and columns == columns[::-1]
    if (
        not (feature.reads_labels and is_symmetric)
        or "count" in feature.statistics
        or target.width > 1 + target.exclusive
    ):
        return 0
    return 1 if feature.value.level == target.width - 1 else -1


def _added(network: np.ndarray, target: Target) -> np.ndarray:
    added = network - target.base
    return added - added.mean(axis=1, keepdims=True) if target.exclusive else added


def _with_network(x: np.ndarray, network: np.ndarray, target: Target) -> np.ndarray:
    added = _added(network, target)[:, target.exclusive and target.width == 2 :]
    return np.hstack([x, added[:, : MOST_NETWORK_COLUMNS * (target.width <= MOST_NETWORK_COLUMNS)]], dtype=np.float32)
