"""Learns from the settled rows of a dated table, and checks the result on splits forward in time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary, ref

import numpy as np

from kinwise.errors import InputError
from kinwise.graph.hashing import uniform
from kinwise.graph.labels import Labels
from kinwise.history.columns import Review, columns
from kinwise.history.logs import History
from kinwise.history.model import HistoryModel, support
from kinwise.history.naming import Names
from kinwise.history.plan import LATEST, Plan
from kinwise.history.planning import SAMPLE_ROWS, complete, outline
from kinwise.kernels.history import NEVER
from kinwise.learning.boosting import MOST_ROUNDS, Boosted, boost, case_control_sample, hard_rows
from kinwise.learning.splits import forward_split
from kinwise.learning.targets import Target, fit_target
from kinwise.learning.trust import Design, Trust, assess
from kinwise.network import Network
from kinwise.schema.database import Table

# Features are read for a pool of the settled rows, and the trees are grown on the hardest of those.
POOL_CELLS, LEAST_POOL, MOST_POOL, MOST_GROWN_ON = 20_000_000, 50_000, 250_000, 50_000
HELD_SHARE = 0.2  # of the cases, in each forward split; at most as many are left out before it, for the label delay
FEWEST_FOR_ONE_SPLIT = 1_000  # rows outside the commonest class; with fewer there are two splits
# The first rows had little history to see and are the least like the next ones, so their weight rises from the least.
WARM_UP_SHARE, LEAST_EMPHASIS = 0.6, 0.1
UNCHECKED_ROUNDS = 50
# The held-out rows are cut into periods, to see how the score varies in time. Labels keep arriving, so it drifts
# less than a network's does: with these, the interval held in eight periods of five tables.
PERIODS, DRIFT_TRIALS = 3, 400
REVIEW_FOLDS = 8
FEWEST_EMPTY = 20
FEWEST_IN_RUNS, RUN_Z = 200, 5  # far beyond 1.96, since the rows of one run are not independent
SCOPE = "the rows that arrive next, with labels arriving as they have"
# The best mean over eight periods of five tables. Few columns for each split mattered most: ties say the same twice.
SETTINGS = {
    **{"max_depth": 4, "max_bin": 128, "colsample_bytree": 0.25, "colsample_bynode": 0.3},
    **{"reg_alpha": 3, "reg_lambda": 5, "min_child_weight": 0.5, "max_delta_step": 2},
}
FEWEST_COLUMNS_PER_TREE, FEWEST_COLUMNS_PER_SPLIT = 16, 5
# A weak signal in a few columns is lost among deep splits on random ones. Below this gain, plain trees are tried too.
WEAK_GAIN, PLAIN = 0.05, {"max_depth": 2, "colsample_bytree": 1, "colsample_bynode": 1, "min_child_weight": 5}
RATE, ROWS_FOR_RATE = 0.1, 20_000  # 0.15 cost small tables a point; more rows bear up to twice the rate


class Fitted(NamedTuple):
    model: HistoryModel
    trust: Trust
    top_ranks: np.ndarray | None


class Sample(NamedTuple):
    """Settled rows with their features."""

    nodes: np.ndarray
    weights: np.ndarray
    x: np.ndarray


class _Kept(NamedTuple):
    history: History
    tables: list[ref[Table]]
    network: ref[Network]  # whose labels it has

    @classmethod
    def of(cls, history: History, network: Network) -> "_Kept":
        assert network.database
        return cls(history, list(map(ref, network.database.tables.values())), ref(network))


# The latest history, so that predicting after fitting does not build it again. Only one is kept, for its size.
_latest: WeakKeyDictionary[Table, _Kept] = WeakKeyDictionary()


def is_dated(network: Network) -> bool:
    """Whether the network's nodes are rows with times, which this learner is for."""
    return network.database is not None and network.database.rows.times is not None


def history_of(network: Network, labels: Labels, plan: Plan) -> History:
    database = network.database
    if database is None or database.rows.times is None:
        raise InputError("The model was fitted on a dated table. Give this one its --time and its id columns too.")
    kept, label_times = _latest.pop(database.rows, None), network.nodes.label_times
    _latest.clear()
    if kept and kept.history.plan is plan and kept.tables == _Kept.of(kept.history, network).tables:
        history = kept.history if kept.network() is network else kept.history.relabelled(labels, label_times)
    else:
        del kept  # before the next is built
        history = History.of(plan, database, labels, label_times)
    _latest[database.rows] = _Kept.of(history, network)
    return history


def planned(network: Network, labels: Labels, sought: int, later: bool = False) -> History:
    """The network's history under a plan that is made for it."""
    assert network.database
    settled = labels.hiding(~network.settled)
    history = history_of(network, labels, outline(network.database, settled))
    spacing = columns(history, network.database.first_rows(network.database.rows, SAMPLE_ROWS))
    plan = complete(history.plan, spacing, settled, sought, later)
    if not plan.ids:
        raise InputError(
            "No row shares an id with an earlier one, and there are no attributes, so there is nothing to learn from. "
            "Name more columns with --shared or --attributes."
        )
    return history.under(plan)


def fit(network: Network, labels: Labels, sought: int, seed: int) -> Fitted:
    assert network.database
    if not _is_rare(labels, np.flatnonzero(network.settled)).any():
        raise InputError(
            "The rows that are older than the label delay are all of one class, so there is nothing to learn from. "
            "Give older rows or a shorter --label-delay, or a later --as-of if the labels have settled since."
        )
    history = planned(network, labels, sought, network.database.score_at == "now")
    nodes, weights = sampled(network, labels, np.flatnonzero(network.settled), history.plan, seed)
    if history.plan.is_reviewed:
        sample = _as_reviewed(network, history, nodes, weights, seed)
    else:
        sample = Sample(nodes, weights, columns(history, nodes))
    fitted = fit_sample(network, labels, history.plan, sample, seed)
    _latest[network.database.rows] = _Kept.of(history.under(fitted.model.plan), network)
    return fitted


def fit_sample(network: Network, labels: Labels, plan: Plan, sample: Sample, seed: int) -> Fitted:
    target, tied = fit_target(labels.hiding(~network.settled)), support(plan, sample.x)
    splits = forward_splits(network, labels, sample.nodes)
    model, boosted = learn(network, labels, target, plan, sample, splits, seed)

    held = np.concatenate([np.empty(0, int), *(rows for _, rows in splits)])
    parts = (boosted.checked(number).margins(sample.x[rows]) for number, (_, rows) in enumerate(splits))
    margins = np.vstack([np.empty((0, target.width), np.float32), *parts])
    truth, weights = labels.rows(sample.nodes[held]), sample.weights[held]
    if len(held):
        target = target.calibrated(margins, truth, weights, tied[held])
    outputs = target.outputs(margins, tied[held])
    times = _times(network)[sample.nodes[held]]
    periods = np.sort(times).searchsorted(times) * PERIODS // max(len(times), 1)
    design = Design(periods, next_block=True, drift_trials=DRIFT_TRIALS)
    trust = assess(target, outputs, truth, weights, len(held), _evidence(model), design=design)
    trust = trust if plan.is_reviewed else replace(trust, scope=SCOPE)
    top_ranks = target.top_ranks(outputs, truth, weights) if len(held) else None
    return Fitted(replace(model, target=target), trust, top_ranks)


def sampled(
    network: Network, labels: Labels, nodes: np.ndarray, plan: Plan, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    most = int(np.clip(POOL_CELLS // len(plan.ids), LEAST_POOL, MOST_POOL))
    return case_control_sample(labels, nodes, network.nodes.keys, most, seed=seed)


def _is_rare(labels: Labels, nodes: np.ndarray) -> np.ndarray:
    """Whether each node is outside the commonest class. Numbers and sets all are."""
    codes = labels.codes[nodes]
    return np.asarray((codes != np.bincount(codes, minlength=1).argmax()) | (labels.type != "class"))


def _times(network: Network) -> np.ndarray:
    assert network.nodes.times is not None
    return network.nodes.times


def forward_splits(network: Network, labels: Labels, nodes: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Places in `nodes`: earlier rows to learn from, and later ones to check on. The delay lies between, as in use."""
    times = _times(network)[nodes]
    # Shares are those of the rarer cases, which may all lie late in the history.
    telling = times[_is_rare(labels, nodes)]
    if not len(telling):
        return []
    count = 1 if len(telling) >= FEWEST_FOR_ONE_SPLIT else 2
    starts = np.quantile(telling, 1 - HELD_SHARE * np.arange(count, 0, -1), method="lower")
    gap = min(network.nodes.label_delay or 0, starts[0] - np.quantile(telling, 1 - HELD_SHARE * (count + 1)))
    splits = (forward_split(times, times + gap, start, stop) for start, stop in pairwise([*starts, np.inf]))
    return [
        (np.flatnonzero(~hidden), np.flatnonzero(late)) for late, hidden in splits if late.any() and not hidden.all()
    ]


def learn(
    network: Network,
    labels: Labels,
    target: Target,
    plan: Plan,
    sample: Sample,
    splits: Sequence[tuple[np.ndarray, np.ndarray]],
    seed: int,
    rounds: int = UNCHECKED_ROUNDS,
) -> tuple[HistoryModel, Boosted]:
    """An uncalibrated model. The sample's features are changed.

    Without splits, it goes as far as `rounds` would, in half as many steps.
    """
    x, y = sample.x, target.encode(labels.rows(sample.nodes))
    if target.exclusive and target.width == 2:
        plan = _with_runs_that_end(plan, x, y)
    few = np.sort(x[:: len(x) // 2_000 + 1], axis=0)
    typical = few[(~np.isnan(few)).sum(axis=0) // 2, np.arange(x.shape[1])]
    filled = np.isnan(x).sum(axis=0) < FEWEST_EMPTY
    np.copyto(x, np.where(filled, typical, np.nan), where=np.isnan(x))

    rows, stands_for = hard_rows(target, x, y, uniform(network.nodes.keys[sample.nodes], seed + 3), MOST_GROWN_ON, seed)
    times = _times(network)[sample.nodes]
    lateness = np.sort(times).searchsorted(times[rows], "right") / len(times)
    emphasis = np.clip(lateness / WARM_UP_SHARE, LEAST_EMPHASIS, 1)
    rate = np.clip(RATE * len(rows) / ROWS_FOR_RATE, RATE, 2 * RATE) * (1 if splits else 2)
    by_tree = min(max(SETTINGS["colsample_bytree"], FEWEST_COLUMNS_PER_TREE / x.shape[1]), 1)
    by_node = min(max(SETTINGS["colsample_bynode"], FEWEST_COLUMNS_PER_SPLIT / (by_tree * x.shape[1])), 1)
    grow = partial(
        boost,
        target,
        plan.ids,
        x[rows],
        y[rows],
        sample.weights[rows] * stands_for * emphasis,
        [(np.flatnonzero(np.isin(rows, early)), np.flatnonzero(np.isin(rows, late))) for early, late in splits],
        rounds=MOST_ROUNDS if splits else rounds // 2,
        as_sampled=False,
        drifting=True,
        directions=plan.directions,
        seed=seed,
    )
    settings = SETTINGS | {"colsample_bytree": by_tree, "colsample_bynode": by_node, "eta": rate}
    boosted = grow(settings=settings)
    if splits and boosted.gain < WEAK_GAIN:
        boosted = max(boosted, grow(settings=settings | PLAIN), key=lambda one: one.gain)
    return HistoryModel(plan, boosted.trees, target, typical, filled, float(network.nodes.now or 0)), boosted


def _with_runs_that_end(plan: Plan, x: np.ndarray, y: np.ndarray) -> Plan:
    """Lifts the constraint on the time since a tie's last negative, where long runs of positives plainly end.

    A tampered terminal is found and mended after some weeks. A further known case still never lowers a score.
    """
    readings = []
    for reading, start in zip(plan.readings, plan.starts, strict=False):
        features = list(reading.features)
        since = {one.category: place for place, one in enumerate(features) if one.statistic == "since"}
        for latest, one in enumerate(reading.features):
            if (one.statistic, one.level) == ("rate", LATEST) and (place := since.get(1 - one.category)) is not None:
                running = (x[:, start + latest] == 1) & (x[:, start + place] < NEVER / 2)
                if _long_runs_end(x[running, start + place], y[running, one.category]):
                    features[place] = replace(features[place], direction=0)
        readings.append(replace(reading, features=features))
    return replace(plan, readings=readings)


def _long_runs_end(lengths: np.ndarray, goes_on: np.ndarray) -> bool:
    """Whether the longest tenth go on less often than the middling ones, by a z-test of two proportions."""
    if len(lengths) < FEWEST_IN_RUNS:
        return False
    middle, long = np.quantile(lengths, [0.4, 0.9])
    middling, longest = goes_on[(lengths >= middle) & (lengths < long)], goes_on[lengths >= long]
    if not len(middling):
        return False
    share = goes_on[lengths >= middle].mean()
    error = np.sqrt(share * (1 - share) * (1 / len(middling) + 1 / len(longest)))
    return bool(middling.mean() - longest.mean() > RUN_Z * error)


def label_lag(network: Network) -> float:
    """How long before now the last label became known."""
    known = network.nodes.label_times
    return 0.0 if known is None or np.isnan(known).all() else max(float((network.nodes.now or 0) - np.nanmax(known)), 0)


def _as_reviewed(network: Network, history: History, nodes: np.ndarray, weights: np.ndarray, seed: int) -> Sample:
    """Each row is looked at after as long a wait as one of the rows to be predicted has had."""
    times, now, keys, lag = _times(network), network.nodes.now or 0, network.nodes.keys, label_lag(network)
    waits = np.sort(now - times[network.labels.codes < 0] if (network.labels.codes < 0).any() else now - times)
    waited = waits[(uniform(keys[nodes], seed + 1) * len(waits)).astype(int)]
    assert network.nodes.label_times is not None
    # A young row whose label has come early is no longer among those to predict.
    is_known = network.nodes.label_times[nodes] <= times[nodes] + waited - lag
    early = is_known & (waited < (network.nodes.label_delay or 0))
    nodes, weights, waited = nodes[~early], weights[~early], waited[~early]
    reviewed = np.minimum(times[nodes] + waited, now)
    # Where a row's own label would be in sight, a fold of the labels is hidden. The last fold hides none.
    folds = (uniform(keys, seed + 2) * REVIEW_FOLDS).astype(np.int8)
    own = np.where(network.nodes.label_times[nodes] <= reviewed - lag, folds[nodes], REVIEW_FOLDS)
    x = np.empty((len(nodes), len(history.plan.ids)), np.float32)
    for fold in np.unique(own):
        x[own == fold] = columns(history, nodes[own == fold], Review(reviewed[own == fold], lag, folds == fold))
    return Sample(nodes, weights, x)


def _evidence(model: HistoryModel) -> dict[str, float]:
    names, shares = Names(model.plan), Counter[str]()
    for topic, places in names.topics.items():
        shares[names.heading(topic)] += model.trees.gains[places].sum()
    return {name: float(share) for name, share in shares.items() if share}
