"""Collective inference by relaxation labelling: unlabelled nodes take soft labels, which count as known ones do."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinwise.features.base import Feature, Observed, OnRelation, per_labels, with_and_without_weights
from kinwise.features.counts import member_means
from kinwise.features.diffusion import SHORT_WALK, RandomWalk, excess, spread, usual_mix
from kinwise.features.query import NodeQuery, Query, linked_sample, sum_over
from kinwise.features.shrinkage import background, log_ratio, shrunk
from kinwise.kernels.dense import rowwise, softmax
from kinwise.storage.records import record


def _soft_labels(observed: Observed, scores: np.ndarray, sharpness: float) -> np.ndarray:
    """Probabilities from scores of any scale, with the known labels held fixed."""
    labels, sample = observed.labels, scores[linked_sample(observed.network)]
    centre = sample.mean(axis=0)
    # Halfway between a scale per class and one for all, so that small classes count without counting equally.
    scale = np.float32(sharpness) / (np.sqrt(sample.std(axis=0) * (sample - centre).std()) + np.float32(1e-6))
    prior = np.log(labels.shares)
    soft = rowwise(lambda rows: softmax((rows - centre) * scale + prior), scores)
    soft[labels.known] = labels.rows(labels.known)
    return soft


def _first_guess(observed: Observed, walk: RandomWalk, sharpness: float) -> np.ndarray:
    arrived = spread(observed, walk)[1]
    usual = usual_mix(observed, arrived)
    return _soft_labels(observed, rowwise(lambda rows: excess(rows, usual), arrived), sharpness)


def _messages(observed: Observed, soft: np.ndarray) -> tuple[np.ndarray, ...]:
    """The usual class shares, and what is said over each relation."""
    relations, sample = observed.network.links.pooled, linked_sample(observed.network)
    reach = np.sum([relation.strength[sample] for relation in relations], axis=0)[:, None]
    said = (member_means(relation, soft) if relation.is_membership else soft for relation in relations)
    return background(soft[sample] * reach, observed.labels), *said


def relaxed_labels(observed: Observed, walk: RandomWalk, sharpness: float, rounds: int) -> np.ndarray:
    """The soft labels after some rounds. It goes on from the latest that were asked for, if it can."""
    network, reached = observed.network, _states(observed, walk, sharpness)

    def relaxed(usual: np.ndarray, *said: np.ndarray) -> np.ndarray:
        counts = sum_over(NodeQuery(network), network.links.pooled, said)
        return _soft_labels(observed, rowwise(lambda rows: shrunk(rows, usual, 1), counts), sharpness)

    done = max((count for count in reached if count <= rounds), default=0)
    soft = reached[done] if done in reached else _first_guess(observed, walk, sharpness)
    for _ in range(rounds - done):
        soft = relaxed(*_messages(observed, soft))
    return reached.setdefault(rounds, soft)


@per_labels
def _states(observed: Observed, walk: RandomWalk, sharpness: float) -> dict[int, np.ndarray]:
    return {}


@record("collective-labels")
@dataclass(frozen=True, eq=False)
class CollectiveLabels(Feature):
    """The neighbours' soft labels after some rounds, from a start by diffusion. Constants are from public networks."""

    family, title = "collective", "collective labels"

    walk: RandomWalk
    rounds: int = 3
    sharpness: float = 2.0

    def build(self, observed: Observed) -> Any:
        if not observed.network.relations:
            return None
        return _messages(observed, relaxed_labels(observed, self.walk, self.sharpness, self.rounds))

    def transform(self, state: Any, query: Query) -> np.ndarray:
        usual, *said = state
        return rowwise(lambda counts: log_ratio(counts, usual, 1), sum_over(query, query.network.links.pooled, said))


@record("settled-labels")
@dataclass(frozen=True, eq=False)
class SettledLabels(CollectiveLabels):
    """After further rounds, in which weak communities come to agree. Errors spread too, so both are offered."""

    title = "collective labels, settled"

    rounds: int = 9


@record("collective-estimates")
@dataclass(frozen=True, eq=False)
class CollectiveEstimates(OnRelation):
    """Local estimates that count soft labels too."""

    family, title = "collective", "collective local estimates"

    walk: RandomWalk
    sharpness: float = 2.0
    strength: float = 5.0

    def _guess(self, observed: Observed) -> np.ndarray:
        return relaxed_labels(observed, self.walk, self.sharpness, 0)

    def build(self, observed: Observed) -> Any:
        if (links := self.links_in(observed.network)) is None:
            return None
        counts = links.back.sum(self._guess(observed))
        usual = background(counts, observed.labels)
        return rowwise(lambda rows: log_ratio(rows, usual, self.strength), counts)

    def transform(self, state: Any, query: Query) -> np.ndarray:
        links = self.links_in(query.network)
        return rowwise(np.divide, query.sum(links, state), query.strength(links) + 1)


def fit_collective(observed: Observed, lean: bool) -> Iterator[Feature]:
    """In order of their rounds, so that each goes on from the one before."""
    network, walk = observed.network, RandomWalk()
    if not network.relations or observed.labels.type == "number":
        return
    if lean:
        yield CollectiveLabels(SHORT_WALK, rounds=1)
        return
    yield from (CollectiveEstimates(links.id, links.weighted, walk) for links in with_and_without_weights(network))
    yield from (CollectiveLabels(walk), SettledLabels(walk))
