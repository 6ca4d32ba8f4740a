"""Partitions as arrays of dense group numbers."""

from dataclasses import dataclass

import numpy as np

from kinwise.graph.blocks import Block


@dataclass(frozen=True, eq=False)
class Groups:
    """Nested partitions, finest first. Each numbers the rows of `network.links.whole`: nodes, then entities.

    Groups are numbered by their first row, so those that hold a node come before any that hold only entities.
    """

    levels: list[np.ndarray]
    best: int  # the level that the links support most
    nodes: int
    resolution: float | None = None  # of the best level, if it maximises modularity

    @property
    def chosen(self) -> np.ndarray:
        """Each node's group at the best level."""
        return self.levels[self.best][: self.nodes]


def count(group: np.ndarray) -> int:
    return int(group.max(initial=-1)) + 1


def counts_by_group(group: np.ndarray, codes: np.ndarray, width: int) -> np.ndarray:
    """For each group, how many of the first `len(codes)` rows have each code below `width`. -1 is not counted."""
    given = np.flatnonzero(codes >= 0)
    cells = group[given].astype(np.int64) * width + codes[given]
    return np.bincount(cells, minlength=count(group) * width).reshape(-1, width)


def typical_size(group: np.ndarray, linked: np.ndarray) -> float:
    """The geometric mean, over the rows where `linked` is 1, of how many such rows their group has."""
    sizes = np.bincount(group, linked)
    return float(np.exp((sizes * np.log(np.maximum(sizes, 1))).sum() / max(sizes.sum(), 1)))


def leaders(group: np.ndarray) -> np.ndarray:
    """For each row, the first row of its group."""
    first = np.full(count(group), len(group), np.int32)
    np.minimum.at(first, group, np.arange(len(group), dtype=np.int32))
    return first.take(group)


def renumbered(group: np.ndarray) -> np.ndarray:
    """The same partition as int32, numbered from 0 in the order of each group's first row."""
    leader = leaders(group)
    return (np.cumsum(leader == np.arange(len(group), dtype=np.int32), dtype=np.int32) - 1).take(leader)


def intersection(fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """The groups of `fine`, cut wherever they straddle groups of `coarse`."""
    usual = np.empty(count(fine), coarse.dtype)
    usual[fine] = coarse
    strays = np.flatnonzero(usual.take(fine) != coarse)
    cut = fine.copy()
    cut[strays] = len(usual) + np.unique(fine[strays].astype(np.int64) << 32 | coarse[strays], return_inverse=True)[1]
    return renumbered(cut)


def rows_in(block: Block, rows: np.ndarray) -> np.ndarray:
    """Those of the ascending `rows` that the block holds."""
    return rows[slice(*rows.searchsorted(np.array([block.start, block.stop], rows.dtype)))]


def members_by_group(group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows sorted by group, and where each group's run of them begins and the last ends."""
    keys = group.astype(np.int64) << 32 | np.arange(len(group))
    keys.sort()
    return keys.astype(np.int32), keys.searchsorted(np.arange(count(group) + 1) << 32)
