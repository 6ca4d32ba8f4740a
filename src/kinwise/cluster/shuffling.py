"""Sorts items by key and time across the cluster, in blocks.

Spark's cost is by the row, so a row is a block of sorted items. Spark sorts the blocks by their first item. All that
comes before the start of a block has then arrived. So a task holds back at most one block of each sorted run, however
many items one key has.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from kinwise.kernels.sorting import ascending

BLOCK = "task int, key long, time double, part int, data binary"
BLOCK_BYTES, BLOCKS_AT_ONCE = 8_000, 500
CHUNK_BYTES = 12_000_000  # what a Python worker sorts at once
KEYS = 2**63  # they are hashes from 0 up to this

Items = dict[int, np.ndarray]  # by part


class Chunk(NamedTuple):
    """Sorted items: either all those of some keys, or a piece of one key's that is cut between two times."""

    items: Items
    is_piece: bool


def item_type(*fields: tuple[Any, ...]) -> np.dtype:
    return np.dtype([("key", np.int64), ("time", np.float64), *fields], align=True)


def in_order(items: np.ndarray) -> np.ndarray:
    return items.take(order_of(items["key"], items["time"]))


def order_of(keys: np.ndarray, times: np.ndarray) -> np.ndarray:
    """As `np.lexsort`, but faster."""
    by_time = times.argsort()
    return by_time[ascending(keys[by_time].view(np.uint64))]


def packed(items: np.ndarray, part: int, tasks: int, alone: bool = False) -> pa.RecordBatch:
    """Sorted items as blocks. Items that go `alone` may be in any order."""
    task, places = items["key"] // (KEYS // tasks + 1), np.arange(len(items))
    size = 1 if alone else max(BLOCK_BYTES // items.itemsize, 1)
    starts = np.flatnonzero((places % size == 0) | (np.diff(task, prepend=-1) != 0))
    bounds = pa.array(np.append(starts, len(items)) * items.itemsize, pa.int32())
    data = pa.Array.from_buffers(pa.binary(), len(starts), [None, bounds.buffers()[1], pa.py_buffer(items.tobytes())])
    columns = {"task": task[starts].astype(np.int32), "key": items["key"][starts], "time": items["time"][starts]}
    return pa.record_batch(columns | {"part": np.full(len(starts), part, np.int32), "data": data})


def shuffled(blocks: DataFrame, tasks: int) -> DataFrame:
    return blocks.repartitionById(tasks, "task").sortWithinPartitions("key", "time")


def merged(batches: Iterable[pa.RecordBatch], types: Mapping[int, np.dtype]) -> Iterator[Chunk]:
    """The items in one task's blocks. `types` has those of each part."""
    waiting: dict[int, list[Any]] = defaultdict(list)
    size, enough, open_key = 0, CHUNK_BYTES, -1

    def before(key: int, time: float) -> Iterator[Chunk]:
        nonlocal size, enough, open_key
        ended, whole, begun, size = {}, {}, {}, 0
        for part, dtype in types.items():
            items = np.frombuffer(b"".join(waiting[part]), dtype)
            is_ready = (items["key"] < key) | ((items["key"] == key) & (items["time"] < time))
            ready, waiting[part] = in_order(items.compress(is_ready)), [items.compress(~is_ready).tobytes()]
            first, last = np.ascontiguousarray(ready["key"]).searchsorted([min(open_key + 1, key), key])
            ended[part], whole[part], begun[part] = ready[:first], ready[first:last], ready[last:]
            size += len(waiting[part][0])
        enough, open_key = size + max(size, CHUNK_BYTES), key
        chunks = Chunk(ended, True), Chunk(whole, False), Chunk(begun, True)
        return (chunk for chunk in chunks if any(map(len, chunk.items.values())))

    for batch in batches:
        for blocks in (batch.slice(start, BLOCKS_AT_ONCE) for start in range(0, len(batch), BLOCKS_AT_ONCE)):
            if size >= enough:
                yield from before(blocks["key"][0].as_py(), blocks["time"][0].as_py())
            for part, data in zip(blocks["part"].to_pylist(), blocks["data"].to_pylist(), strict=True):
                waiting[part].append(data)
                size += len(data)
    yield from before(KEYS - 1, np.inf)
