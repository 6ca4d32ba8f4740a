"""Bring each run of a table's rows before the local reader, on an executor. Spark's CSV reader is never used."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pyspark import RDD, SparkContext

from kinwise.errors import InputError
from kinwise.spark.frames import SparkTable, pieces_of
from kinwise.spark.jobs import Kept, results, shuffled
from kinwise.tables import Columns, ReadOptions, Table, read_links, read_memberships
from kinwise.tables.parquet import Parquet, is_parquet, open_parquet
from kinwise.tables.raw import BATCH_ROWS, RawTable
from kinwise.tables.roles import LINKS, MEMBERSHIPS, find_columns

ROWS_PER_TASK = 8 * BATCH_ROWS
TEXT_BYTES_PER_TASK = 64 * 2**20
MEMORY_BYTES_PER_TASK = 16 * 2**20  # rows in memory travel inside their task, which Spark limits to 128 MiB
BYTES_PER_CELL = 16  # of a view of text, which polars leaves out of its estimate

Reader = Callable[[Any], Table]


@dataclass(frozen=True)
class Input:
    """A table of links or memberships, which the driver has opened but not read."""

    source: Any
    table: Table
    columns: Columns
    options: ReadOptions

    @property
    def is_membership(self) -> bool:
        return "entity" in self.table.fields


class Spread(NamedTuple):
    """`readings` holds functions that each open one run of rows. A single long run is shared among `share_among`."""

    readings: RDD
    share_among: int = 1
    upstream: tuple[Kept, ...] = ()


def spread(context: SparkContext, given: Input) -> Spread:
    shape, reader = (MEMBERSHIPS, read_memberships) if given.is_membership else (LINKS, read_links)
    source, read = given.source, partial(reader, columns=given.columns, options=given.options)
    if isinstance(source, SparkTable):
        return _from_frame(source, find_columns(replace(source, notes=[]), shape, given.columns), read)
    if isinstance(source, pl.LazyFrame):
        return Spread(context.parallelize([partial(read, source)], 1), context.defaultParallelism)
    if not isinstance(source, str | os.PathLike):
        return _from_memory(context, given.table)
    path = Path(source).expanduser().absolute()
    if is_parquet(path):
        return _from_parquet(context, path, read)
    if not path.is_file():
        raise InputError(f"{source} is not a file that Spark's executors can open. Save the table first.")
    # Where a row of text starts depends on every quote above it, so one task reads the file, as Spark does gzip.
    tasks = -(-path.stat().st_size // TEXT_BYTES_PER_TASK)
    return Spread(context.parallelize([partial(_read_file, read, path)], 1), tasks)


def _runs(context: SparkContext, batches: int) -> list[range]:
    """Consecutive batches for each task."""
    step = max(min(-(-batches // context.defaultParallelism), ROWS_PER_TASK // BATCH_ROWS), 1)
    return [range(first, min(first + step, batches)) for first in range(0, max(batches, 1), step)]


def _from_memory(context: SparkContext, table: Table) -> Spread:
    pieces = []
    for batch in table.batches():
        size = int(batch.estimated_size()) + BYTES_PER_CELL * batch.height * batch.width
        pieces += [[piece] for piece in batch.iter_slices(max(batch.height * MEMORY_BYTES_PER_TASK // max(size, 1), 1))]
    runs = [replace(table, batches=piece.__iter__) for piece in pieces or [[]]]
    return Spread(context.parallelize([partial(replace, run) for run in runs], len(runs)))


def _from_parquet(context: SparkContext, path: Path, read: Reader) -> Spread:
    whole = open_parquet(path)
    runs = _runs(context, -(-whole.stop // BATCH_ROWS))
    shares = [whole.between(run.start * BATCH_ROWS, run.stop * BATCH_ROWS) for run in runs]
    return Spread(context.parallelize([partial(_read_parquet, read, path, share) for share in shares], len(runs)))


def _visible(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"An executor cannot see {path}. Put it on storage that all share, or give a Parquet URL.")
    return path


def _read_file(read: Reader, path: Path) -> Table:
    return read(_visible(path))


def _read_parquet(read: Reader, path: Path, share: Parquet) -> Table:
    _visible(path)
    return read(share.table())


def _from_frame(table: SparkTable, roles: dict[str, int], read: Reader) -> Spread:
    pieces = Kept(pieces_of(table, roles))
    sizes = list(results(pieces.rdd, lambda part: [sum(rows for rows, _ in part)]))
    # Dates and decimals are told from the rest of their batch, so small partitions join up to the size of one.
    groups, group, held = [], 0, 0
    for size in sizes:
        if held >= BATCH_ROWS and size:
            group, held = group + 1, 0
        groups.append(group)
        held += size
    addressed = pieces.rdd.mapPartitionsWithIndex(partial(_addressed, groups, np.cumsum([1, *sizes])))
    joined = addressed.values() if group + 1 == len(sizes) else shuffled(addressed, group + 1)
    dtypes = {position: table.dtype(position) for position in roles.values()}
    outline = RawTable(table.name, table.headings, iter, dtypes.__getitem__)  # type: ignore[arg-type]
    return Spread(joined.mapPartitions(lambda part: [partial(_read_pieces, read, outline, part)]), upstream=(pieces,))


def _addressed(
    groups: list[int], first_rows: np.ndarray, partition: int, pieces: Iterable[tuple[int, bytes]]
) -> Iterator[tuple[int, tuple[int, bytes]]]:
    row = int(first_rows[partition])
    for rows, data in pieces:
        yield groups[partition], (row, bytes(data))
        row += rows


def _read_pieces(read: Reader, outline: RawTable, pieces: Iterable[tuple[int, bytes]]) -> Table:
    def batches(_positions: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        if ordered := sorted(pieces):
            row = (pl.int_range(pl.len(), dtype=pl.Int64) + ordered[0][0]).alias("row")
            rows = pl.concat(pl.read_ipc_stream(data) for _, data in ordered)
            yield from rows.select(row, pl.all()).iter_slices(BATCH_ROWS)

    return read(replace(outline, read=batches))
