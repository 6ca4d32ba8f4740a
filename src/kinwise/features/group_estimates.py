"""Class shares in groups: nested ones, each shrunk to the group around it, and the best level shrunk to group types."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from kinwise.features.shrink import shrunk
from kinwise.features.signal import Seen, Signal
from kinwise.graph.labels import Labels
from kinwise.groups import find_groups, quick_groups
from kinwise.groups.partition import counts_by_group
from kinwise.kernels.dense import row_sums, softmax

STRENGTH = 4.0
# A type is the overall class shares, moved this far towards one class.
PURITIES = np.array([0.2, 0.55, 0.8, 0.95])
EM_STEPS = 25


def _counts(group: np.ndarray, labels: Labels) -> np.ndarray:
    return counts_by_group(group, labels.codes, labels.n_classes).astype(np.float32)


def _nested(levels: list[np.ndarray], labels: Labels) -> np.ndarray:
    """The class shares of each of the finest groups."""
    estimate, around = labels.shares[None], np.zeros_like(levels[0])
    for group in reversed(levels):
        counts = _counts(group, labels)
        parent = np.empty(len(counts), around.dtype)
        parent[group] = around
        estimate, around = shrunk(counts, estimate[parent], STRENGTH), group
    return estimate


def _typed(counts: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each group's expected class shares, after EM has found how common each purity is."""
    labelled = np.flatnonzero(row_sums(counts))
    purity, own = PURITIES[:, None], counts[labelled, None]
    lift = np.log1p(purity / ((1 - purity) * shares))
    fits = (
        own * lift + own.sum(axis=2, keepdims=True) * np.log1p(-purity) + np.log(shares)
    )  # groups x purities x classes
    by_purity = np.logaddexp.reduce(fits, axis=2)
    common = np.ones(len(PURITIES))
    for _ in range(EM_STEPS):
        common = softmax(by_purity + np.log(common)).sum(axis=0) + 1
    belief = softmax((fits + np.log(common)[:, None]).reshape(len(own), lift.size)).reshape(fits.shape)
    towards = PURITIES @ belief
    estimate = np.tile(shares, (len(counts), 1))
    estimate[labelled] = towards + (1 - row_sums(towards)) * shares
    return estimate


def group_estimates(seen: Seen) -> Iterator[Signal]:
    network, labels = seen.network, seen.labels
    if not network.relations or (groups := (quick_groups if seen.lean else find_groups)(network)) is None:
        return
    whole, group = network.links.whole, groups.levels[groups.best]

    @cache
    def nested() -> np.ndarray:
        return np.log(_nested(groups.levels, labels) / labels.shares).take(groups.levels[0], axis=0)

    @cache
    def typed() -> np.ndarray:
        return np.log(_typed(_counts(group, labels), labels.shares) / labels.shares)

    yield Signal("neighbours' groups", lambda view: view.sum(whole, nested()) / (view.strength(whole) + 1))
    yield Signal("own group's type", lambda view: view.of_group(group, typed()))
