"""Local estimates from soft labels that pool relaxation labelling with the clusters of positions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kinwise.features.base import Feature, Observed, per_labels
from kinwise.features.collective import CollectiveEstimates, relaxed_labels
from kinwise.features.diffusion import RandomWalk
from kinwise.features.gaussian_mixture import MIXTURE, GaussianMixture
from kinwise.features.query import NodeQuery
from kinwise.features.spectral_embedding import fit_spectral_embedding
from kinwise.kernels.dense import rowwise, softmax
from kinwise.storage.records import record

LEAST_SHARE = np.float32(1e-3)  # so that neither guess can rule a class out


@record("pooled-estimates")
@dataclass(frozen=True, eq=False)
class PooledEstimates(CollectiveEstimates):
    """From the product of the two guesses, which err in different places. Constants are from public networks."""

    family, title = "position", "local estimates, with positions"
    self_trains = True

    strength: float = 2.0
    mixture: GaussianMixture = MIXTURE
    rounds: int = 3
    mixture_sharpness: float = 3.0
    power: float = 0.6  # of the product, since the two guesses share most of their evidence

    def _guess(self, observed: Observed) -> np.ndarray:
        settings = self.sharpness, self.rounds, self.mixture_sharpness, self.power
        return _pooled_guess(observed, self.walk, self.mixture, *settings)


@per_labels
def _pooled_guess(
    observed: Observed,
    walk: RandomWalk,
    mixture: GaussianMixture,
    sharpness: float,
    rounds: int,
    mixture_sharpness: float,
    power: float,
) -> np.ndarray:
    labels, prior = observed.labels, np.log(observed.labels.shares)

    def pooled(relaxed: np.ndarray, scores: np.ndarray) -> np.ndarray:
        product = (relaxed + LEAST_SHARE) * (softmax(np.float32(mixture_sharpness) * scores + prior) + LEAST_SHARE)
        return softmax(np.float32(power) * np.log(product))

    scores = mixture.transform(mixture.build(observed), NodeQuery(observed.network))
    soft = rowwise(pooled, relaxed_labels(observed, walk, sharpness, rounds), scores)
    soft[labels.known] = labels.rows(labels.known)
    return soft


def fit_positions(observed: Observed, lean: bool) -> Iterator[Feature]:
    """The regressions on the embedding and, for classes, the features that its clusters give."""
    relations = observed.network.relations if observed.labels.values is None and not lean else []
    yield from (PooledEstimates(links.id, False, RandomWalk()) for links in relations)
    yield from fit_spectral_embedding(observed, lean)
    yield from [MIXTURE] * bool(relations)
