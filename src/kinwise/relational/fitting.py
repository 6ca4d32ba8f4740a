"""The step after the stack: learn what the tables add to a network's own evidence, on the same held-out rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kinwise.graph.labels import Labels
from kinwise.learning.boosting import Trees, boost
from kinwise.learning.splits import fold_numbers
from kinwise.learning.targets import Target
from kinwise.relational.features import Feature
from kinwise.relational.model import TableTrees, beyond_base, encoded, with_network
from kinwise.relational.reasons import path_name
from kinwise.relational.screening import ScoreTest
from kinwise.relational.search import Candidate, Examples, PathSearch
from kinwise.schema.database import Database
from kinwise.stacking.ensemble import Fitted
from kinwise.stacking.weights import FLATTENING

FEWEST_LABELS = 20  # no tree can split fewer
FOLDS = 4
EXTENSIONS = 2  # so that the longest path has three joins to several rows
LEAST_GAIN = 2.0  # in held-out log-likelihood over the network alone, as for the stack's own trees
# Chosen on five public tasks of 125 to 22,000 labels, where settings near these scored within 0.3 points of them.
SETTINGS = {"max_depth": 5, "subsample": 0.7, "colsample_bytree": 1.0, "colsample_bynode": 0.25}
FEW_ROWS, SMALL_TREES = 2_000, {"max_depth": 4, "max_bin": 32}
SEARCH_ROUNDS, SEARCH_RATE = 60, 0.25
MOST_ROUNDS, LEAST_RATE, MOST_RATE = 300, 0.04, 0.15
UNTESTED_COLUMNS = 120
# Each output has trees of its own. Past a few outputs the steps get fewer and larger, and the columns fewer.
FEW_OUTPUTS, LEAST_EFFORT, LARGEST_STEP = 3, 0.05, 0.4


def fit_tables(
    database: Database, labels: Labels, target: Target, stack: Fitted, seed: int
) -> tuple[TableTrees | None, Fitted]:
    """The trees, if they help, and the stack's held-out rows as the two score them together."""
    held = stack.held
    if len(held.nodes) < FEWEST_LABELS:
        return None, stack
    moments = None if held.plan.forward is None else [moment for _, moment in held.plan.forward.periods]
    examples = Examples(database, encoded(labels, target), held.nodes, held.folds, moments)
    weights, matched = (held.effective_weights(power)[0] for power in (0, FLATTENING))
    learner = Learner(target, target.encode(held.truth), weights, matched, stack.margins, held.blocks, seed)
    trees, margins = learner.fit(examples)
    if trees is None:
        return None, stack
    shares = trees.beside(stack.shares)
    for path, share in trees.path_shares.items():
        shares[path_name(database, path)] += share
    pessimistic = margins - trees.network_weight * (stack.margins - stack.pessimistic)
    return trees, stack._replace(margins=margins, pessimistic=pessimistic, shares=dict(shares))


@dataclass(frozen=True, eq=False)
class Learner:
    """`y` is the examples' encoded labels, and `network` their held-out margins by the network's evidence."""

    target: Target
    y: np.ndarray
    weights: np.ndarray
    # With importance weights, which match the rows to those to be predicted. They decide the blend, but not the trees:
    # those can fit each kind of row apart, and would only lose rows by them.
    matched: np.ndarray
    network: np.ndarray
    blocks: np.ndarray | None  # each row's fold, where folds are regions or periods and must not be mixed
    seed: int

    def fit(self, examples: Examples) -> tuple[TableTrees | None, np.ndarray]:
        """The trees, or None if they do not help, and the examples' cross-validated margins."""
        target, y, added = self.target, self.y, beyond_base(self.network, self.target)
        effort = max(min(FEW_OUTPUTS / target.width, 1), LEAST_EFFORT)
        search = PathSearch(examples, self._test(np.tile(target.base, (len(y), 1))), int(UNTESTED_COLUMNS * effort))
        if not search.chosen:
            return None, self.network
        # Rough trees on the tables alone show what is left to explain, and how much the network counts beside them.
        for _ in range(EXTENSIONS):
            rough, alone = self._boost(search.chosen, None, SEARCH_ROUNDS * effort, SMALL_TREES | {"eta": SEARCH_RATE})
            (network_weight, _), margins = self._blend(added, alone)
            search.extend(self._test(margins))
            if not search.can_extend:
                break
        # Small steps do best, but many rows, or a signal that took many rough steps, would need too many of them.
        rate = max(LEAST_RATE * max(len(y) / FEW_ROWS, 1) ** 0.25, SEARCH_RATE * 2 * rough.rounds / MOST_ROUNDS)
        settings = (SMALL_TREES if len(y) < FEW_ROWS else {}) | {
            "eta": min(min(rate, MOST_RATE) / effort, LARGEST_STEP)
        }
        trees, corrections = self._boost(search.chosen, network_weight * added, MOST_ROUNDS * effort, settings)
        (network_weight, weight), margins = self._blend(added, corrections)

        before, after = (target.loss(x, y, self.matched) for x in (self.network, margins))
        if before - after < LEAST_GAIN * target.dispersion(self.network, y, self.weights) or not weight * trees.rounds:
            return None, self.network
        said = beyond_base(margins, target)
        said -= said.mean(axis=0)
        share = float(np.clip(weight * np.sum(corrections * said) / np.sum(said**2), 0, 1))
        features = [candidate.feature for candidate in search.chosen]
        return TableTrees(examples.database.target, features, trees, network_weight, weight, share), margins

    @cached_property
    def _fold(self) -> np.ndarray:
        if self.blocks is not None and np.ptp(self.blocks):
            return np.unique(self.blocks, return_inverse=True)[1] % FOLDS
        strata = self.y.argmax(axis=1) if self.target.exclusive else None
        return fold_numbers(np.arange(len(self.y), dtype=np.uint64), FOLDS, self.seed + 1, strata)

    def _test(self, margins: np.ndarray) -> ScoreTest:
        return ScoreTest(self.target, margins, self.y, self.weights, self._fold)

    def _boost(
        self, chosen: list[Candidate], added: np.ndarray | None, rounds: float, settings: dict[str, Any]
    ) -> tuple[Trees, np.ndarray]:
        """Trees, and what they add for each row when grown without its fold.

        With `added`, they start from that beyond the base, and may also split on the network's margins.
        """
        target, fold = self.target, self._fold
        x = np.column_stack([candidate.column for candidate in chosen])
        x = x if added is None else with_network(x, self.network, target)
        start, extra = target.base + (0 * self.y if added is None else added), x.shape[1] - len(chosen)
        splits = [(np.flatnonzero(fold != number), np.flatnonzero(fold == number)) for number in np.unique(fold)]
        usable = np.column_stack([candidate.excess > 0 for candidate in chosen])
        grown = boost(
            target,
            [candidate.feature.id for candidate in chosen] + [f"network#{index}" for index in range(extra)],
            x,
            self.y,
            self.weights,
            splits,
            start=start,
            rounds=int(rounds),
            directions=[self._direction(candidate.feature) for candidate in chosen] + [0] * extra,
            usable=np.pad(usable, ((0, 0), (0, extra)), constant_values=True),
            settings=SETTINGS | settings,
            seed=self.seed,
        )
        margins = np.empty(self.y.shape)
        margins[np.concatenate([held for _, held in splits])] = np.concatenate(grown.held_out)
        return grown.trees, margins - start

    def _direction(self, feature: Feature) -> int:
        """Without this monotone constraint, trees learn that a group's rate dips whenever its positives are hidden."""
        if not feature.pools_labels or self.target.width > 1 + self.target.exclusive:
            return 0
        return 1 if feature.value.level == self.target.width - 1 else -1

    def _blend(self, *parts: np.ndarray) -> tuple[list[float], np.ndarray]:
        """Stacked regression (Breiman, 1996): the weights of zero or more for these parts, and the margins."""
        from scipy.optimize import minimize

        stacked, total = np.dstack(parts).astype(float), self.matched.sum()

        def loss_and_slope(factors: np.ndarray) -> tuple[float, np.ndarray]:
            margins = self.target.base + stacked @ factors
            errors = (self.target.mean(margins) - self.y) * self.matched[:, None]
            return self.target.loss(margins, self.y, self.matched) / total, np.tensordot(errors, stacked) / total

        factors = minimize(loss_and_slope, np.full(len(parts), 0.5), jac=True, bounds=[(0, 1.2)] * len(parts)).x
        return factors.tolist(), (self.target.base + stacked @ factors).astype(np.float32)
