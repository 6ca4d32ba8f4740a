"""The graph of groups: one row per group, and the total weight of the links between each two."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kinwise.groups.partition import count, members_by_group
from kinwise.kernels import moves
from kinwise.kernels.threads import in_threads
from kinwise.network import block as one_block
from kinwise.network.block import Block
from kinwise.network.blocks import LINKS_PER_BLOCK, LocalBlocks, balanced_cuts
from kinwise.network.relation import Relation, merged_as_float32

# Links between groups come to this process once they are this few: so many per row of the network, or the floor.
LOCAL_LINKS_PER_ROW = 20
LOCAL_LINKS_FLOOR = 1 << 22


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
    groups = count(group)
    crossing = Relation(links.blocks.transform(_sifted, group), weighted=links.weighted)
    if crossing.degree.sum(dtype=np.int64) > max(LOCAL_LINKS_PER_ROW * network_rows, LOCAL_LINKS_FLOOR):
        raw = crossing.blocks.regroup(one_block.as_pairs, [(crossing.blocks, group, 0)], (groups, groups))
        return Relation(raw.transform(merged_as_float32), weighted=True)
    whole = one_block.joined(crossing.blocks.map(_itself))
    members, bounds = members_by_group(group)
    lengths = np.minimum(np.bincount(group, crossing.degree).astype(np.int64), groups)
    cuts = balanced_cuts(lengths, LINKS_PER_BLOCK).tolist()

    def merge(block: int) -> Block:
        start, stop = cuts[block : block + 2]
        most = int(lengths[start:stop].sum())
        indptr, indices = np.zeros(stop - start + 1, np.int64), np.empty(most, np.int32)
        weights = np.empty(most, np.float32)
        space = moves.tally_space(int(lengths[start:stop].max()))
        moves.merge_rows(*whole[1:4], members, bounds[start : stop + 1], *space, indptr, indices, weights)
        return Block(start, indptr, indices[: indptr[-1]], weights[: indptr[-1]])

    return Relation(LocalBlocks(in_threads(merge, range(len(cuts) - 1)), (groups, groups)), weighted=True)


def _itself(block: Block) -> Block:
    return block


def _sifted(block: Block, group: np.ndarray) -> Block:
    indptr, indices = np.zeros_like(block.indptr), np.empty_like(block.indices)
    weights = np.empty_like(block.weights)
    moves.sift_links(*block[1:4], block.start, group, indptr, indices, weights)
    return Block(block.start, indptr, indices[: indptr[-1]].copy(), weights[: indptr[-1]].copy())
