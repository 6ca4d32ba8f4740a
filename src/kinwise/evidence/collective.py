"""Shrinkage inside collective inference: unlabelled nodes take soft labels, which then count as the known ones do."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from kinwise.evidence.diffusion import spread, steps_needed
from kinwise.evidence.shrink import background, log_ratio, shrunk
from kinwise.evidence.signal import Seen, Signal
from kinwise.evidence.view import NodeView, View, sum_over
from kinwise.kernels.dense import rowwise, softmax
from kinwise.network import Relation

SHARPNESS = 2.0
LOCAL_STRENGTH = 5.0


def _soft_labels(seen: Seen, lean: np.ndarray) -> np.ndarray:
    """Probabilities from scores of any scale, with the known labels held fixed."""
    labels, sample = seen.labels, lean[:20_000]
    centre = sample.mean(axis=0)
    # Halfway between a scale per class and one for all: small classes get a voice, but not an equal one.
    scale = np.float32(SHARPNESS) / (np.sqrt(sample.std(axis=0) * (sample - centre).std()) + np.float32(1e-6))
    prior = np.log(labels.shares)
    soft = rowwise(lambda rows: softmax((rows - centre) * scale + prior), lean)
    soft[labels.known] = seen.one_hot.take(labels.known, axis=0)
    return soft


def _first_guess(seen: Seen) -> np.ndarray:
    walked = spread(seen, 3 if seen.lean else steps_needed(seen))
    return _soft_labels(seen, rowwise(walked.lean, walked.arrived))


def _passed_on(relation: Relation, soft: np.ndarray) -> np.ndarray:
    """What a neighbour says of itself; an entity says the mean of its members."""
    if not relation.is_membership:
        return soft
    return rowwise(np.divide, relation.back.sum(soft), np.maximum(relation.back.strength, np.float32(1e-6))[:, None])


def collective(seen: Seen) -> Iterator[Signal]:
    relations = seen.network.relations
    if not relations:
        return

    @cache
    def soft(rounds: int) -> np.ndarray:
        if not rounds:
            return _first_guess(seen)
        said, usual = messages(rounds - 1)
        return _soft_labels(
            seen, rowwise(lambda counts: shrunk(counts, usual, 1), sum_over(NodeView(seen.network), relations, said))
        )

    @cache
    def messages(rounds: int) -> tuple[list[np.ndarray], np.ndarray]:
        some = slice(20_000)
        reach = sum(relation.strength[some] for relation in relations)[:, None]
        return [_passed_on(r, soft(rounds)) for r in relations], background(soft(rounds)[some] * reach, seen.labels)

    def neighbours(view: View, rounds: int) -> np.ndarray:
        said, usual = messages(rounds)
        return rowwise(lambda counts: log_ratio(counts, usual, 1), sum_over(view, relations, said))

    def local(name: str, relation: Relation) -> Signal:
        @cache
        def estimates() -> np.ndarray:
            counts = relation.back.sum(soft(0))
            usual = background(counts, seen.labels)
            return rowwise(lambda rows: log_ratio(rows, usual, LOCAL_STRENGTH), counts)

        def read(view: View) -> np.ndarray:
            return rowwise(np.divide, view.sum(relation, estimates()), view.strength(relation) + 1)

        return Signal(f"collective local estimates: {name}", read)

    yield Signal("collective labels, first round", lambda view: neighbours(view, 0), prior=0.03)
    yield Signal("collective labels, later round", lambda view: neighbours(view, 1 if seen.lean else 3), prior=0.03)
    if not seen.lean:
        for name, relation in seen.relations():
            yield local(name, relation)
