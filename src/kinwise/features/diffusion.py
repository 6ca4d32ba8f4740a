"""Labels spread over many steps along every kind of link, centred as in Poisson learning (Calder et al., 2020)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from kinwise.features.base import Feature, Observed, per_labels
from kinwise.features.query import Query, linked_sample
from kinwise.graph.relation import Relation
from kinwise.kernels.dense import column_sums, row_sums, rowwise
from kinwise.kernels.threads import over_rows
from kinwise.storage.records import record

TINY = np.float32(1e-6)
ROUNDING = 1e-3  # of the typical mass: a walk that has mixed departs from the usual by less, and says nothing


def _step(whole: Relation, mass: np.ndarray, kept: np.ndarray) -> np.ndarray:
    summed = whole.sum(mass)
    over_rows(lambda rows: np.multiply(summed[rows], kept[rows], out=summed[rows]), len(summed))
    return summed


def _inverse_strength(whole: Relation) -> np.ndarray:
    return (1 / np.maximum(whole.strength, TINY))[:, None]


@record("random-walk")
@dataclass(frozen=True)
class RandomWalk:
    """It takes `reach` times the steps in which a walk meets some dozens of labels. Chosen on public networks."""

    reach: float = 6.0
    most_steps: int = 30
    decay: float = 0.95

    def steps(self, observed: Observed) -> int:
        degree = observed.network.links.whole.degree
        linked = max(int(np.count_nonzero(degree)), 1)
        hops = np.log(20 * linked / max(len(observed.labels.known), 1)) / np.log(max(degree.sum() / linked, 2.5))
        return int(np.clip(np.ceil(hops * self.reach), 3, self.most_steps))


SHORT_WALK = RandomWalk(reach=2.2, most_steps=12)


@per_labels
def spread(observed: Observed, walk: RandomWalk) -> tuple[np.ndarray, np.ndarray]:
    """The mass that each row of `links.whole` passes on, and what had arrived at each node one step earlier."""
    whole, labels = observed.network.links.whole, observed.labels
    inverse, sources = _inverse_strength(whole), labels.known[whole.degree[labels.known] > 0]
    if labels.values is None:
        seeded: Any = sources, labels.codes[sources]
        seeds = np.sqrt(inverse[sources, 0])
    else:
        seeded, seeds = sources, labels.rows(sources) * np.sqrt(inverse[sources])
    mass, kept = np.zeros((whole.shape[0], labels.n_classes), np.float32), np.float32(walk.decay) * inverse
    pooled, nodes, steps = observed.network.links.pooled, len(observed.network), walk.steps(observed) - 1
    if pooled and all(relation.is_membership for relation in pooled):
        # Mass goes from nodes to entities and back, so each step changes one side alone.
        for step in range(steps):
            if step % 2:
                parts = np.split(mass[nodes:], np.cumsum([relation.shape[1] for relation in pooled[:-1]], dtype=int))
                side, sums = slice(nodes), reduce(np.add, map(Relation.sum, pooled, parts))
            else:
                sent = mass[:nodes].copy()
                sent[seeded] += seeds
                side, sums = slice(nodes, None), np.vstack([relation.back.sum(sent) for relation in pooled])
            np.multiply(sums, kept[side], out=mass[side])
    else:
        for _ in range(steps):
            mass[seeded] += seeds
            mass = _step(whole, mass, kept)
    arrived = mass[:nodes].copy()
    mass[seeded] += seeds  # the query takes the last step
    return mass, arrived


def usual_mix(observed: Observed, arrived: np.ndarray) -> np.ndarray:
    shares = observed.labels.shares
    totals = column_sums(arrived) + 1e-20 * shares
    return (0.99 * totals / totals.sum() + 0.01 * shares).astype(np.float32)


def excess(mass: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The mass above or below each class's usual share."""
    return mass - row_sums(mass) * usual


@record("diffusion")
@dataclass(frozen=True, eq=False)
class Diffusion(Feature):
    """The excess mass at about unit length, so that a node far from every label still has an opinion."""

    family = title = "diffusion"

    walk: RandomWalk
    floor: float = 0.3  # an excess of this share of the typical length is scaled to a half

    def _masses(self, observed: Observed) -> tuple[np.ndarray, np.ndarray]:
        return spread(observed, self.walk)

    def build(self, observed: Observed) -> Any:
        passed_on, arrived = self._masses(observed)
        usual, sample = usual_mix(observed, arrived), arrived[linked_sample(observed.network)]
        typical = np.sqrt(row_sums(excess(sample, usual) ** 2).mean())
        return passed_on, usual, np.float32(self.floor * typical + ROUNDING * row_sums(sample).mean() + 1e-24)

    def transform(self, state: Any, query: Query) -> np.ndarray:
        (passed_on, usual, floor), whole = state, query.network.links.whole

        def normalised(total: np.ndarray, size: np.ndarray) -> np.ndarray:
            above = excess(total / size, usual)
            return above / (np.sqrt(row_sums(above * above)) + floor)

        return rowwise(normalised, query.sum(whole, passed_on), np.maximum(query.strength(whole), TINY))


@record("far-diffusion")
@dataclass(frozen=True, eq=False)
class FarDiffusion(Diffusion):
    """As far again with no fresh labels, so that the nearest label no longer drowns out those of a sparse region."""

    title = "diffusion, far out"

    floor: float = 0.03

    def _masses(self, observed: Observed) -> tuple[np.ndarray, np.ndarray]:
        whole, mass = observed.network.links.whole, spread(observed, self.walk)[0]
        inverse = _inverse_strength(whole)
        for _ in range(self.walk.steps(observed)):
            mass = _step(whole, mass, inverse)
        return mass, mass[: len(observed.network)]


def fit_diffusion(observed: Observed, lean: bool) -> Iterator[Feature]:
    yield from [Diffusion(SHORT_WALK)] if lean else [Diffusion(RandomWalk()), FarDiffusion(RandomWalk())]
