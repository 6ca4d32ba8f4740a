"""Open what has typed columns: Parquet, and polars, pandas and Arrow tables."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from kinwise.errors import InputError
from kinwise.tables.raw import RawTable, check_width
from kinwise.tables.streams import reading

BATCH_ROWS = 500_000


class NamedFrame(pl.DataFrame):
    """A frame made from a file, so that messages can still name the file."""

    origin: str | None = None


def is_parquet(path: Path) -> bool:
    """A Parquet file, or a folder, which can only be one of Parquet files."""
    with reading(path):
        return path.suffix.lower() in (".parquet", ".pq") or path.is_dir()


def scan_parquet(path: Path) -> pl.LazyFrame:
    with reading(path):
        path.stat()
    # An absolute path cannot be taken for a URL. A folder's own `key=value` subfolders are columns.
    folder = path.is_dir()
    with polars_errors(path.name):
        return pl.scan_parquet(
            path.absolute(), glob=False, hive_partitioning=folder, hidden_file_prefix=[".", "_"] if folder else None
        )


def open_frame(source: Any, name: str) -> RawTable:
    if isinstance(source, RawTable):
        return source
    if isinstance(source, pl.LazyFrame):
        return _open_lazy(source, name)
    if isinstance(source, pl.DataFrame):
        name = getattr(source, "origin", None) or name
        headings, column = source.columns, source.to_series
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        if any(level is not None and level not in source.columns for level in source.index.names):
            source = source.reset_index(allow_duplicates=True)
        headings = [str(heading) for heading in source.columns]
        column = cache(lambda position: _from_pandas(source.iloc[:, position]))
    elif hasattr(source, "__arrow_c_stream__"):
        with polars_errors(name):
            return open_frame(pl.DataFrame(source), name)
    else:
        raise InputError(f"{name} must be a path or a polars, pandas or Arrow table, not {type(source).__name__}.")
    check_width(name, len(headings))

    def read(positions: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        frame = pl.DataFrame({role: column(position) for role, position in positions.items()})
        yield from frame.with_row_index("row", 1).iter_slices(BATCH_ROWS)

    return RawTable(name, headings, read, dtype=lambda position: column(position).dtype)


def series_of(values: list[Any]) -> pl.Series:
    """Python values as one column: typed where they agree, and text where they do not."""
    values = [value.item() if hasattr(value, "item") and getattr(value, "ndim", 1) == 0 else value for value in values]
    values = [None if isinstance(value, float) and value != value else value for value in values]
    types = {type(value) for value in values if value is not None}
    try:
        if types == {int, float} and all(abs(value) < 2**53 for value in values if isinstance(value, int)):
            return pl.Series(values, dtype=pl.Float64)
        if len(types) <= 1 and not types & {list, tuple, dict} and (series := pl.Series(values)).dtype != pl.Object:
            return series
    except (TypeError, OverflowError):
        pass
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype != object and column.dtype.name != "category":
        try:
            return pl.Series("", column)
        except (ImportError, TypeError, ValueError):  # polars needs pyarrow for some types, and knows not all
            pass
    return series_of(column.astype(object).where(column.notna(), None).tolist())


def _open_lazy(frame: pl.LazyFrame, name: str) -> RawTable:
    with polars_errors(name):
        schema = frame.collect_schema()
    check_width(name, len(schema))

    def read(positions: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        wanted = frame.select(pl.nth(position).alias(role) for role, position in positions.items())
        rows = 0
        with polars_errors(name):
            for batch in wanted.with_row_index("row", 1).collect_batches(chunk_size=BATCH_ROWS):
                rows += batch.height
                yield batch
            # Where its Parquet reader panics, polars may just stop yielding.
            if _is_parquet_scan(frame) and rows != (declared := frame.select(pl.len()).collect().item()):
                raise InputError(f"Cannot read {name}: it is damaged, and gave {rows:,} of its {declared:,} rows.")

    return RawTable(name, schema.names(), read, dtype=schema.dtypes().__getitem__)


def _is_parquet_scan(frame: pl.LazyFrame) -> bool:
    """Whether the frame is Parquet as it stands, or a slice of it, so that the files declare its length."""
    return re.match(r"(SLICE.*\s*)?Parquet SCAN", frame.explain(optimized=False)) is not None


@contextmanager
def polars_errors(name: str) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PanicException:
        raise InputError(f"Cannot read {name}: it is damaged.") from None
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"Cannot read {name}: {str(error).partition(chr(10))[0]}") from None
