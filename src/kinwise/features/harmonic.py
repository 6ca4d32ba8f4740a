"""Evidence at any range, for roads, grids and chains, where a walk of a few dozen steps meets no label.

The harmonic function of Zhu, Ghahramani and Lafferty (2003) is solved by cascadic multigrid (Bornemann and Deuflhard,
1996), with the nested groups as the coarse levels. That takes a few passes over the links, however long the paths are.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kinwise.caching import per_links
from kinwise.features.base import Feature, Observed
from kinwise.features.counts import labels_are_sparse, labels_within_two_steps
from kinwise.features.groups import class_counts
from kinwise.features.query import Query
from kinwise.graph.labels import Labels
from kinwise.graph.relation import Relation
from kinwise.groups import LouvainSettings, find_groups
from kinwise.groups.settings import DEFAULTS
from kinwise.groups.ties import ties_of
from kinwise.kernels.dense import rowwise
from kinwise.kernels.solve import conjugate_gradients
from kinwise.network import Network
from kinwise.storage.records import record

# Paths are long where the coarsest groups hold this share of the links. Spatial networks measure over 0.9 and citation
# networks about 0.85. Social networks measure under 0.7, and there the coarse levels cost much and add nothing.
LEAST_INSIDE = 0.8
FEW_WITHIN_TWO_STEPS = 0.5  # most nodes then have no label that near
TINY = np.float32(1e-6)


class Level(NamedTuple):
    group: np.ndarray  # for each row of `links.whole`
    links: Relation  # between the groups
    parent: np.ndarray  # each group's place in the next coarser level


@per_links(1)
def _levels(network: Network, settings: LouvainSettings) -> list[Level]:
    """From the network's own rows to the coarsest groups."""
    graph = ties_of(network)
    levels, below = [], np.arange(len(graph), dtype=np.int32)
    for group in find_groups(network, settings=settings).levels:
        parent = np.empty(len(graph), np.int32)
        parent[below] = group
        levels.append(Level(below, graph.links, parent))
        graph, below = graph.contracted(parent), group
    return [*levels, Level(below, graph.links, np.zeros(len(graph), np.int32))]


@per_links(1)
def _has_long_paths(network: Network) -> bool:
    return ties_of(network).contracted(find_groups(network).levels[-1]).inside >= LEAST_INSIDE


@record("harmonic")
@dataclass(frozen=True, eq=False)
class Harmonic(Feature):
    """The log ratio to the usual shares of the class that a random walk meets first.

    The constants were chosen on generated grids, chains and nearest-neighbour graphs.
    """

    family = title = "long range"

    louvain: LouvainSettings
    alone: bool = False  # whether labels are so far apart that little else can speak
    anchor: float = 10.0  # a label holds its row this many times as firmly as the row's links do
    steps: int = 8
    coarsest_steps: int = 200
    floor: float = 0.02

    @property
    def usual_weight(self) -> float:  # type: ignore[override]
        return float(self.alone)

    def build(self, observed: Observed) -> Any:
        if not observed.network.relations:
            return None
        labels, levels = observed.labels, _levels(observed.network, self.louvain)
        x = np.zeros((1, labels.n_classes), np.float32)
        for level in reversed(levels):
            steps = self.coarsest_steps if level is levels[-1] else self.steps
            x = self._improved(x.take(level.parent, axis=0), level, labels, steps)
        return x, labels.shares

    def _improved(self, x: np.ndarray, level: Level, labels: Labels, steps: int) -> np.ndarray:
        """Departures from the class shares, after some steps of conjugate gradients under Jacobi scaling."""
        links, strength = level.links, level.links.strength[:, None]
        labelled = np.bincount(level.group[labels.known], minlength=len(x)).astype(np.float32)[:, None]
        anchor = np.float32(self.anchor) * np.maximum(strength, 1)
        diagonal = strength + anchor * labelled + TINY
        residual = anchor * (class_counts(level.group, labels) - labelled * labels.shares) + links.sum(x) - diagonal * x
        scale = 1 / np.sqrt(diagonal)
        step, _ = conjugate_gradients(
            lambda v: v - scale * links.sum(scale * v), scale * residual, steps=steps, tolerance=1e-3
        )
        return x + scale * step

    def transform(self, state: Any, query: Query) -> np.ndarray:
        (departures, shares), whole, floor = state, query.network.links.whole, np.float32(self.floor)

        def log_ratio(total: np.ndarray, size: np.ndarray) -> np.ndarray:
            return np.log((np.maximum(total / size + shares, 0) + floor) / (shares + floor))

        return rowwise(log_ratio, query.sum(whole, departures), np.maximum(query.strength(whole), TINY))


def fit_harmonic(observed: Observed, lean: bool) -> Iterator[Feature]:
    network = observed.network
    if network.relations and labels_are_sparse(network) and _has_long_paths(network):
        yield Harmonic(DEFAULTS, labels_within_two_steps(network) < FEW_WITHIN_TWO_STEPS)
