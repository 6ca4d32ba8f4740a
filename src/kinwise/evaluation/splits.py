"""From a plan to the networks that models are given. A label that is not shown is not in them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from kinwise.diagnostics.autocorrelation import adjusted_homophily
from kinwise.diagnostics.snowballs import snowballs
from kinwise.errors import InputError
from kinwise.evaluation.plan import Fold, Folds, Plan, only_positives, percent
from kinwise.evaluation.time_splits import folds_by_time, positions_in
from kinwise.graph.hashing import mix
from kinwise.learning.splits import shuffled
from kinwise.network import Network

MOST_COLUMN_VALUES = 200
# Keeps the draw apart from a model's own folds, which hash the same ids with the same small seeds.
SPLIT_STREAM = 0x5EED_0000
SAME_LABELS = 0.8  # agreement beyond chance. Not tuned: copies give about 1 and unrelated networks about 0.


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


@dataclass(frozen=True, eq=False)
class Split:
    """Models fit on `train` and predict `test`. `origin` is each of its nodes' position in the whole network."""

    name: str
    known: float
    repeat: int
    train: Network
    test: Network
    origin: np.ndarray
    scored: np.ndarray  # positions in `test`

    def revealed(self, whole: Network) -> Network:
        """`test` with every label, for a ceiling."""
        nodes = replace(self.test.nodes, classes=whole.nodes.classes).with_codes(whole.labels.codes[self.origin])
        return self.test.with_nodes(nodes)


def make_folds(network: Network, plan: Plan) -> Folds:
    ways = {"time": folds_by_time, "column": folds_by_column, "snowball": folds_by_snowball}
    folds = ways.get(plan.by, one_fold)(network, plan)
    design = folds.design + (", with the links between them cut" if plan.across else "")
    if plan.shares[-1] > 0:
        shown = ", ".join(map(percent, plan.shares))
        draws = "one draw" if plan.repeats == 1 else f"{plan.repeats} draws"
        whose = "the labels" if plan.by == "random" else "the scored part's labels"
        design += f"; {draws} with {shown} of {whose} shown"
    return replace(folds, design=design + ".")


def splits_of(whole: Network, name: str, fold: Fold, plan: Plan) -> Iterator[Split | None]:
    """Draws ignore the classes, so that no hidden label can sway what is shown. Larger shares extend smaller ones.

    A fold with nothing in it gives None.
    """
    network, part, taught, train = fold.network, fold.part, fold.taught, plan.learn_from
    if not part.any() or (plan.across and not taught.any()):
        yield None
        return
    if plan.across:
        train, network = network.among(taught), network.among(part)
        part, taught = part[part], taught[part]
    twin = np.full(len(network), -1) if plan.learn_from is None else _same_nodes(train, network)
    origin = positions_in(whole, network)
    labelled = whole.labels.codes[origin] >= 0
    # Among rows younger than the label delay, only the early labels are known, so they are no fair test.
    candidates = np.flatnonzero(part & (labelled if fold.by_label else whole.settled[origin]))
    background = np.flatnonzero(part & ~labelled & only_positives(whole))
    keys = mix(network.nodes.keys[candidates], SPLIT_STREAM + plan.seed)
    for share in plan.shares:
        for repeat in range(plan.draws(share)):
            order = candidates[shuffled(keys, repeat)]
            shown = round(share * len(order))
            first_scored = max(shown, round((1 - plan.held_out) * len(order))) if plan.held_out else shown
            visible = taught.copy()
            visible[order[:shown]] = True
            scored = np.sort(np.concatenate([order[first_scored:], background]))
            learned = test = network.hiding(~visible)
            if train is not None:
                twins = twin[scored][twin[scored] >= 0]
                learned = train.hiding(twins) if len(twins) else train
                test = _in_classes_of(learned, test)
            yield Split(name, share, repeat, learned, test, origin, scored)


def _same_nodes(train: Network, network: Network) -> np.ndarray:
    """Each node's position in `train`, such as last month's copy of the network, or -1 if it is not labelled there.

    Unrelated networks often number their nodes alike, so ids count as the same nodes only if their labels agree.
    """
    twin = train.locate(network.ids, strict=False)
    code_of = {str(name): code for code, name in enumerate(network.classes)}
    if network.labels.values is not None:
        both = (twin >= 0) & (train.labels.codes[twin] >= 0) & (network.labels.codes >= 0)
        return np.where(both & (_correlation(train, twin[both], network, both) > SAME_LABELS), twin, -1)
    theirs = np.array([*(code_of.get(str(name), -1) for name in train.classes), -1])[train.labels.codes[twin]]
    both = (twin >= 0) & (theirs >= 0) & (network.labels.codes >= 0)
    table = np.zeros((len(code_of),) * 2)
    np.add.at(table, (network.labels.codes[both], theirs[both]), 1)
    # With only positives, agreeing is being labelled in both.
    agree = adjusted_homophily(table + table.T) if len(code_of) > 1 else both.sum() / max(len(train.labels.known), 1)
    return np.where(both & (agree > SAME_LABELS), twin, -1)


def _correlation(train: Network, twins: np.ndarray, network: Network, nodes: np.ndarray) -> float:
    """Of two networks' numbers, or of the labels that their sets have in common."""
    theirs, ours = train.labels.rows(twins), network.labels.rows(nodes)
    if network.labels.type == "set":
        names = [[str(name) for name in one.classes] for one in (train, network)]
        _, first, second = np.intersect1d(names[0], names[1], return_indices=True)
        theirs, ours = theirs[:, first], ours[:, second]
    theirs, ours = (values - values.sum(axis=0) / max(len(values), 1) for values in (theirs, ours))
    return float(np.vdot(theirs, ours) / (np.linalg.norm(theirs) * np.linalg.norm(ours) or 1))


def _in_classes_of(train: Network, network: Network) -> Network:
    """A model cannot use a label of a class that it never met."""
    met = set(map(str, train.classes))
    unmet = np.array([*(str(name) not in met for name in network.classes), False])
    if network.labels.type == "set":
        return network.hiding(network.labels.one_hot()[:, unmet[:-1]].sum(axis=1) > 0)
    return network if network.labels.type == "number" else network.hiding(unmet[network.labels.codes])
