"""The one way over the links."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from kinwise.graph import blocks as row_blocks
from kinwise.graph.blocks import Block, Blocks
from kinwise.kernels import sums
from kinwise.kernels.jit import LANES


def _run_kernel(block: Block, out: np.ndarray, kernel: Callable[..., None], *arrays: Any) -> None:
    kernel(block.indptr, block.indices, block.weights, out, *arrays)


class Relation:
    """A matrix of links with one row per node. Its columns are nodes, or shared entities when `is_membership`.

    `back` is its transpose: itself for undirected links, incoming for outgoing, members for memberships.
    """

    def __init__(self, blocks: Blocks, id: str = "links", *, weighted: bool, is_membership: bool = False) -> None:
        self.blocks, self.id, self.weighted, self.is_membership = blocks, id, weighted, is_membership
        self._back: Relation | None = None  # not itself: the cycle would keep the links in memory

    @property
    def name(self) -> str:
        """For people. Saved models know a relation by its `id`, whose spelling never changes."""
        return self.id

    @property
    def back(self) -> "Relation":
        return self._back or self

    def paired_with(self, back: "Relation") -> "Relation":
        self._back, back._back = back, self
        return self

    @property
    def shape(self) -> tuple[int, int]:
        return self.blocks.shape

    @cached_property
    def degree(self) -> np.ndarray:
        """Each row's number of links."""
        return np.concatenate(self.blocks.map(row_blocks.row_sizes))

    @cached_property
    def strength(self) -> np.ndarray:
        """Each row's total weight, as float32."""
        totals = np.concatenate(self.blocks.map(row_blocks.row_weights)) if self.weighted else self.degree
        return totals.astype(np.float32)

    @cached_property
    def plain(self) -> "Relation":
        """The same links, each of weight 1."""
        return self.reweighted(row_blocks.without_weights, weighted=False) if self.weighted else self

    def reweighted(self, function: Callable[..., Block], *arguments: Any, weighted: bool = True) -> "Relation":
        """With `function(block, *arguments)` applied to it and to its transpose."""
        changed = self._like(self.blocks.transform(function, *arguments), weighted)
        if self.back is self:
            return changed
        return changed.paired_with(self.back._like(self.back.blocks.transform(function, *arguments), weighted))

    def run(self, kernel: Callable[..., None], out: np.ndarray, *arrays: Any) -> np.ndarray:
        """Fill `out` by `kernel(indptr, indices, weights, out rows, *arrays)` on each block.

        An `out` of zeros need not be sent to a cluster.
        """
        return self.blocks.fill(_run_kernel, out, kernel, *arrays)

    def sum(self, x: np.ndarray) -> np.ndarray:
        """`A @ x` for a vector or matrix `x`: in float64 if `x` is, and otherwise in float32."""
        columns = np.ascontiguousarray(
            x if x.ndim == 2 else x[:, None], x.dtype if x.dtype == np.float64 else np.float32
        )
        if len(columns) != self.shape[1]:  # kernels do not check bounds
            raise ValueError(f"{self.name} has {self.shape[1]} columns, but the array has {len(columns)} rows")
        out = np.zeros((self.shape[0], columns.shape[1]), columns.dtype)
        self.run(sums.sum_narrow if columns.shape[1] < LANES else sums.sum_wide, out, columns)
        return out if x.ndim == 2 else out[:, 0]

    def count(self, codes: np.ndarray, width: int) -> np.ndarray:
        """For each row, the weight of its links to each code from 0 to `width - 1`. A code of -1 is not counted."""
        out = np.zeros((self.shape[0], width), np.float32)
        return self.run(sums.count_codes, out, np.ascontiguousarray(codes, np.int16))

    def neighbour_sum(self, x: np.ndarray) -> np.ndarray:
        """The sum of per-node `x` over neighbouring nodes: for a membership, co-members once per shared entity."""
        if not self.is_membership:
            return self.sum(x)
        # In float64, so that taking the node's own value out again leaves no visible trace of it.
        exact = x.astype(np.float64)
        others = self.sum(self.back.sum(exact)) - (self._walks_back * exact.T).T
        return others if x.dtype == np.float64 else others.astype(np.float32)

    @cached_property
    def _walks_back(self) -> np.ndarray:
        return np.concatenate(self.blocks.map(_squared_row_weights))

    def only(self, rows: np.ndarray) -> "Relation":
        """Just these ascending rows, with all their columns, left where the blocks live. It has no true `back`."""
        return self._like(self.blocks.transform(row_blocks.keep_rows, rows, shape=(len(rows), self.shape[1])))

    def only_columns(self, columns: np.ndarray) -> "Relation":
        """Just these ascending columns, numbered from 0. It has no true `back`."""
        new_column = np.full(self.shape[1], -1, np.int32)
        new_column[columns] = np.arange(len(columns))
        return self._like(
            self.blocks.transform(row_blocks.keep_columns, new_column, shape=(self.shape[0], len(columns)))
        )

    def rows(self, rows: np.ndarray) -> Block:
        """A few ascending rows, brought to this process as one block."""
        return row_blocks.joined(self.blocks.map(row_blocks.keep_rows, rows))

    def _like(self, blocks: Blocks, weighted: bool | None = None) -> "Relation":
        weighted = self.weighted if weighted is None else weighted
        return Relation(blocks, self.id, weighted=weighted, is_membership=self.is_membership)


def _squared_row_weights(block: Block) -> np.ndarray:
    return row_blocks.row_weights(block._replace(weights=block.weights.astype(np.float64) ** 2))


def merged_as_float32(block: Block) -> Block:
    return row_blocks.in_units(row_blocks.merge_repeats(block), 1.0)
