"""Learning and inference under fixed hyperparameters."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinwise.graph.labels import Labels
from kinwise.kernels.dense import softmax
from kinwise.models.latent_groups.em import GroupCounts, Types, learn_types
from kinwise.models.latent_groups.mean_field import Rates
from kinwise.models.latent_groups.membership import Membership

UPPER_BOUNDS = {"soft": 1, "link_weight": 1, "attribute_weight": 1, "regroup": 100}


class Convergence(NamedTuple):
    restarts: int
    tolerance: float  # in nats per counted value
    link_tolerance: float  # in the mean change of a group's posterior
    most_steps: int


class State(NamedTuple):
    """What is known of one network."""

    membership: Membership
    posterior: np.ndarray  # a row per group, a column per type
    types: Types
    rates: Rates | None
    converged: bool


@dataclass(frozen=True)
class Hyperparameters:
    """The settings of `LatentGroups`, with none left open."""

    k: int
    soft: float
    link_weight: float
    attribute_weight: float
    regroup: int
    smoothing: float
    largest: int | None
    seed: int

    def is_sound(self, k: int) -> bool:
        """Whether fitting could have given these settings, with `k` types."""
        whole = all(type(value) is int and value >= 0 for value in (self.regroup, self.seed, self.largest or 0))
        return whole and self.k == k and all(0 <= getattr(self, name) <= most for name, most in UPPER_BOUNDS.items())

    def learn(self, membership: Membership, labels: Labels, convergence: Convergence) -> State:
        return self._alternate(membership, labels, None, None, convergence)

    def infer(
        self, membership: Membership, labels: Labels, types: Types, rates: Rates | None, convergence: Convergence
    ) -> State:
        """The groups' types, under parameters that stay as they are."""
        return self._alternate(membership, labels, types, rates, convergence)

    def class_probabilities(self, state: State, classes: int, rows: np.ndarray | None = None) -> np.ndarray:
        return state.membership.of_rows(state.posterior @ state.types.values[:, :classes], self.soft, rows)

    def _alternate(
        self, membership: Membership, labels: Labels, types: Types | None, rates: Rates | None, convergence: Convergence
    ) -> State:
        state = self._typed(membership, labels, types, rates, convergence)
        for _ in range(self.regroup):
            beliefs = self.class_probabilities(state, labels.n_classes)
            beliefs[labels.known] = np.eye(labels.n_classes)[labels.codes[labels.known]]
            membership = state.membership.regrouped(beliefs, self.largest, self.seed)
            state = self._typed(membership, labels, types, rates, convergence)
        return state

    def _typed(
        self, membership: Membership, labels: Labels, types: Types | None, rates: Rates | None, convergence: Convergence
    ) -> State:
        attributes = (self.attribute_weight * counts for counts in membership.attribute_counts)
        counts = [membership.label_counts(labels, self.soft), *attributes]
        data, converged = GroupCounts(np.hstack(counts), [part.shape[1] for part in counts], self.smoothing), True
        if types is None:
            types, converged = learn_types(
                data, self.k, convergence.restarts, self.seed, convergence.tolerance, convergence.most_steps
            )
        if not self.link_weight:
            return State(membership, softmax(data.scores(types)), types, rates, converged)
        limits = convergence.link_tolerance, convergence.most_steps
        return State(membership, *membership.link_terms.mean_field(data, types, rates, self.link_weight, *limits))
