"""A sparse matrix as row blocks: the whole contract of a back end, and the back end that runs on threads."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from kinwise.kernels import numbering
from kinwise.kernels.threads import in_threads
from kinwise.network.block import Block, Pairs, sorted_block

Result = TypeVar("Result")
Shape = tuple[int, int]

# Small enough to sort in cache and to stop promptly, large enough to hide the cost of a task.
LINKS_PER_BLOCK = 1 << 18


class Blocks(Protocol):
    """Functions given to these methods live at module level, and take a block and then per-node arrays or numbers.

    Their results must not depend on where the rows were cut into blocks.
    """

    shape: Shape

    def map(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """`function(block, *arguments)` for each block, in row order."""

    def fill(self, function: Callable[..., None], out: np.ndarray, *arguments: Any) -> np.ndarray:
        """`out`, after `function(block, the block's rows of out, *arguments)` has written each block's rows."""

    def transform(self, function: Callable[..., Block], *arguments: Any, shape: Shape | None = None) -> "Blocks":
        """The matrix whose blocks are `function(block, *arguments)`."""

    def regroup(self, function: Callable[..., Pairs], sources: Sequence[tuple[Any, ...]], shape: Shape) -> "Blocks":
        """The raw matrix of all `function(block, *arguments)`, over each `(blocks, *arguments)` in `sources`."""


class LocalBlocks:
    """Blocks in this process's memory."""

    def __init__(self, blocks: list[Block], shape: Shape) -> None:
        self.blocks, self.shape = blocks, shape

    def map(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        return in_threads(lambda block: function(block, *arguments), self.blocks)

    def fill(self, function: Callable[..., None], out: np.ndarray, *arguments: Any) -> np.ndarray:
        in_threads(lambda block: function(block, out[block.start : block.stop], *arguments), self.blocks)
        return out

    def transform(self, function: Callable[..., Block], *arguments: Any, shape: Shape | None = None) -> Blocks:
        return LocalBlocks(self.map(function, *arguments), shape or self.shape)

    def regroup(self, function: Callable[..., Pairs], sources: Sequence[tuple[Any, ...]], shape: Shape) -> Blocks:
        return from_pairs([part for blocks, *arguments in sources for part in blocks.map(function, *arguments)], shape)


def balanced_cuts(row_sizes: np.ndarray, links_per_block: int) -> np.ndarray:
    """Where each block starts, and the last ends, so that blocks hold about the same work."""
    work = np.cumsum(row_sizes + 1, dtype=np.int64)
    blocks = min(-(-int(work[-1]) // links_per_block), 1 << 15) if len(work) else 1
    inner = work.searchsorted(work[-1] * np.arange(1, blocks) // blocks) if blocks > 1 else []
    return np.array([0, *sorted({int(cut) for cut in inner} - {0}), len(row_sizes)])


def from_pairs(parts: Sequence[Pairs], shape: Shape) -> LocalBlocks:
    """The raw matrix of all the entries in `parts`, which agree on having weights and times."""
    halves = [parts[::2], parts[1::2]]
    sizes = in_threads(lambda half: _row_sizes(half, shape[0]), halves)
    cuts = balanced_cuts(sizes[0] + sizes[1], LINKS_PER_BLOCK)
    block_of = np.repeat(np.arange(len(cuts) - 1, dtype=np.uint16), np.diff(cuts))
    early, late = (np.concatenate([[0], np.cumsum(half)])[cuts] for half in sizes)
    bounds = early + late
    keys = np.empty(bounds[-1], np.int64)
    weights, times = (None if values is None else np.empty(len(keys), values.dtype) for values in parts[0][2:])

    def deal(job: tuple[Sequence[Pairs], np.ndarray]) -> None:
        half, cursors = job
        for part in half:
            places = np.empty(0 if weights is None and times is None else len(part.rows), np.int64)
            numbering.deal_pairs(part.rows, part.columns, block_of, cursors, keys, places)
            for dealt, values in ((weights, part.weights), (times, part.times)):
                if dealt is not None:
                    dealt[places] = values

    def finish(block: int) -> Block:
        own = slice(bounds[block], bounds[block + 1])
        own_weights, own_times = (None if values is None else values[own] for values in (weights, times))
        return sorted_block(int(cuts[block]), int(cuts[block + 1]), keys[own], own_weights, own_times)

    in_threads(deal, [(halves[0], bounds[:-1].copy()), (halves[1], bounds[:-1] + np.diff(early))])
    return LocalBlocks(in_threads(finish, range(len(cuts) - 1)), shape)


def _row_sizes(parts: Sequence[Pairs], rows: int) -> np.ndarray:
    sizes = np.zeros(rows, np.int32)
    for part in parts:
        numbering.tally(part.rows, sizes)
    return sizes
