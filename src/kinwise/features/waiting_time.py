"""What having no label yet says, where the labels of one class come sooner, as chargebacks do.

By Bayes' rule, a node's odds of a class fall with the share of that class whose labels would have come by now.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinwise.features.base import OWN, Breakdown, Feature, Observed
from kinwise.features.query import Query
from kinwise.features.ties import Ties
from kinwise.storage.records import record

WAITING = "time without a label"
FEWEST_EARLY = 3  # labels, to show that early ones are being recorded


@record("waiting-time")
@dataclass(frozen=True, eq=False)
class WaitingTime(Feature):
    """The log of each class's empirical survival function of the label's delay, at the node's age."""

    family = title = "waiting time"
    usual_weight = 1.0

    def build(self, observed: Observed) -> Any:
        nodes, labels, examples = observed.network.nodes, observed.labels, observed.examples
        if nodes.times is None or nodes.label_times is None or nodes.now is None or labels.values is not None:
            return None
        ages, delays = nodes.now - nodes.times, nodes.label_times - nodes.times
        dated = examples.known[~np.isnan(delays[examples.known])]
        if not len(dated):
            return None
        # Only in the time before the usual label comes is the lack of one a clue.
        young = ages < np.median(delays[dated])
        if np.count_nonzero(young & (labels.codes >= 0)) < FEWEST_EARLY:
            return None
        scores, dated = np.zeros((len(ages), labels.n_classes), np.float32), dated[~young[dated]]
        for code in range(labels.n_classes):
            own = np.sort(delays[dated[labels.codes[dated] == code]])
            scores[young, code] = np.log((len(own) - own.searchsorted(ages[young], "right") + 1) / (len(own) + 1))
        return scores

    def transform(self, state: Any, query: Query) -> np.ndarray:
        return query.own(state)

    def breakdown(self, state: Any, ties: Ties, direction: np.ndarray, weight: float, total: np.ndarray) -> Breakdown:
        return Breakdown(0, {(OWN, WAITING): total})


def fit_waiting_time(observed: Observed, lean: bool) -> Iterator[Feature]:
    if (feature := WaitingTime()).build(observed) is not None:
        yield feature
