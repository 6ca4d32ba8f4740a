"""Holding out forward in time, where the nodes to predict are newer than the labelled ones.

This is rolling-origin evaluation (Tashman, 2000). Each fold replays today's task at an earlier moment: it sees the ties
and the labels that existed then, and scores the nodes that were still waiting for their labels.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kinwise.graph import blocks as row_blocks
from kinwise.graph.labels import Labels
from kinwise.learning.splits import Fold, forward_split
from kinwise.network import Network

FOLDS, LEAN_FOLDS = 5, 3  # each repeats the work that reads no label
# A fold spans as long as the nodes to predict do, but holds at least and at most these shares of the labels.
LEAST_SHARE, MOST_SHARE = 0.04, 0.2
LEAST_LEFT = 0.35  # of the labels, for the earliest fold to learn from
DISCOUNT = 0.5  # of a period's weight, against that of the next
LEAST_NEWER = 0.5  # of the nodes to predict
FEWEST_LABELS = 100


class Forward(NamedTuple):
    folds: list[Fold]
    periods: list[tuple[float, float]]  # each fold scores the nodes after the first moment, as of the second
    times: np.ndarray
    teaching: np.ndarray
    unmatched: float

    @property
    def importance(self) -> np.ndarray:
        """Rates drift, so recent periods stand in better for the next."""
        importance = np.zeros(len(self.times))
        for number, fold in enumerate(self.folds):
            importance[fold.scored] = DISCOUNT**number
        return importance


def arrival_times(network: Network) -> np.ndarray | None:
    """Each node's own time or, without those, that of its first tie. NaN for a node that has always existed."""
    if network.nodes.times is not None:
        return network.nodes.times
    sides = [
        side
        for layer in network.links.layers
        for side in (layer.forward, layer.backward if layer.entities is None else None)
        if layer.dated and side is not None
    ]
    return np.fmin.reduce([np.concatenate(side.map(row_blocks.first_times)) for side in sides]) if sides else None


def forward_folds(network: Network, labels: Labels, lean: bool) -> Forward | None:
    """None unless most of the nodes to predict came after the labelled ones."""
    settled = network.settled & (labels.codes >= 0)
    if settled.sum() < FEWEST_LABELS or (times := arrival_times(network)) is None:
        return None
    # Where labels come late, one class may be known sooner. The commonest class shows how far all are known.
    commonest = settled & (labels.codes == np.bincount(labels.codes[settled]).argmax())
    known_times, waiting = (np.sort(times[rows & ~np.isnan(times)]) for rows in (commonest, labels.codes < 0))
    if len(known_times) < commonest.sum() / 2:
        return None
    frontier = known_times[int(0.995 * len(known_times))]
    if len(newer := waiting[waiting > frontier]) <= LEAST_NEWER * len(waiting):
        return None
    teaching = settled & ~(times > frontier)
    cuts = _cuts(np.sort(times[teaching & ~np.isnan(times)]), newer[-1] - frontier, LEAN_FOLDS if lean else FOLDS)
    known_at = np.full(len(times), np.nan) if network.nodes.label_times is None else network.nodes.label_times
    # A label after the frontier shows that its class can be known that soon, as a chargeback can.
    early = np.bincount(labels.codes[(labels.codes >= 0) & (times > known_times[-1])], minlength=labels.n_classes) > 0
    comes_early = early[labels.codes] & ~np.isnan(known_at)
    folds, periods = [], []
    for moment, start in pairwise(cuts):
        first, stop = np.nextafter([start, moment], np.inf)
        due = np.where((times > start) & ~comes_early, np.inf, known_at)
        scored, hidden = forward_split(times, due, first, stop, as_of=stop)
        scored, hidden = scored & teaching, hidden & (labels.codes >= 0)
        if scored.any() and (~hidden & teaching).sum() >= FEWEST_LABELS // 5:
            folds.append(Fold(np.flatnonzero(scored), np.flatnonzero(hidden)))
            periods.append((start, moment))
    if not folds:
        return None
    # Nodes much further from the labels than any fold reaches have no stand-in.
    unmatched = float(np.mean(newer > frontier + 2 * max(a - b for a, b in pairwise(cuts)))) if len(cuts) > 1 else 0.0
    return Forward(folds, periods, times, teaching, unmatched)


def _cuts(times: np.ndarray, span: float, most: int) -> list[float]:
    """Moments from the latest of the ascending `times` backwards, about `span` apart."""
    cuts, size = [float(times[-1])], len(times)
    while len(cuts) <= most and (stop := int(times.searchsorted(cuts[-1], "right"))) > LEAST_LEFT * size:
        wanted = stop - int(times.searchsorted(cuts[-1] - span, "right"))
        rows = int(np.clip(wanted, LEAST_SHARE * size, MOST_SHARE * size))
        if not (start := min(stop - rows, int(times.searchsorted(cuts[-1])))) > 0:  # rows of one time stay together
            break
        cuts.append(float(times[start - 1]))
    return cuts
