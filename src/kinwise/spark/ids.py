"""Find the distinct ids on the executors, so that each reaches the driver once, and send their numbers back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
import polars as pl

from kinwise.spark.chunks import Chunk, Staged
from kinwise.spark.jobs import results, shuffled
from kinwise.spark.limit import refuse_too_many_nodes

IDS_PER_TASK = 1 << 22
# Bits of `columns`. A membership's id has the third.
SOURCE, TARGET, MEMBER = 1, 2, 4

# Nodes share one space of ids, and each kind of entity has its own.
Space = tuple[()] | tuple[str | None]
NODES: Space = ()


def distinct_ids(tables: Sequence[Staged]) -> dict[Space, pl.DataFrame]:
    """For each space, `id` in order of first appearance, and the `columns` that each occurs in."""
    seen = sum(digest.distinct for table in tables for digest in table.digests)
    if not seen:
        return {}
    context = tables[0].chunks.rdd.context
    buckets = max(-(-seen // IDS_PER_TASK), min(seen >> 18, context.defaultParallelism))
    sent = [table.chunks.rdd.flatMap(partial(_by_bucket, buckets, place)) for place, table in enumerate(tables)]
    merged = shuffled(sent[0] if len(sent) == 1 else context.union(sent), buckets)
    found, total = defaultdict(list), 0
    for done, bucket in enumerate(results(merged, _merged, size=40 * seen), 1):
        total += sum(map(len, bucket.values()))
        refuse_too_many_nodes(total * buckets // done)  # buckets are alike, so the first already tells
        for space, ids in bucket.items():
            found[space].append(ids)
    return {space: pl.concat(found.pop(space)).sort("rank").drop("rank") for space in list(found)}


def _by_bucket(buckets: int, table: int, chunk: Chunk) -> Iterator[tuple[int, tuple[Space, pl.DataFrame]]]:
    if not chunk.pairs:
        return
    columns = np.zeros(len(chunk.ids), np.uint8)
    for pairs in chunk.pairs.values():
        columns[pairs.rows] |= MEMBER if chunk.entities else SOURCE
        if not chunk.entities:
            columns[pairs.columns] |= TARGET
    spaces: dict[Space, pl.DataFrame] = {NODES: pl.DataFrame({"id": chunk.ids, "columns": columns})}
    for kind, ids in chunk.entities.items():
        spaces[kind,] = pl.DataFrame({"id": ids, "columns": np.zeros(len(ids), np.uint8)})
    # A row brings at most two new ids, so one chunk's ranks end before the next one's begin.
    rank = pl.int_range(pl.len(), dtype=pl.Int64) + ((table << 60) + 2 * int(chunk.digest.first_row))
    for space, frame in spaces.items():
        frame = frame.with_columns(rank=rank, bucket=pl.col("id").hash() % buckets)
        for (bucket,), part in frame.partition_by("bucket", as_dict=True, include_key=False).items():
            yield bucket, (space, part)


def _merged(parts: Iterable[tuple[Space, pl.DataFrame]]) -> Iterator[dict[Space, pl.DataFrame]]:
    by_space = defaultdict(list)
    for space, part in parts:
        by_space[space].append(part)
    firsts = (pl.min("rank"), pl.col("columns").bitwise_or())
    yield {space: pl.concat(frames).group_by("id").agg(firsts) for space, frames in by_space.items()}


class Directory(NamedTuple):
    """Each id's number, in 12 bytes however long the id is. `seed` is one under which no two ids share a hash."""

    seed: int
    hashes: np.ndarray
    numbers: np.ndarray

    @classmethod
    def of(cls, ids: pl.Series, numbers: np.ndarray) -> "Directory":
        for seed in count():
            hashes = ids.hash(seed).to_numpy()
            order = hashes.argsort()
            hashes = hashes[order]
            if (hashes[1:] != hashes[:-1]).all():
                break
        return cls(seed, hashes, numbers[order])

    def look_up(self, ids: pl.Series) -> np.ndarray | None:
        """None if any of them is a stranger."""
        hashes = ids.hash(self.seed).to_numpy()
        order = hashes.argsort()  # ascending searches stay in the cache
        places = np.empty_like(order)
        places[order] = self.hashes[:-1].searchsorted(hashes[order])
        return self.numbers[places] if np.array_equal(self.hashes[places], hashes) else None
