"""Connected components, in a few passes over the links however long the paths are."""

import numpy as np

from kinwise.graph.relation import Relation
from kinwise.kernels.sums import least_neighbour


def components(relation: Relation, joined: np.ndarray | None = None) -> np.ndarray:
    """A number per row of a symmetric relation, shared by connected rows. Those connected to `joined` get 0.

    Trees hook onto their least neighbouring root and are flattened, as in Shiloach and Vishkin's algorithm.
    """
    parent = np.arange(relation.shape[0] + 1, dtype=np.int32)  # row i is i + 1, which leaves 0 free
    if joined is not None:
        parent[joined + 1] = 0
    while True:
        root = parent[1:].copy()
        least = relation.run(least_neighbour, np.empty_like(root), root)
        hooking = np.flatnonzero(least < root)
        if not len(hooking):
            return root
        np.minimum.at(parent, root[hooking], least[hooking])
        while not np.array_equal(grandparent := parent.take(parent), parent):
            parent = grandparent
