"""What `rbc` and `rpt` share: the id of a node's group is its only attribute."""

from dataclasses import dataclass

import numpy as np

from kinwise.errors import InputError
from kinwise.groups.finding import METHODS, find_groups, observed_groups
from kinwise.models.prior import PriorModel
from kinwise.network import Labels, Network


@dataclass(eq=False)
class GroupIdModel(PriorModel):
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
        if self.groups in METHODS:
            group = find_groups(network, self.groups, seed=self.seed).chosen
        else:
            group = observed_groups(network, self.groups).chosen
        by_group = np.tile(self.prior_, (int(group.max()) + 1, 1))
        seen, position = np.unique(group[labels.known], return_inverse=True)
        if len(seen):
            counts = np.zeros((len(seen), labels.n_classes))
            np.add.at(counts, (position, labels.codes[labels.known]), 1)
            by_group[seen] = self._estimate(counts)
        return by_group.take(group, axis=0)

    def _estimate(self, counts: np.ndarray) -> np.ndarray:
        """Class probabilities for each group that has a label, from its number of labels in each class."""
        raise NotImplementedError
