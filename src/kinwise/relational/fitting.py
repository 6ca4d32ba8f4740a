"""The step after the stack: what the tables add to a network's own evidence."""

from collections import defaultdict

from kinwise.graph.labels import Labels
from kinwise.learning.drift import input_name
from kinwise.learning.targets import Target
from kinwise.relational import learner
from kinwise.relational.learner import TableTrees
from kinwise.relational.reasons import path_name
from kinwise.relational.search import Examples
from kinwise.schema.database import Database
from kinwise.stacking.ensemble import Fitted


def fit_tables(
    database: Database, labels: Labels, target: Target, stack: Fitted, seed: int
) -> tuple[TableTrees | None, Fitted]:
    """The trees, if they help on the stack's own held-out rows, and those rows as the two score them together."""
    held = stack.held
    examples = Examples(database, learner.encoded(labels, target), held.nodes, held.folds)
    trees, margins, unselected = learner.fit(
        examples, target, target.encode(held.truth), held.weights, stack.margins, seed
    )
    if trees is None:
        return None, stack
    shares = defaultdict(float, {name: share * (1 - trees.shares.sum()) for name, share in stack.shares.items()})
    for path, share in trees.path_shares.items():
        shares[path_name(database, path)] += share
    pessimistic = unselected - trees.network_weight * (stack.margins - stack.pessimistic)
    return trees, stack._replace(
        margins=margins, pessimistic=pessimistic, shares={k: float(v) for k, v in shares.items()}
    )


def input_weights(trees: TableTrees, of_network: dict[str, float]) -> dict[str, float]:
    """The share of the weight that depends on each column. A feature depends on its value and on each of its keys."""
    weights = defaultdict(float, {name: share * (1 - trees.shares.sum()) for name, share in of_network.items()})
    for feature, share in zip(trees.features, trees.shares.tolist(), strict=True):
        tables = [trees.table, *(join.table for join in feature.path)]
        named = {(tables[-1], column) for column in feature.value.columns}
        if feature.where:
            children = next(join.table for join in feature.path if join.to != "parent")
            named |= {(children, column) for column in feature.where.value.columns}
        for table, join in zip(tables, feature.path, strict=False):
            named |= {(table, column) for column in join.near} | {(join.table, column) for column in join.far}
        for table, column in named:
            weights[input_name(table, column, trees.table)] += share
    return {name: float(share) for name, share in weights.items()}
