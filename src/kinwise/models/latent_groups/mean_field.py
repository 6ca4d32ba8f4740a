"""The links' part of the likelihood, on the graph of groups, by mean-field variational inference.

Links are Poisson, as in the degree-corrected block model of Karrer and Newman (2011). Group `g` of type `s` expects
`room[g] * within[s]` links inside it, and `reach[g] * reach[h] * between[s, t]` to group `h` of type `t`. So the absent
links are counted from totals per type. Rates are 1 on average, which lets them carry over to another network.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from kinwise.graph.relation import Relation
from kinwise.groups.contraction import Graph
from kinwise.kernels.dense import softmax
from kinwise.models.latent_groups.em import GroupCounts, Types

# Parallel updates can oscillate, so they are damped, and more once they do. Not tuned: damping moves no fixed point.
FIRST_STEP_SIZE, LEAST_STEP_SIZE = 0.7, 0.1
# Half a link, given to every group and row so that none is ruled out from linking.
PSEUDO_LINKS = 0.5


class Rates(NamedTuple):
    within: np.ndarray
    between: np.ndarray


@dataclass(frozen=True, eq=False)
class LinkTerms:
    """The links inside and between groups, and how many each would have if types did not matter."""

    inner: np.ndarray
    room: np.ndarray
    crossing: Relation
    reach: np.ndarray

    @classmethod
    def of(cls, groups: Graph, rows: np.ndarray, degrees: bool) -> Self:
        """`rows` is each group's number of rows. With `degrees`, a node's chance to link grows with its degree."""
        outer = groups.links.strength.astype(np.float64)
        inner = np.maximum(groups.volume - outer, 0) / 2
        room, reach = (
            (groups.volume * (rows > 1), outer + PSEUDO_LINKS) if degrees else (rows * (rows - 1.0), rows * 1.0)
        )
        pairs = reach.sum() ** 2 - reach @ reach
        return cls(
            inner, room * inner.sum() / (room.sum() or 1), groups.links, reach * np.sqrt(outer.sum() / (pairs or 1))
        )

    def rates(self, posterior: np.ndarray, met: np.ndarray | None = None) -> Rates:
        """The M-step. `met` is `crossing.sum(posterior)`."""
        met = self.crossing.sum(posterior) if met is None else met
        reach = posterior * self.reach[:, None]
        totals = np.einsum("gt->t", reach)
        expected = np.maximum(np.outer(totals, totals) - reach.T @ reach, 0)
        return Rates(
            (self.inner @ posterior + 1) / (self.room @ posterior + 1), (posterior.T @ met + 1) / (expected + 1)
        )

    def field(self, posterior: np.ndarray, rates: Rates, met: np.ndarray) -> np.ndarray:
        """The expected log-likelihood of each group's links, present and absent, were it of each type."""
        reach = posterior * self.reach[:, None]
        exposed = self.reach[:, None] * (np.einsum("gt->t", reach) - reach)
        within = np.outer(self.inner, np.log(rates.within)) - np.outer(self.room, rates.within)
        return within + met @ np.log(rates.between) - exposed @ rates.between

    def mean_field(
        self, data: GroupCounts, types: Types, rates: Rates | None, weight: float, tolerance: float, most_steps: int
    ) -> tuple[np.ndarray, Types, Rates, bool]:
        """Posteriors under link terms raised to the power `weight`. Given no `rates`, the parameters are learned too.

        Also returns the parameters, and whether the mean change in a group's posterior fell below `tolerance`.
        """
        posterior, learned = softmax(scores := data.scores(types)), rates
        step_size, change = FIRST_STEP_SIZE, np.zeros_like(posterior)
        for _ in range(most_steps):
            met = self.crossing.sum(posterior)
            learned = self.rates(posterior, met) if rates is None else rates
            before, change = change, softmax(scores + weight * self.field(posterior, learned, met)) - posterior
            if np.einsum("gt,gt->", before, change) < 0:
                step_size = max(0.7 * step_size, LEAST_STEP_SIZE)
            posterior += step_size * change
            if np.abs(change).sum() < tolerance * len(change):
                return posterior, types, learned, True
            if rates is None:
                scores = data.scores(types := data.maximised(posterior))
        assert learned is not None
        return posterior, types, learned, False
