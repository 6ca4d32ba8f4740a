"""From pairs scattered over executors to row blocks that hold about the same number of links."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from pyspark import RDD
from pyspark.sql import SparkSession

from kinwise.errors import InputError
from kinwise.graph.blocks import LINKS_PER_BLOCK, Block, Pairs, balanced_cuts, sorted_block
from kinwise.spark.jobs import shuffled

# 32 MB without weights: long enough to hide the cost of a task, short enough to sort in a worker's memory.
MOST_LINKS_PER_BLOCK = 1 << 23
SAMPLE_SIZE = 4096
BLOCKS_SETTING = "spark.kinwise.blocks"


class Sample(NamedTuple):
    """The rows of some of a part's `size` entries."""

    rows: np.ndarray
    size: int

    @classmethod
    def of(cls, rows: np.ndarray) -> "Sample":
        few = rows if len(rows) <= SAMPLE_SIZE else np.random.default_rng(len(rows)).choice(rows, SAMPLE_SIZE)
        return cls(few, len(rows))


def cuts_for(session: SparkSession, samples: Sequence[Sample], rows: int) -> np.ndarray:
    """Where each block starts, and the last ends. A sample will do, since no result depends on the cuts."""
    work = sum(sample.size for sample in samples) + rows
    blocks = _block_count(session, work)
    if blocks == 1:
        return np.array([0, rows])
    sizes = np.zeros(rows)
    for sample in samples:
        np.add.at(sizes, sample.rows, sample.size / max(len(sample.rows), 1))
    sizes = sizes.round().astype(np.int64)
    return balanced_cuts(sizes, max(-(-(int(sizes.sum()) + rows) // blocks), 1))


def _block_count(session: SparkSession, work: int) -> int:
    """One block a core, or whole rounds of them; fewer where a task would cost more than it saves."""
    if setting := session.conf.get(BLOCKS_SETTING, None):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"{BLOCKS_SETTING} must be a whole number above 0, not {setting!r}.")
        return int(setting)
    cores = session.sparkContext.defaultParallelism
    return max(min(work // LINKS_PER_BLOCK, cores * -(-work // (cores * MOST_LINKS_PER_BLOCK))), 1)


def into_blocks(parts: RDD, cuts: np.ndarray, like: Pairs) -> RDD:
    """One raw block a partition, from an RDD of `Pairs` that have weights and times if `like` has."""
    dealt = shuffled(parts.flatMap(partial(_deal, cuts)), len(cuts) - 1)
    return dealt.mapPartitionsWithIndex(partial(_sort, cuts, like))


def _deal(cuts: np.ndarray, pairs: Pairs) -> Iterator[tuple[int, Pairs]]:
    block = (cuts[1:-1].searchsorted(pairs.rows, "right")).astype(np.uint16)  # 16 bits sort by radix
    order, ends = block.argsort(kind="stable"), np.bincount(block).cumsum()
    for number, chosen in enumerate(np.split(order, ends[:-1])):
        if len(chosen):
            yield number, pairs.take(chosen)


def _sort(cuts: np.ndarray, like: Pairs, number: int, parts: Iterable[Pairs]) -> Iterator[Block]:
    pairs = concatenated([like, *parts])
    keys = pairs.rows.astype(np.int64) << 32
    keys |= pairs.columns
    yield sorted_block(int(cuts[number]), int(cuts[number + 1]), keys, pairs.weights, pairs.times)


def concatenated(parts: Sequence[Pairs]) -> Pairs:
    rows, columns, *values = zip(*parts, strict=True)
    weights, times = (None if column[0] is None else np.concatenate(column) for column in values)
    return Pairs(np.concatenate(rows), np.concatenate(columns), weights, times)


def emptied(pairs: Pairs) -> Pairs:
    return pairs.take(np.empty(0, np.intp))
