"""What `rbc` and `rpt` share: the id of a node's group is its only attribute."""

from dataclasses import dataclass

import numpy as np

from kinwise.errors import InputError
from kinwise.graph.labels import Labels
from kinwise.groups.finding import METHODS, named_groups
from kinwise.groups.partition import counts_by_group
from kinwise.models.prior import PooledModel, PriorModel
from kinwise.network import Network


@dataclass(eq=False)
class GroupIdModel(PriorModel, PooledModel):
    """`groups` is `modularity`, `spectral`, or the name of a column of the nodes table.

    Ids mean nothing in another network, so labels are counted when predicting. A group with none gets the prior.
    """

    groups: str = "modularity"
    seed: int = 0

    def _check_settings(self) -> None:
        self._require("seed", 0, whole=True)
        if not isinstance(self.groups, str):
            raise InputError(
                f"{self.name}: groups must be {', '.join(METHODS)} or a column's name, not {self.groups!r}."
            )

    def _predict(self, network: Network, labels: Labels) -> np.ndarray:
        group = named_groups(network, self.groups, seed=self.seed).chosen
        counts = counts_by_group(group, labels.codes, labels.n_classes)
        by_group, seen = np.tile(self.prior_, (len(counts), 1)), counts.any(axis=1)
        if seen.any():
            by_group[seen] = self._estimate(counts[seen].astype(float))
        return by_group.take(group, axis=0)

    def _estimate(self, counts: np.ndarray) -> np.ndarray:
        """Class probabilities for each group that has a label, from its number of labels in each class."""
        raise NotImplementedError
