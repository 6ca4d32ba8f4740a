"""Class shares in nested groups, each shrunk to the group around it."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from kinwise.evidence.shrink import shrunk
from kinwise.evidence.signal import Seen, Signal
from kinwise.evidence.view import View
from kinwise.groups import find_groups

STRENGTH = 4.0


def group_estimates(seen: Seen) -> Iterator[Signal]:
    if seen.lean or not seen.network.relations:
        return
    labels, whole = seen.labels, seen.network.links.whole

    @cache
    def log_lift() -> np.ndarray:
        estimate = labels.shares
        for group in reversed(find_groups(seen.network).levels):
            counts = np.zeros((group.max() + 1, labels.n_classes), np.float32)
            np.add.at(counts, (group[labels.known], labels.codes[labels.known]), 1)
            estimate = shrunk(counts.take(group, axis=0), estimate, STRENGTH)
        return np.log(estimate / labels.shares)

    def read(view: View) -> np.ndarray:
        """Through its neighbours' groups, so that a node on a border hears both sides."""
        return view.sum(whole, log_lift()) / (view.strength(whole) + 1)

    yield Signal("groups", read)
