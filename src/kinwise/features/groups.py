"""Class shares in groups: nested ones, each shrunk to the group around it, and the best level shrunk to group types."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinwise.features.base import GROUPS, Feature, Observed
from kinwise.features.counts import labels_are_sparse
from kinwise.features.query import Query
from kinwise.features.shrinkage import shrunk
from kinwise.graph.labels import Labels
from kinwise.groups import Groups, LouvainSettings, find_groups, quick_groups
from kinwise.groups.partition import count, counts_by_group
from kinwise.groups.settings import DEFAULTS
from kinwise.kernels.dense import row_sums, softmax
from kinwise.network import Network
from kinwise.storage.records import record

FIRST_SETTINGS = LouvainSettings()  # those of a saved model that names none


def _groups(network: Network, quick: bool, settings: LouvainSettings) -> Groups | None:
    return (quick_groups if quick else find_groups)(network, settings=settings) if network.relations else None


def class_counts(group: np.ndarray, labels: Labels) -> np.ndarray:
    if labels.values is None:
        return counts_by_group(group, labels.codes, labels.n_classes).astype(np.float32)
    sums = [np.bincount(group[labels.known], column, count(group)) for column in labels.rows(labels.known).T]
    return np.stack(sums, axis=1, dtype=np.float32)


@record("nested-groups")
@dataclass(frozen=True, eq=False)
class NestedGroups(Feature):
    """Hierarchical shrinkage down the levels of groups, averaged over a node's neighbours."""

    family = remainder = GROUPS
    title = "neighbours' groups"

    quick: bool
    strength: float = 4.0  # chosen on public networks
    louvain: LouvainSettings = FIRST_SETTINGS

    def build(self, observed: Observed) -> Any:
        if (groups := _groups(observed.network, self.quick, self.louvain)) is None:
            return None
        labels = observed.labels
        estimate, around = labels.shares[None], np.zeros_like(groups.levels[0])
        for group in reversed(groups.levels):
            counts = class_counts(group, labels)
            parent = np.empty(len(counts), around.dtype)
            parent[group] = around
            estimate, around = shrunk(counts, estimate[parent], self.strength), group
        return np.log(estimate / labels.shares).take(groups.levels[0], axis=0)

    def transform(self, state: Any, query: Query) -> np.ndarray:
        whole = query.network.links.whole
        return query.sum(whole, state) / (query.strength(whole) + 1)


@record("group-type")
@dataclass(frozen=True, eq=False)
class GroupType(Feature):
    """A latent group model (Neville and Jensen, 2005) whose types are the class shares, moved towards one class."""

    family = remainder = GROUPS
    title = "own group's type"
    odds = 0.15  # a few groups decide it, so it is often lucky

    quick: bool
    purities: tuple[float, ...] = (0.2, 0.55, 0.8, 0.95)  # how far they are moved; a grid from mixed to nearly pure
    steps: int = 25
    louvain: LouvainSettings = FIRST_SETTINGS

    def build(self, observed: Observed) -> Any:
        if (groups := _groups(observed.network, self.quick, self.louvain)) is None:
            return None
        group, shares = groups.levels[groups.best], observed.labels.shares
        estimate = _typed(class_counts(group, observed.labels), shares, np.array(self.purities), self.steps)
        return group, np.log(estimate / shares)

    def transform(self, state: Any, query: Query) -> np.ndarray:
        return query.of_group(*state)


def _typed(counts: np.ndarray, shares: np.ndarray, purities: np.ndarray, steps: int) -> np.ndarray:
    """Each group's expected class shares, after EM has found how common each purity is."""
    labelled = np.flatnonzero(row_sums(counts))
    purity, own = purities[:, None], counts[labelled, None]
    lift = np.log1p(purity / ((1 - purity) * shares))
    # Groups x purities x classes.
    fits = own * lift + own.sum(axis=2, keepdims=True) * np.log1p(-purity) + np.log(shares)
    likelihood = softmax(fits.reshape(len(own), lift.size)).reshape(fits.shape)
    by_purity, common = np.einsum("gpc->gp", likelihood), np.ones(len(purities))
    for _ in range(steps):
        common = common * (1 / (by_purity @ common) @ by_purity) + 1
    towards = np.einsum("p,gpc->gc", purities * common, likelihood) / (by_purity @ common)[:, None]
    estimate = np.tile(shares, (len(counts), 1))
    estimate[labelled] = towards + (1 - row_sums(towards)) * shares
    return estimate


def fit_groups(observed: Observed, lean: bool) -> Iterator[Feature]:
    # Only large groups pool enough of a few labels, so then the search goes on however long it takes.
    quick = lean and not labels_are_sparse(observed.network)
    if _groups(observed.network, quick, DEFAULTS) is not None:
        yield NestedGroups(quick, louvain=DEFAULTS)
        if observed.labels.type != "number":
            yield GroupType(quick, louvain=DEFAULTS)
