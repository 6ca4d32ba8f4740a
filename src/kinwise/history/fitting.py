"""Learns from the settled rows of a dated table, and checks the result on splits forward in time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinwise.caching import cached_on
from kinwise.errors import InputError
from kinwise.graph.hashing import uniform
from kinwise.graph.labels import Labels
from kinwise.history.columns import Review, columns
from kinwise.history.logs import History
from kinwise.history.model import HistoryModel, support
from kinwise.history.naming import Names
from kinwise.history.plan import LATEST, Plan
from kinwise.history.planning import complete, outline
from kinwise.kernels.history import NEVER
from kinwise.learning.boosting import Boosted, boost, case_control_sample
from kinwise.learning.targets import Target, fit_target
from kinwise.learning.trust import Trust, assess
from kinwise.network import Network

MOST_ROWS, MOST_CELLS, LEAST_ROWS = 120_000, 16_000_000, 20_000
NEGATIVES_PER_POSITIVE = 8
HELD_SHARE = 0.2  # of the sampled rows, in each forward split
FEWEST_FOR_ONE_SPLIT = 1_000  # rows outside the commonest class; with fewer there are two splits
LONGEST_GAP = 0.15  # of the settled history: the most that is left out before a split, for the label delay
UNCHECKED_ROUNDS = 50
PERIODS = 6
STUDENT = (np.nan, np.nan, 12.71, 4.30, 3.18, 2.78, 2.57)  # the 97.5% point for this many periods
REVIEW_FOLDS = 8
FEWEST_EMPTY = 20
SCOPE = "the rows that arrive next, with labels arriving as they have"
SETTINGS = {"eta": 0.1, "max_depth": 4, "max_bin": 128, "colsample_bytree": 0.4, "colsample_bynode": 0.6}


class Fitted(NamedTuple):
    model: HistoryModel
    trust: Trust
    top_ranks: np.ndarray | None


class Sample(NamedTuple):
    """Settled rows with their features."""

    nodes: np.ndarray
    weights: np.ndarray
    x: np.ndarray


class _Kept:
    """The history that a network was last fitted or scored with."""

    history: History | None = None


@cached_on(lambda network: network, 1)
def _kept(_network: Network) -> _Kept:
    return _Kept()


def is_dated(network: Network) -> bool:
    """Whether the network's nodes are rows with times, which this learner is for."""
    return network.database is not None and network.database.rows.times is not None


def history_of(network: Network, labels: Labels, plan: Plan) -> History:
    database, kept = network.database, _kept(network)
    if database is None or database.rows.times is None:
        raise InputError("The model was fitted on a dated table. Give this one its --time and its id columns too.")
    if (history := kept.history) is None or history.plan is not plan:
        history = kept.history = History.of(plan, database, labels, network.nodes.label_times)
    return history


def planned(network: Network, labels: Labels, sought: int) -> History:
    """The network's history under a plan that is made for it."""
    assert network.database
    history = history_of(network, labels, outline(network.database, labels))
    plan = complete(history, labels.hiding(~network.settled), sought, network.database.score_at == "now")
    if not plan.ids:
        raise InputError("No two rows share an id, and there are no attributes, so there is nothing to learn from.")
    return history.under(plan)


def fit(network: Network, labels: Labels, sought: int, seed: int) -> Fitted:
    history, target = planned(network, labels, sought), fit_target(labels.hiding(~network.settled))
    nodes, weights = sampled(network, labels, np.flatnonzero(network.settled), history.plan, seed)
    if history.plan.is_reviewed:
        sample = _as_reviewed(network, history, nodes, weights, seed)
    else:
        sample = Sample(nodes, weights, columns(history, history.row_of_node[nodes]))
    tied = support(history.plan, sample.x)
    splits = forward_splits(network, labels, sample.nodes)
    model, boosted = learn(network, labels, target, history.plan, sample, splits, seed)
    _kept(network).history = history.under(model.plan)

    held = np.concatenate([np.empty(0, int), *(rows for _, rows in splits)])
    margins = np.vstack([np.empty((0, target.width), np.float32), *boosted.held_out])
    truth, weights = labels.rows(sample.nodes[held]), sample.weights[held]
    if len(held):
        target = target.calibrated(margins, truth, weights, tied[held])
    outputs = target.outputs(margins, tied[held])
    trust = assess(target, outputs, truth, weights, 0, _evidence(model))
    if not np.isnan(trust.expected):
        trust = _allowing_for_change(trust, target, outputs, truth, weights, _times(network)[sample.nodes[held]])
    trust = replace(trust, scope=trust.scope if model.plan.is_reviewed else SCOPE)
    return Fitted(
        replace(model, target=target), trust, target.top_ranks(outputs, truth, weights) if len(held) else None
    )


def sampled(
    network: Network, labels: Labels, nodes: np.ndarray, plan: Plan, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    ratio = max(NEGATIVES_PER_POSITIVE, LEAST_ROWS / max(_outside_commonest(labels, nodes), 1))
    most = max(min(MOST_ROWS, MOST_CELLS // len(plan.ids)), LEAST_ROWS)
    return case_control_sample(labels, nodes, network.nodes.keys, most, ratio, seed)


def _outside_commonest(labels: Labels, nodes: np.ndarray) -> int:
    return len(nodes) - int(np.bincount(labels.codes[nodes], minlength=1).max()) * (labels.type == "class")


def _times(network: Network) -> np.ndarray:
    assert network.nodes.times is not None
    return network.nodes.times


def forward_splits(network: Network, labels: Labels, nodes: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Places in `nodes`: earlier rows to learn from, and later ones to check on. The delay lies between, as in use."""
    times = _times(network)[nodes]
    if not len(nodes):
        return []
    gap = min(network.nodes.label_delay or 0, LONGEST_GAP * np.ptp(times))
    count = 1 if _outside_commonest(labels, nodes) >= FEWEST_FOR_ONE_SPLIT else 2
    starts = np.quantile(times, 1 - HELD_SHARE * np.arange(count, 0, -1), method="lower")
    splits = [
        (np.flatnonzero(times + gap < start), np.flatnonzero((times >= start) & (times < stop)))
        for start, stop in zip(starts, [*starts[1:], np.inf], strict=True)
    ]
    return [(early, late) for early, late in splits if len(late) and _outside_commonest(labels, nodes[early])]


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
    """An uncalibrated model. `rounds` is for want of splits. The sample's features are changed."""
    x, y = sample.x, target.encode(labels.rows(sample.nodes))
    if target.exclusive and target.width == 2:
        plan = _with_runs_that_end(plan, x, y)
    few = np.sort(x[:: len(x) // 2_000 + 1], axis=0)
    typical = few[(~np.isnan(few)).sum(axis=0) // 2, np.arange(x.shape[1])]
    empty = np.isnan(x)
    filled = empty.sum(axis=0) < FEWEST_EMPTY
    np.copyto(x, typical, where=empty & filled)
    options = {"directions": plan.directions, "settings": SETTINGS, "seed": seed} | (
        {} if splits else {"rounds": rounds}
    )
    boosted = boost(target, plan.ids, x, y, sample.weights, splits, **options)
    return HistoryModel(plan, boosted.trees, target, typical, filled, float(network.nodes.now or 0)), boosted


def _with_runs_that_end(plan: Plan, x: np.ndarray, y: np.ndarray) -> Plan:
    """Lifts the constraint on the time since a tie's last negative, where long runs of positives plainly end.

    A stolen terminal is one that is found and fixed. A further known case still never lowers a score.
    """
    readings = []
    for reading, start in zip(plan.readings, plan.starts, strict=False):
        features = list(reading.features)
        at = {
            (one.statistic, one.category): place
            for place, one in enumerate(features)
            if one.statistic == "since" or one.level == LATEST
        }
        for sought in (
            sought for sought in (0, 1) if ("rate", sought) in at and ("since", 1 - sought) in at and reading.labels_of
        ):
            since = x[:, start + (place := at["since", 1 - sought])]
            running = (x[:, start + at["rate", sought]] == 1) & (since < NEVER / 2)
            if running.sum() >= 200:
                middle, late = np.quantile(since[running], [0.4, 0.9])
                rates = [y[running & part, sought] for part in ((since >= middle) & (since < late), since >= late)]
                if all(map(len, rates)):
                    drop, share = rates[0].mean() - rates[1].mean(), np.concatenate(rates).mean()
                    if drop > 5 * np.sqrt(share * (1 - share) * sum(1 / len(part) for part in rates)):
                        features[place] = replace(features[place], direction=0)
        readings.append(replace(reading, features=features))
    return replace(plan, readings=readings)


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
    early = (waited < (network.nodes.label_delay or 0)) & (
        network.nodes.label_times[nodes] <= times[nodes] + waited - lag
    )
    nodes, weights, waited = nodes[~early], weights[~early], waited[~early]
    reviewed, rows = np.minimum(times[nodes] + waited, now), history.row_of_node[nodes]
    # Where a row's own label would be in sight, a fold of the labels is hidden. The last fold hides none.
    folds = np.empty(len(times), np.int8)
    folds[history.row_of_node] = uniform(keys, seed + 2) * REVIEW_FOLDS
    own = np.where(network.nodes.label_times[nodes] <= reviewed - lag, folds[rows], REVIEW_FOLDS)
    x = np.empty((len(nodes), len(history.plan.ids)), np.float32)
    for fold in np.unique(own):
        x[own == fold] = columns(history, rows[own == fold], Review(reviewed[own == fold], lag, folds == fold))
    return Sample(nodes, weights, x)


def _evidence(model: HistoryModel) -> dict[str, float]:
    names, shares = Names(model.plan), Counter[str]()
    for topic, places in names.topics.items():
        shares[names.heading(topic)] += model.trees.gains[places].sum()
    return {name: float(share) for name, share in shares.items() if share}


def _allowing_for_change(
    trust: Trust, target: Target, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray, times: np.ndarray
) -> Trust:
    """Widens the interval to Student's prediction interval for one more period like the held-out ones."""
    scores = np.array(list(_scores_by_period(target, outputs, truth, weights, times)))
    if len(scores) < 3:
        return trust
    reach = float(STUDENT[len(scores)] * scores.std(ddof=1) * np.sqrt(1 + 1 / len(scores)))
    low = min(trust.low, max(trust.expected - reach, -np.inf if target.type == "number" else 0))
    return replace(trust, low=low, high=max(trust.high, min(trust.expected + reach, (3 + trust.high) / 4)))


def _scores_by_period(
    target: Target, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray, times: np.ndarray
) -> Iterator[float]:
    for rows in np.array_split(np.argsort(times, kind="stable"), PERIODS):
        sizes = target.class_counts(truth[rows])
        if len(rows) >= 10 and (len(sizes) != 2 or sizes.min() >= 5):
            yield target.estimate(outputs[rows], truth[rows], weights[rows], 1).score
