"""Runs of checked rows, each numbered by itself and cached on an executor until every id is known."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from pyspark import SparkContext

from kinwise.errors import InputError
from kinwise.graph.blocks import Pairs
from kinwise.graph.building import number_pairs
from kinwise.graph.numbering import Numbering
from kinwise.spark.dealing import concatenated
from kinwise.spark.jobs import Kept, results, shuffled
from kinwise.spark.spreading import ROWS_PER_TASK, Input, spread
from kinwise.tables import Table
from kinwise.tables.raw import Cells
from kinwise.tables.read import check_kinds_so_far


class Digest(NamedTuple):
    """What the driver learns of a chunk. A fault travels as data, since Spark would retry a task that raised it."""

    first_row: float
    notes: list[str]
    fault: str | None = None
    kinds: pl.DataFrame | None = None  # each kind, and its first row
    distinct: int = 0
    checksum: int = 0


class Chunk(NamedTuple):
    """`pairs` hold positions in `ids` or, for a membership's columns, in its kind's `entities`."""

    digest: Digest
    ids: pl.Series
    entities: dict[str | None, pl.Series]
    pairs: dict[str | None, Pairs]


@dataclass(frozen=True)
class Staged:
    """A whole table as chunks. `checksums` has one for each partition."""

    name: str
    chunks: Kept
    digests: list[Digest]
    checksums: list[int]


def stage(context: SparkContext, given: Input, id_dtypes: Sequence[pl.DataType]) -> Staged:
    """Read and check a table on the executors, and raise for the fault that a local run would meet first."""
    readings, share_among, upstream = spread(context, given)
    rdd = readings.flatMap(partial(_chunks, id_dtypes))
    if share_among > 1:
        rdd = shuffled(rdd.mapPartitions(enumerate), share_among)
    chunks = Kept(rdd, *upstream)
    by_partition = list(results(chunks.rdd, lambda part: [[chunk.digest for chunk in part]]))
    chunks.computed()
    digests = [digest for part in by_partition for digest in part]
    if share_among > 1:
        digests.sort(key=lambda digest: digest.first_row)
    kinds: set[str] = set()
    for digest in digests:
        if digest.fault:
            raise InputError(digest.fault)
        if digest.kinds is not None:
            kinds.update(digest.kinds["kind"])
            check_kinds_so_far(Cells(digest.kinds["kind"], digest.kinds["row"], given.table.name), kinds, given.options)
        given.table.notes.extend(note for note in digest.notes if note not in given.table.notes)
    return Staged(given.table.name, chunks, digests, [checksum_of(part) for part in by_partition])


def checksum_of(digests: Iterable[Digest]) -> int:
    """The same for the same rows, in any order."""
    return sum(digest.checksum for digest in digests) % 2**64


def _chunks(id_dtypes: Sequence[pl.DataType], open_table: Callable[[], Table]) -> Iterator[Chunk]:
    batches: list[pl.DataFrame] = []
    try:
        table = open_table()
        for batch in table.batches():
            if sum(map(len, batches)) >= ROWS_PER_TASK:
                yield _chunk(table, batches, id_dtypes)
                batches = []
            batches.append(batch)
        if batches:
            yield _chunk(table, batches, id_dtypes)
        last = Digest(np.inf, table.notes)
    except InputError as error:
        last = Digest(np.inf, [], str(error))
    yield Chunk(last, pl.Series(), {}, {})


def _chunk(table: Table, batches: list[pl.DataFrame], id_dtypes: Sequence[pl.DataType]) -> Chunk:
    numbering = Numbering(id_dtypes)
    of_kind: dict[str | None, Numbering] = {}
    parts = number_pairs(batches, table.name, numbering, of_kind)
    ids, entities = numbering.distinct(), {kind: numbers.distinct() for kind, numbers in of_kind.items()}
    rows = pl.concat(batches)
    digest = Digest(
        first_row=rows["row"][0],
        notes=[],
        kinds=rows.group_by("kind").agg(pl.min("row")) if "kind" in rows.columns else None,
        distinct=len(ids) + sum(map(len, entities.values())),
        checksum=int(rows.drop("row").hash_rows().to_numpy().sum()),
    )
    return Chunk(digest, ids, entities, {kind: concatenated(pairs) for kind, pairs in parts.items()})
