"""Shrinkage inside collective inference: unlabelled nodes take soft labels, which then count as the known ones do."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from kinwise.features.counts import member_means
from kinwise.features.diffusion import SAMPLE_ROWS, spread
from kinwise.features.shrink import background, log_ratio, shrunk
from kinwise.features.signal import Seen, Signal
from kinwise.features.view import NodeView, View, sum_over
from kinwise.graph.relation import Relation
from kinwise.kernels.dense import rowwise, softmax

SHARPNESS = 2.0
LOCAL_STRENGTH = 5.0


def _soft_labels(seen: Seen, lean: np.ndarray) -> np.ndarray:
    """Probabilities from scores of any scale, with the known labels held fixed."""
    labels, sample = seen.labels, lean[:SAMPLE_ROWS]
    centre = sample.mean(axis=0)
    # Halfway between a scale per class and one for all: small classes get a voice, but not an equal one.
    scale = np.float32(SHARPNESS) / (np.sqrt(sample.std(axis=0) * (sample - centre).std()) + np.float32(1e-6))
    prior = np.log(labels.shares)
    soft = rowwise(lambda rows: softmax((rows - centre) * scale + prior), lean)
    soft[labels.known] = seen.one_hot.take(labels.known, axis=0)
    return soft


def _passed_on(relation: Relation, soft: np.ndarray) -> np.ndarray:
    """What a neighbour says of itself; an entity says the mean of its members."""
    return member_means(relation, soft) if relation.is_membership else soft


def collective(seen: Seen) -> Iterator[Signal]:
    relations = seen.network.relations
    if not relations:
        return

    def first_guess() -> np.ndarray:
        return _soft_labels(seen, rowwise(spread(seen).lean, spread(seen).arrived))

    def messages(soft: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        reach = np.sum([relation.strength[:SAMPLE_ROWS] for relation in relations], axis=0)[:, None]
        return [_passed_on(r, soft) for r in relations], background(soft[:SAMPLE_ROWS] * reach, seen.labels)

    def relaxed(said: list[np.ndarray], usual: np.ndarray) -> np.ndarray:
        counts = sum_over(NodeView(seen.network), relations, said)
        return _soft_labels(seen, rowwise(lambda rows: shrunk(rows, usual, 1), counts))

    @cache
    def settled() -> tuple[list[np.ndarray], np.ndarray]:
        said, usual = messages(first_guess())
        for _ in range(1 if seen.lean else 3):
            said, usual = messages(relaxed(said, usual))
        return said, usual

    def neighbours(view: View) -> np.ndarray:
        said, usual = settled()
        return rowwise(lambda counts: log_ratio(counts, usual, 1), sum_over(view, relations, said))

    def local(name: str, relation: Relation) -> Signal:
        @cache
        def estimates() -> np.ndarray:
            counts = relation.back.sum(seen.once("first guess", first_guess))
            usual = background(counts, seen.labels)
            return rowwise(lambda rows: log_ratio(rows, usual, LOCAL_STRENGTH), counts)

        def read(view: View) -> np.ndarray:
            return rowwise(np.divide, view.sum(relation, estimates()), view.strength(relation) + 1)

        return Signal(f"collective local estimates: {name}", read)

    yield Signal("collective labels", neighbours)
    if not seen.lean:
        for name, relation in seen.relations():
            yield local(name, relation)
