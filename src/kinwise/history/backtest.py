"""Scores of many periods from one sweep."""

from collections.abc import Sequence

import numpy as np

from kinwise.graph.labels import Labels
from kinwise.history.columns import columns
from kinwise.history.fitting import Sample, history_of, learn, sampled
from kinwise.history.model import HistoryModel
from kinwise.kernels.threads import in_threads
from kinwise.learning.targets import Target
from kinwise.network import Network

LEAST_ROUNDS = 100  # the first period may have had too few rows to bear more


def backtest(
    network: Network, labels: Labels, first: HistoryModel, periods: Sequence[tuple[float, float]], seed: int
) -> list[tuple[np.ndarray, np.ndarray, Target]]:
    """Each period's nodes and their outputs at arrival, from trees grown on the rows that had settled before it.

    `first` was fitted before the first period. The later ones keep its features and its calibration.
    """
    history, times, known = history_of(network, labels, first.plan), network.nodes.times, network.nodes.label_times
    assert times is not None and known is not None
    settled = np.where(labels.codes < 0, np.inf, np.maximum(times + (network.nodes.label_delay or 0), known))
    samples = [sampled(network, labels, np.flatnonzero(settled < start), first.plan, seed) for start, _ in periods[1:]]
    every = np.unique(np.concatenate([np.empty(0, int), *(nodes for nodes, _ in samples)]))
    x = columns(history, every)
    rounds = max(first.trees.rounds, LEAST_ROUNDS)

    def refitted(drawn: tuple[np.ndarray, np.ndarray]) -> HistoryModel:
        sample = Sample(*drawn, x[every.searchsorted(drawn[0])])
        return learn(network, labels, first.target, first.plan, sample, (), seed, rounds)[0]

    found = []
    for model, (start, end) in zip([first, *in_threads(refitted, samples)], periods, strict=True):
        nodes = np.flatnonzero((times >= start) & (times < end))
        found.append((nodes, model.score(history, nodes)[0], model.target))
    return found
