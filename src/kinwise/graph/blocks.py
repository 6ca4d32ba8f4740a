"""A sparse matrix as row blocks: operations on one block, the contract of a back end, and the threaded back end."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from kinwise.kernels import numbering
from kinwise.kernels.threads import in_threads

Result = TypeVar("Result")
Shape = tuple[int, int]

# Small enough to sort in cache and to stop promptly, large enough to hide the cost of a task.
LINKS_PER_BLOCK = 1 << 18

LEAST_WEIGHT = 1e-30
NO_WEIGHTS = np.empty(0, np.float32)
NO_TIMES = np.empty(0, np.float64)


class Block(NamedTuple):
    """Rows `start`, `start + 1`, ... in CSR form, with each row's columns ascending.

    A raw block may repeat a column, and has float64 weights and times. A merged one has float32 weights.
    """

    start: int
    indptr: np.ndarray  # int64, from 0
    indices: np.ndarray  # int32
    weights: np.ndarray = NO_WEIGHTS  # empty when every link weighs 1
    times: np.ndarray = NO_TIMES  # empty when undated; NaN for a link that has always existed

    @property
    def stop(self) -> int:
        return self.start + len(self.indptr) - 1

    def row_of_each_link(self) -> np.ndarray:
        return np.repeat(np.arange(self.start, self.stop, dtype=np.int32), np.diff(self.indptr))

    def weight_of_each_link(self) -> np.ndarray:
        return self.weights if len(self.weights) else np.ones(len(self.indices), np.float32)


class Pairs(NamedTuple):
    """Entries of a matrix in any order, perhaps repeated."""

    rows: np.ndarray  # int32
    columns: np.ndarray  # int32
    weights: np.ndarray | None = None
    times: np.ndarray | None = None

    def flipped(self) -> "Pairs":
        return self._replace(rows=self.columns, columns=self.rows)

    def take(self, chosen: np.ndarray) -> "Pairs":
        weights, times = (None if values is None else values[chosen] for values in (self.weights, self.times))
        return Pairs(self.rows[chosen], self.columns[chosen], weights, times)


def sorted_block(
    start: int, stop: int, keys: np.ndarray, weights: np.ndarray | None, times: np.ndarray | None
) -> Block:
    """The raw block of the entries whose keys are `row << 32 | column`. May reorder `keys` in place."""
    if weights is None and times is None:
        keys.sort()
    else:
        order = keys.argsort()
        keys, weights, times = keys[order], _at(weights, order), _at(times, order)
    indptr = keys.searchsorted(np.arange(start, stop + 1, dtype=np.int64) << 32)
    return Block(
        start,
        indptr,
        keys.astype(np.int32),
        NO_WEIGHTS if weights is None else weights,
        NO_TIMES if times is None else times,
    )


def _at(values: np.ndarray | None, places: np.ndarray) -> np.ndarray | None:
    return None if values is None else values[places]


def _links_at(block: Block, indptr: np.ndarray, places: np.ndarray) -> Block:
    weights, times = (values[places] if len(values) else values for values in (block.weights, block.times))
    return Block(block.start, indptr, block.indices[places], weights, times)


def keep_links(block: Block, kept: np.ndarray) -> Block:
    """Only the links where `kept` is true."""
    if kept.all():
        return block
    places = np.flatnonzero(kept)
    return _links_at(block, places.searchsorted(block.indptr), places)


def keep_rows(block: Block, rows: np.ndarray) -> Block:
    """The block's part of the matrix that has only `rows`, which ascend."""
    first, last = rows.searchsorted(np.array([block.start, block.stop], rows.dtype))
    local = rows[first:last] - block.start
    sizes = block.indptr[local + 1] - block.indptr[local]
    indptr = np.concatenate([[0], np.cumsum(sizes)])
    places = np.repeat(block.indptr[local] - indptr[:-1], sizes) + np.arange(indptr[-1])
    return _links_at(block, indptr, places)._replace(start=int(first))


def without(block: Block, rows: np.ndarray, columns: np.ndarray) -> Block:
    """Without the links of the rows and columns that are marked true. Nothing is renumbered."""
    return keep_links(block, ~(rows.take(block.row_of_each_link()) | columns.take(block.indices)))


def restrict(block: Block, rows: np.ndarray, new_column: np.ndarray) -> Block:
    """Only `rows`, and the columns whose new number is not negative."""
    return keep_columns(keep_rows(block, rows), new_column)


def keep_columns(block: Block, new_column: np.ndarray) -> Block:
    columns = new_column.take(block.indices)
    return keep_links(block._replace(indices=columns), columns >= 0)


def until(block: Block, moment: float) -> Block:
    """The links of a raw block that existed at `moment`."""
    return keep_links(block, ~(block.times > moment)) if len(block.times) else block


def merge_repeats(block: Block, now: float = 0.0, half_life: float | None = None) -> Block:
    """One link per column: weights add up, and links without weights count once, at their latest time."""
    is_first = np.ones(len(block.indices) + 1, bool)
    is_first[1:-1] = block.indices[1:] != block.indices[:-1]
    is_first[block.indptr] = True
    merged = keep_links(Block(block.start, block.indptr, block.indices), is_first[:-1])
    weights, combine = block.weights, np.add if len(block.weights) else np.maximum
    if half_life is not None and len(block.times):
        halvings = np.minimum(np.nan_to_num(now - block.times) / half_life, 30)  # the oldest links fade but stay links
        weights = block.weight_of_each_link() * np.exp2(-halvings)
    if not len(weights):
        return merged
    return merged._replace(weights=combine.reduceat(weights, np.flatnonzero(is_first[:-1]), dtype=np.float64))


def in_units(block: Block, unit: float) -> Block:
    """With weights in float32, where one too faint to hold still makes a link."""
    return block._replace(weights=np.maximum(block.weights / unit, LEAST_WEIGHT).astype(np.float32))


def without_weights(block: Block) -> Block:
    return block._replace(weights=NO_WEIGHTS)


def row_sizes(block: Block) -> np.ndarray:
    return np.diff(block.indptr).astype(np.int32)


def row_weights(block: Block) -> np.ndarray:
    """Each row's total weight, in float64."""
    totals = np.diff(block.indptr).astype(np.float64)
    if len(block.weights):
        filled = totals > 0
        totals[filled] = np.add.reduceat(block.weights, block.indptr[:-1][filled], dtype=np.float64)
    return totals


def link_times(block: Block) -> np.ndarray:
    """The earliest and latest time in a raw block, NaN if it has none."""
    return np.array([extreme.reduce(block.times, initial=np.nan) for extreme in (np.fmin, np.fmax)])


def first_times(block: Block) -> np.ndarray:
    """The time of each row's earliest dated link in a raw block, NaN if it has none."""
    first, filled = np.full(len(block.indptr) - 1, np.nan), np.diff(block.indptr) > 0
    if len(block.times):
        first[filled] = np.fmin.reduceat(block.times, block.indptr[:-1][filled])
    return first


def as_pairs(block: Block, new_row: np.ndarray | int, new_column: np.ndarray | int) -> Pairs:
    """The weighted entries, renumbered through an array or shifted by a number."""
    rows, columns = (
        new[old] if isinstance(new, np.ndarray) else old + np.int32(new)
        for old, new in ((block.row_of_each_link(), new_row), (block.indices, new_column))
    )
    return Pairs(rows, columns, block.weight_of_each_link())


def as_plain_pairs(block: Block, new_row: int, new_column: int) -> Pairs:
    return as_pairs(block, new_row, new_column)._replace(weights=None)


def joined(blocks: list[Block]) -> Block:
    """Consecutive blocks as one."""
    ends = np.cumsum([len(block.indices) for block in blocks])
    tails = [block.indptr[1:] + (end - len(block.indices)) for block, end in zip(blocks, ends, strict=True)]
    return Block(
        blocks[0].start,
        np.concatenate([[0], *tails]),
        np.concatenate([block.indices for block in blocks]),
        np.concatenate([block.weights for block in blocks]),
        np.concatenate([block.times for block in blocks]),
    )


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
