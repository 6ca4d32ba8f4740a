"""Open the tables that are given as objects."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import polars as pl

from kinwise.errors import InputError
from kinwise.tables.arrow import from_arrow
from kinwise.tables.pandas_frames import is_pandas, open_pandas
from kinwise.tables.raw import BATCH_ROWS, RawTable, check_width, of_columns


class NamedFrame(pl.DataFrame):
    """A frame made from a file, so that messages can still name the file."""

    origin: str | None = None


def open_frame(source: Any, name: str) -> RawTable:
    source = pinned(source, name)
    if isinstance(source, RawTable):
        return source
    if isinstance(source, pl.LazyFrame):
        return _open_lazy(source, name)
    if is_pandas(source):
        return open_pandas(source, name)
    if not isinstance(source, pl.DataFrame):
        raise InputError(f"{name} must be a path or a polars, pandas or Arrow table, not {type(source).__name__}.")
    name = getattr(source, "origin", None) or name
    return of_columns(name, source.columns, lambda position, _role: source.to_series(position))


def pinned(source: Any, name: str) -> Any:
    """The same table, in a form that gives the same rows when it is opened again later."""
    if is_pandas(source):
        return source.copy(deep=False)
    if hasattr(source, "__arrow_c_stream__") and not isinstance(source, pl.DataFrame | pl.LazyFrame):
        import pyarrow as pa

        with read_errors(name, pa.ArrowException, ValueError):
            return from_arrow(pa.RecordBatchReader.from_stream(source).read_all())
    return source


def _open_lazy(frame: pl.LazyFrame, name: str) -> RawTable:
    with read_errors(name):
        schema = frame.collect_schema()
    check_width(name, len(schema))

    def read(positions: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        wanted = frame.select(pl.nth(position).alias(role) for role, position in positions.items())
        rows = 0
        with read_errors(name):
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
def read_errors(name: str, *others: type[Exception]) -> Iterator[None]:
    failures: tuple[type[Exception], ...] = (pl.exceptions.PolarsError, OSError, *others)
    try:
        yield
    except InputError:
        raise
    except pl.exceptions.PanicException:
        raise InputError(f"Cannot read {name}: it is damaged.") from None
    except failures as error:
        raise InputError(f"Cannot read {name}: {str(error).partition(chr(10))[0]}") from None
