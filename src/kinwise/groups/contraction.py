"""The graph of groups: one row per group, and the total weight of the links between each two."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from kinwise.graph import blocks as row_blocks
from kinwise.graph.blocks import LINKS_PER_BLOCK, Block, LocalBlocks, balanced_cuts
from kinwise.graph.relation import Relation, merged_as_float32
from kinwise.groups.partition import count, members_by_group, rows_in
from kinwise.kernels import merging, moves
from kinwise.kernels.threads import in_threads

# Links between groups come to this process once they are this few: so many per row of the network, or the floor.
LOCAL_LINKS_PER_ROW = 20
LOCAL_LINKS_FLOOR = 1 << 22
# Groups are merged in batches of at least so many links, so that only one batch's links are ever copied.
LEAST_BATCH, MOST_BATCHES = 1 << 22, 8


@dataclass(frozen=True, eq=False)
class Graph:
    """Rows that each stand for some of a network's rows. Links inside a row count in its `volume` only."""

    links: Relation
    volume: np.ndarray  # float64 total strength
    size: np.ndarray  # int32 number of nodes; entities do not count
    linked: np.ndarray  # float64 number of nodes and entities that have a link
    network_rows: int

    @classmethod
    def of(cls, whole: Relation, nodes: int) -> "Graph":
        rows = whole.shape[0]
        volume, size = whole.strength.astype(np.float64), (np.arange(rows) < nodes).astype(np.int32)
        return cls(whole, volume, size, np.sign(volume), rows)

    def __len__(self) -> int:
        return len(self.volume)

    @property
    def nodes(self) -> int:
        return int(self.size.sum())

    @cached_property
    def total(self) -> float:
        """Twice the weight of all links."""
        return float(self.volume.sum())

    @cached_property
    def entries(self) -> int:
        """Twice the number of links between rows: the cost of a pass."""
        return int(self.links.degree.sum(dtype=np.int64))

    @property
    def inside(self) -> float:
        """The share of the link weight that lies inside rows."""
        return max(0.0, 1 - float(self.links.strength.sum(dtype=np.float64)) / self.total) if self.total else 0.0

    @property
    def expected_inside(self) -> float:
        """What `inside` would be if links fell at random, keeping the volumes."""
        return float(np.square(self.volume / self.total).sum()) if self.total else 0.0

    def modularity(self, resolution: float = 1.0) -> float:
        """With each row as a group."""
        return self.inside - resolution * self.expected_inside

    def fetched(self) -> "Graph":
        """The same graph with its blocks in this process, where a pass has no fixed cost. For small graphs only."""
        blocks = LocalBlocks(self.links.blocks.map(_itself), self.links.shape)
        return replace(self, links=Relation(blocks, self.links.name, weighted=self.links.weighted))

    def contracted(self, group: np.ndarray) -> "Graph":
        size = np.bincount(group, self.size).astype(np.int32)
        links = links_between(self.links, group, self.network_rows)
        return Graph(links, np.bincount(group, self.volume), size, np.bincount(group, self.linked), self.network_rows)


def links_between(links: Relation, group: np.ndarray, network_rows: int) -> Relation:
    """Total weights between different groups, for a symmetric relation. Its columns need not ascend."""
    shape, entries = (count(group),) * 2, int(links.degree.sum(dtype=np.int64))
    most = max(LOCAL_LINKS_PER_ROW * network_rows, LOCAL_LINKS_FLOOR)
    if entries > most and sum(links.blocks.map(_count_crossing, group)) > most:
        crossing = links.blocks.transform(_crossing, group)
        raw = crossing.regroup(row_blocks.as_pairs, [(crossing, group, 0)], shape)
        return Relation(raw.transform(merged_as_float32), weighted=True)
    cuts = balanced_cuts(np.bincount(group, links.degree).astype(np.int64), max(LEAST_BATCH, entries // MOST_BATCHES))
    merged = [block for batch in pairwise(cuts.tolist()) for block in _merged(links, group, *batch, shape[1])]
    return Relation(LocalBlocks(merged, shape), weighted=True)


def _merged(links: Relation, group: np.ndarray, first: int, stop: int, groups: int) -> list[Block]:
    """The rows of the groups from `first` to before `stop`."""
    rows = np.flatnonzero((first <= group) & (group < stop)).astype(np.int32)
    sifted, own = row_blocks.joined(links.blocks.map(_crossing, group, rows)), group.take(rows) - first
    members, bounds = members_by_group(own)
    lengths = np.minimum(np.bincount(own, np.diff(sifted.indptr)).astype(np.int64), groups)
    # Made here and not in the threads, whose memory the allocator keeps from everyone else once it is freed.
    cuts, places = balanced_cuts(lengths, LINKS_PER_BLOCK), np.concatenate([[0], np.cumsum(lengths)])
    indices, weights = np.empty(places[-1], np.int32), np.empty(places[-1], np.float32)

    def merge(span: tuple[int, int]) -> Block:
        start, end = span
        indptr, free = np.zeros(end - start + 1, np.int64), (indices[places[start] :], weights[places[start] :])
        space = moves.tally_space(int(lengths[start:end].max()))
        merging.merge_rows(*sifted[1:4], members, bounds[start : end + 1], *space, indptr, *free)
        return Block(first + start, indptr, free[0][: indptr[-1]], free[1][: indptr[-1]])

    return in_threads(merge, list(pairwise(cuts.tolist())))


def _itself(block: Block) -> Block:
    return block


def _count_crossing(block: Block, group: np.ndarray) -> int:
    return len(_crossing(block, group).indices)


def _crossing(block: Block, group: np.ndarray, rows: np.ndarray | None = None) -> Block:
    """The links to other groups, from all the block's rows or those among `rows`, with a column per group."""
    rows = np.arange(block.start, block.stop, dtype=np.int32) if rows is None else rows_in(block, rows)
    most = int(np.diff(block.indptr).take(rows - block.start).sum())
    indptr, indices = np.zeros(len(rows) + 1, np.int64), np.empty(most, np.int32)
    weights = np.empty(most if len(block.weights) else 0, np.float32)
    merging.sift_links(*block[1:4], block.start, rows, group, indptr, indices, weights)
    return Block(block.start, indptr, indices[: indptr[-1]], weights[: indptr[-1]])
