"""Spark DataFrames, as tables that the local readers can check."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark import RDD
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from kinwise.errors import InputError
from kinwise.spark.jobs import plain_errors
from kinwise.spark.limit import refuse_too_many_nodes
from kinwise.spark.parquet import read_parquet, require_in_every_part
from kinwise.spark.session import CATALOG, as_url, is_spark_frame
from kinwise.tables.arrow import from_arrow
from kinwise.tables.raw import BATCH_ROWS, RawTable, check_width


@dataclass(kw_only=True)
class SparkTable(RawTable):
    """`read` brings columns to the driver, so it is for the nodes table alone."""

    select: Callable[[Mapping[str, int]], DataFrame]  # the columns at these positions, under these names
    count: Callable[[], int]


def opened(session: SparkSession, source: Any, noun: str) -> Any:
    """A Spark frame, a catalog's table or the URL of a Parquet table as a `SparkTable`. Others stay as they are."""
    if is_spark_frame(source):
        return _table(source, f"the {noun} table")
    if url := as_url(source):
        try:
            with plain_errors():
                if url.startswith(CATALOG):
                    return _table(session.table(url.removeprefix(CATALOG)), url.removeprefix(CATALOG))
                return _table(read_parquet(session, url), url.rstrip("/").rpartition("/")[2], in_parts=True)
        except (InputError, PySparkException) as error:
            as_what = "" if url.startswith(CATALOG) else " as Parquet"
            raise InputError(f"Cannot read {url}{as_what}. {str(error).splitlines()[0]}") from None
    return source


def _table(frame: DataFrame, name: str, in_parts: bool = False) -> SparkTable:
    fields = frame.schema.fields
    check_width(name, len(fields))

    @cache
    def dtype(position: int) -> pl.DataType:
        try:
            return pl.Schema(to_arrow_schema(StructType([fields[position]]), timezone="UTC")).dtypes()[0]
        except PySparkException:
            field = fields[position]
            raise InputError(f"{name}: the column {field.name!r} holds {field.dataType.simpleString()}.") from None

    def select(positions: Mapping[str, int]) -> DataFrame:
        if in_parts:
            with plain_errors():
                require_in_every_part(frame, positions.values(), name)
        # By position, so that no heading is ever parsed as SQL.
        numbered = frame.toDF(*(f"c{position}" for position in range(len(fields))))
        return numbered.select(*(numbered[f"c{position}"].alias(role) for role, position in positions.items()))

    @cache
    def count() -> int:
        with plain_errors():
            return frame.count()

    def read(positions: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        with plain_errors():
            refuse_too_many_nodes(count())
            yield from_arrow(select(positions).toArrow()).with_row_index("row", 1)

    return SparkTable(name, [field.name for field in fields], read, dtype, select=select, count=count)


def pieces_of(table: SparkTable, positions: Mapping[str, int]) -> RDD:
    """The wanted columns, as `(number of rows, Arrow IPC bytes)` in the frame's own partitions."""
    return table.select(positions).mapInArrow(_packed, "rows long, data binary").rdd.map(tuple)


def _packed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    waiting: list[pa.RecordBatch] = []

    def piece() -> pa.RecordBatch:
        rows, file = from_arrow(pa.Table.from_batches(waiting)), io.BytesIO()
        rows.write_ipc_stream(file, compression="lz4")
        waiting.clear()
        return pa.record_batch({"rows": [rows.height], "data": [file.getvalue()]})

    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) >= BATCH_ROWS:
            yield piece()
    if waiting:
        yield piece()
