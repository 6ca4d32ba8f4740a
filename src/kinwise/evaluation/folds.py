"""The parts of a network that are scored in turn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from kinwise.diagnostics.snowballs import snowballs
from kinwise.errors import InputError
from kinwise.evaluation.plan import Plan
from kinwise.network import Network

MOST_COLUMN_VALUES = 200


@dataclass(frozen=True, eq=False)
class Fold:
    """The network as it stood, with masks of the nodes to score and of those whose labels are there to learn from."""

    network: Network
    part: np.ndarray
    taught: np.ndarray


@dataclass(frozen=True, eq=False)
class Folds:
    """Each fold is built when its turn comes, since a cut by date copies the links."""

    design: str
    by_name: dict[str, Callable[[], Fold]]
    notes: tuple[str, ...] = ()


def one_fold(network: Network, plan: Plan) -> Folds:
    """For random splits, and for learning on another network."""
    everything = np.ones(len(network), bool)
    design = "Random splits" if plan.by == "random" else f"Learned on another network ({plan.learn_from.headline()})"
    return Folds(design, {plan.by: partial(Fold, network, everything, ~everything)})


def folds_by_column(network: Network, plan: Plan) -> Folds:
    """Nodes with no value in the column are never scored."""
    values = network.column(str(plan.by_column))
    distinct = values.filter(network.labels.codes >= 0).drop_nulls().unique().sort()
    if not 2 <= len(distinct) <= MOST_COLUMN_VALUES:
        raise InputError(
            f"The number of distinct values of {plan.by_column!r} among the labelled nodes is {len(distinct):,}; "
            f"--by-column needs from 2 to {MOST_COLUMN_VALUES}. Is it the right column?"
        )
    names = distinct.cast(pl.String).str.strip_suffix(".0") if distinct.dtype.is_float() else distinct
    part = values.replace_strict(distinct, range(len(distinct)), default=-1).fill_null(-1).to_numpy()
    design = f"Each of {len(distinct)} values of {plan.by_column} scored in turn, learning from the others"
    return Folds(design, {name: partial(_apart, network, part, index) for index, name in enumerate(names)})


def folds_by_snowball(network: Network, plan: Plan) -> Folds:
    count = int(plan.by_snowball or 0)
    if count > len(network):
        raise InputError(f"--by-snowball {count} is more samples than the network's {len(network):,} nodes.")
    part = snowballs(network, -(-len(network) // count), plan.seed)
    design = f"Each of {count} snowball samples scored in turn, learning from the others"
    return Folds(design, {f"snowball {index + 1}": partial(_apart, network, part, index) for index in range(count)})


def _apart(network: Network, part: np.ndarray, index: int) -> Fold:
    return Fold(network, part == index, part != index)
