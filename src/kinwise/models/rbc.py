"""The relational Bayes classifier, as Neville and Jensen (2005) use it: naive Bayes on the group id."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kinwise.kernels.dense import row_sums
from kinwise.models.group_id import GroupIdModel


@dataclass(eq=False)
class RelationalBayes(GroupIdModel):
    """p(y) times p(group|y), with `smoothing` labels of each class added to each group."""

    name: ClassVar[str] = "rbc"
    smoothing: float = 1.0

    def _check_settings(self) -> None:
        super()._check_settings()
        self._require("smoothing", 1e-9, 1e9)

    def _estimate(self, counts: np.ndarray) -> np.ndarray:
        smoothed = counts + self.smoothing
        joint = self.prior_ * smoothed / smoothed.sum(axis=0)
        return joint / row_sums(joint)
