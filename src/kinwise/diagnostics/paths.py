"""The labelled pairs at the ends of paths: all of them, or a uniform sample when they are too many."""

from dataclasses import dataclass

import numpy as np

from kinwise.diagnostics.autocorrelation import vertex_values
from kinwise.graph.labels import Labels
from kinwise.graph.relation import Relation
from kinwise.kernels.sampling import follow_ranks

MOST_WALKS = 100_000  # a budget, which leaves a standard error of about 0.003 in a share of pairs


@dataclass(frozen=True, eq=False)
class Paths:
    """The two ends of paths that visit no node twice. Unless `sampled`, every such path is here, once."""

    first: np.ndarray
    second: np.ndarray
    via: np.ndarray  # the node or entity that the first step goes to
    total: float  # how many such paths the network has; an estimate if `sampled`
    sampled: bool


class Walks:
    """The walks that end on a labelled node. A step follows a link, or goes to another member of a shared entity."""

    def __init__(self, whole: Relation, labels: Labels) -> None:
        self.whole, self.labelled, self.nodes = whole, labels.codes >= 0, len(labels.codes)
        self._counts = [self.labelled.astype(np.float64)]
        self._onward: list[np.ndarray] = []

    def count(self, length: int) -> np.ndarray:
        """For each node, the number of walks of this length, counting those that turn back."""
        while len(self._counts) <= length:
            onward = vertex_values(self.whole, self._counts[-1], 0)
            if len(onward) > self.nodes:
                onward[self.nodes :] = self.whole.only(np.arange(self.nodes, len(onward))).sum(onward)
            self._onward.append(onward)
            self._counts.append(self.whole.sum(onward)[: self.nodes])
        return self._counts[length]

    def paths(self, length: int, rng: np.random.Generator) -> Paths:
        """Number the walks between labelled nodes, follow them all or a sample, and keep those that are paths."""
        starts = np.flatnonzero(self.labelled & (self.count(length) > 0))
        leaving = self.count(length)[starts]
        ends, walks = np.cumsum(leaving), float(leaving.sum())
        sampled = walks > MOST_WALKS
        rank = np.sort(rng.random(MOST_WALKS)) * walks if sampled else np.arange(walks)
        place = np.minimum(ends.searchsorted(rank, "right"), len(starts) - 1)
        visited, rank = [starts[place]], rank - (ends - leaving)[place]
        hops = []
        for remaining in range(length - 1, -1, -1):
            if sampled:  # drawn afresh, since the digits of one rank would not last for all the steps
                rank = rng.random(MOST_WALKS) * self._counts[remaining + 1][visited[-1]]
            reached, rank = self._step(visited[-1], rank, self._onward[remaining])
            hops.append(reached.copy())
            if len(shared := np.flatnonzero(reached >= self.nodes)):
                reached[shared], rank[shared] = self._step(reached[shared], rank[shared], self._onward[remaining])
            visited.append(reached)
        is_path = (np.diff(np.sort(visited, axis=0), axis=0) != 0).all(axis=0) & self.labelled[visited[-1]]
        total = walks * is_path.mean() / 2 if walks else 0.0
        if not sampled:
            is_path &= visited[0] < visited[-1]
        return Paths(visited[0][is_path], visited[-1][is_path], hops[0][is_path], float(total), sampled)

    def _step(self, at: np.ndarray, rank: np.ndarray, ways: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        order = np.lexsort((rank, at))
        rows, row = np.unique(at[order], return_inverse=True)
        block, left, reached = self.whole.rows(rows), rank[order], np.empty(len(at), np.int64)
        follow_ranks(block.indptr, block.indices, ways, row, left, reached)
        reached[order], left[order] = reached.copy(), left.copy()
        return reached, left
