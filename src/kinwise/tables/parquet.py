"""Open a Parquet file, or a folder of them.

Arrow decodes the files. polars' own reader trusts the sizes in them, and aborts the process when one is damaged.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, zip_longest
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import unquote

import polars as pl

from kinwise.errors import InputError
from kinwise.tables.arrow import from_arrow
from kinwise.tables.frames import read_errors
from kinwise.tables.raw import BATCH_ROWS, RawTable, as_given, check_width
from kinwise.tables.streams import reading

# The folders that mark a table whose files hold deleted and replaced rows too.
TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}

_SUFFIXES = (".parquet", ".pq", ".parq", ".parquet.gzip", ".parquet.snappy")


def is_parquet(path: Path) -> bool:
    """A Parquet file, or a folder, which can only be one of Parquet files."""
    with reading(path):
        return path.name.lower().endswith(_SUFFIXES) or path.is_dir()


class Part(NamedTuple):
    path: Path
    keys: dict[str, Any]  # the columns that subfolders such as `kind=device` give
    bounds: list[int]  # the table's row at which each row group starts, and the last ends


@dataclass(frozen=True)
class Parquet:
    """The rows from `start` to `stop` of a table, as its files declare it."""

    name: str
    schema: pl.Schema
    parts: list[Part]
    start: int
    stop: int

    def between(self, start: int, stop: int) -> Self:
        parts = [part for part in self.parts if part.bounds[0] < stop and part.bounds[-1] > start]
        return replace(self, parts=parts, start=start, stop=min(stop, self.stop))

    def table(self) -> RawTable:
        return RawTable(self.name, self.schema.names(), self._batches, dtype=self.schema.dtypes().__getitem__)

    def _batches(self, positions: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        """Batches of fixed size. Date order and decimal marks are inferred per batch, so file sizes must not matter."""
        headings = self.schema.names()
        names = {role: headings[at] for role, at in positions.items()}
        for name in (name for name in names.values() if self.schema[name] == pl.Object):
            raise InputError(f"{self.name}: the column {name!r} has different types in different files.")
        row, held = self.start + 1, pl.DataFrame()
        for piece in (piece for part in self.parts for piece in self._pieces(part, names)):
            if len(held := held.vstack(piece)) >= BATCH_ROWS:
                yield _numbered(held[:BATCH_ROWS], row)
                row, held = row + BATCH_ROWS, held[BATCH_ROWS:]
        if len(held):
            yield _numbered(held, row)

    def _pieces(self, part: Part, names: dict[str, str]) -> Iterator[pl.DataFrame]:
        bounds, keys = part.bounds, {key: pl.lit(value) for key, value in part.keys.items()}
        groups = [at for at, (first, last) in enumerate(pairwise(bounds)) if first < self.stop and last > self.start]
        if not groups:
            return
        row = bounds[groups[0]]
        with _opened(part.path) as reader:
            for batch in reader.iter_batches(BATCH_ROWS, groups, sorted({*names.values()} - {*keys})):
                batch.validate(full=True)
                piece = from_arrow(batch) if batch.num_columns else pl.DataFrame(height=len(batch))
                piece = piece.with_columns(**keys) if keys else piece
                piece = piece[max(self.start - row, 0) : max(self.stop - row, 0)]
                yield pl.DataFrame({role: piece[name].cast(self.schema[name]) for role, name in names.items()})
                row += len(batch)
            if row != bounds[groups[-1] + 1]:
                raise ValueError("it is damaged, and has other rows than it declares")


def open_parquet(path: Path) -> Parquet:
    _refuse_versioned_table(path)
    files = _files_in(path) if path.is_dir() else [path]
    keys = partition_keys(file.relative_to(path).parts[:-1] for file in files)
    parts: list[Part] = []
    dtypes: dict[str, pl.DataType] = {}
    rows, last_schema = 0, None
    for file, key_row in zip_longest(files, keys.rows(named=True)):
        with _opened(file) as reader:
            sizes = [reader.metadata.row_group(group).num_rows for group in range(reader.num_row_groups)]
            if min(sizes, default=0) < 0 or sum(sizes) != reader.metadata.num_rows or sum(sizes) > 2**48:
                raise ValueError("it is damaged, since its counts of rows disagree")
            if not parts or reader.schema_arrow != last_schema:
                last_schema = reader.schema_arrow
                check_width(path.name, len(last_schema))
                stored = from_arrow(last_schema.empty_table()).schema
                own = stored | keys.drop(stored.names(), strict=False).schema
                # A missing time column would read as undated, and its rows would pass every cut-off date.
                if parts and (odd := own.keys() ^ dtypes.keys()):
                    raise ValueError(f"only one of it and {files[0].name} has the column {min(odd)!r}")
                dtypes = {name: _supertype(dtypes.get(name, own[name]), own[name]) for name in dtypes or own}
        given = {key: value for key, value in (key_row or {}).items() if key not in stored}
        parts.append(Part(file.absolute(), given, list(accumulate(sizes, initial=rows))))
        rows += sum(sizes)
    return Parquet(path.name, pl.Schema(dtypes), parts, 0, rows)


def _supertype(one: pl.DataType, other: pl.DataType) -> pl.DataType:
    """Object where there is none, which is an error only if the column is read."""
    with suppress(pl.exceptions.PolarsError):
        pair = [pl.DataFrame(schema={"": dtype}) for dtype in (one, other)]
        return one if one == other else pl.concat(pair, how="vertical_relaxed").dtypes[0]
    return pl.Object()


def _refuse_versioned_table(path: Path) -> None:
    with reading(path):
        for folder in (whole := path.resolve(), *whole.parents):
            formats = [name for log, name in TABLE_LOGS.items() if (folder / log).is_dir()]
            if whole.is_relative_to(folder / "data") or folder == whole:
                formats += ["Iceberg" for _ in folder.glob("metadata/*.metadata.json")]
            if formats:
                raise InputError(
                    f"{path} belongs to the {formats[0]} table {folder}, whose files hold deleted rows too. "
                    f"Read it with a {formats[0]} reader, and give it as a DataFrame."
                )


def _files_in(folder: Path) -> list[Path]:
    """Those that are not hidden."""
    files = []
    with reading(folder):
        for parent, below, names in os.walk(folder, onerror=_raise, followlinks=True):
            below[:] = sorted(name for name in below if "=" in name or not name.startswith((".", "_")))
            files += [Path(parent, name) for name in sorted(names) if not name.startswith((".", "_"))]
    if not files:
        raise InputError(f"{folder} is an empty folder.")
    return files


def partition_keys(folders: Iterable[Sequence[str]]) -> pl.DataFrame:
    """For each file, the columns that its subfolders give in Hive's layout. They are text unless all are integers."""
    pairs = ([unquote(name).split("=", 1) for name in names if "=" in name] for names in folders)
    keys = [{key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in row} for row in pairs]
    return pl.DataFrame([as_given(column, pl.Int64()) for column in pl.DataFrame(keys, infer_schema_length=None)])


def _raise(error: OSError) -> None:
    raise error


def _numbered(batch: pl.DataFrame, first_row: int) -> pl.DataFrame:
    return batch.insert_column(0, pl.int_range(first_row, first_row + len(batch), eager=True).alias("row"))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with reading(path):
        path.stat()
    settings = {"pre_buffer": False, "page_checksum_verification": True, "coerce_int96_timestamp_unit": "us"}
    # Opened here, or a path might be taken for a URL.
    with read_errors(path.name, pa.ArrowException, ValueError), pa.OSFile(os.fsencode(path)) as file:
        yield pq.ParquetFile(file, **settings)
