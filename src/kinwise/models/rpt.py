"""The relational probability tree, as Neville and Jensen (2005) use it: tested splits on the group id."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kinwise.kernels.dense import row_sums
from kinwise.models.group_id import GroupIdModel


@dataclass(eq=False)
class ProbabilityTree(GroupIdModel):
    """Each split asks "is it group g?" for the g with the greatest chi-square, so the tree is a chain.

    It grows while that passes `significance`, divided by the number of groups that could have been chosen.
    """

    name: ClassVar[str] = "rpt"
    significance: float = 0.05
    max_depth: int = 1_000

    def _check_settings(self) -> None:
        super()._check_settings()
        self._require("significance", 0, 1)
        self._require("max_depth", 0, whole=True)

    def _estimate(self, counts: np.ndarray) -> np.ndarray:
        rest = np.arange(len(counts))
        for _ in range(self.max_depth):
            if (split := self._best_split(counts.take(rest, axis=0))) is None:
                break
            rest = np.delete(rest, split)
        leaves = counts.copy()
        leaves[rest] = counts[rest].sum(axis=0)
        # Laplace's correction, but towards the prior: a tree with no split then says just what the prior does.
        leaves += len(self.prior_) * self.prior_
        return leaves / row_sums(leaves)

    def _best_split(self, counts: np.ndarray) -> int | None:
        from scipy.special import chdtrc

        by_class = np.einsum("ij->j", counts)
        counts, by_class = counts[:, by_class > 0], by_class[by_class > 0]
        if min(counts.shape) < 2:
            return None
        sizes, total = row_sums(counts)[:, 0], by_class.sum()
        # Pearson's statistic for the table of one group against the rest. Rounded, so that noise cannot break a tie.
        within = np.einsum("ij,ij,j->i", counts, counts, total / by_class) / sizes - sizes
        chi_square = np.round(within * total / (total - sizes), 9).clip(0)
        best = int(chi_square.argmax())
        return best if chdtrc(len(by_class) - 1, chi_square[best]) < self.significance / len(counts) else None
