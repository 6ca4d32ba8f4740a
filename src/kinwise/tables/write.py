"""Write a table in the format that its name asks for."""

import gzip
import io
import os
import sys
from pathlib import Path

import polars as pl

from kinwise.errors import InputError
from kinwise.tables.output import PARQUET_PARTS, atomic_folder, atomic_path, check_output, is_folder, writing

PART_ROWS = 5_000_000
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_575, 16_384, 32_767


def write_table(frame: pl.DataFrame, path: str | os.PathLike[str] | None) -> None:
    """CSV, TSV, either one gzipped, xlsx, or Parquet as a file or a folder. With no path, CSV on standard output."""
    if path is None:
        with writing("standard output"):
            _print_csv(frame)
        return
    check_output(path)
    try:
        if is_folder(path):
            with atomic_folder(path, PARQUET_PARTS) as folder:
                for index, part in enumerate(_parts(frame, PART_ROWS)):
                    part.write_parquet(folder / f"part-{index:05}.parquet")
        else:
            with atomic_path(path) as draft:
                _write_file(frame, draft)
    except pl.exceptions.ComputeError as error:  # how polars reports a full disk under Parquet
        raise InputError(f"Cannot write {path}: {error}") from None


def _write_file(frame: pl.DataFrame, path: Path) -> None:
    name = path.name.lower()
    separator = "\t" if name.endswith((".tsv", ".tsv.gz")) else ","
    if name.endswith(".parquet"):
        frame.write_parquet(path)
    elif name.endswith(".xlsx"):
        path.write_bytes(_workbook(frame))
    elif name.endswith(".gz"):
        with path.open("wb") as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
            for index, part in enumerate(_parts(frame)):
                packed.write(part.write_csv(separator=separator, include_header=index == 0).encode())
    else:
        frame.write_csv(path, separator=separator)


def _parts(frame: pl.DataFrame, rows: int = 100_000) -> list[pl.DataFrame]:
    return list(frame.iter_slices(rows)) or [frame]


def _print_csv(frame: pl.DataFrame) -> None:
    sys.stdout.flush()
    for index, part in enumerate(_parts(frame)):
        text = part.write_csv(include_header=index == 0)
        # UTF-8 whatever the locale, as in a file. Notebooks have no byte stream.
        if hasattr(sys.stdout, "buffer"):
            rest = memoryview(text.encode())
            while rest:  # under PYTHONUNBUFFERED, one call may write only a part
                rest = rest[sys.stdout.buffer.write(rest) :]
        else:
            sys.stdout.write(text)
    sys.stdout.flush()


def _workbook(frame: pl.DataFrame) -> bytes:
    import xlsxwriter

    if frame.height > _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
        raise InputError(
            f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns, and this table has "
            f"{frame.height:,} and {frame.width:,}. Write CSV or Parquet."
        )
    frame = pl.DataFrame([_for_sheet(column) for column in frame])
    buffer = io.BytesIO()
    settings = {"in_memory": True, "nan_inf_to_errors": True, "remove_timezone": True}
    with xlsxwriter.Workbook(buffer, settings | {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
        sheet = book.add_worksheet()
        # Left to itself, the library turns text into formulas and links.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        for number, row in enumerate(frame.iter_rows(), 1):
            sheet.write_row(number, 0, row)
    return buffer.getvalue()


def _for_sheet(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Float32:
        return column.cast(pl.String).cast(pl.Float64)  # 0.1, not 0.10000000149
    if column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= 1e15).any():
        return column.cast(pl.String)  # a spreadsheet keeps fifteen digits
    if column.dtype == pl.String and (column.str.len_chars() > _CELL_CHARACTERS).any():
        raise InputError(f"A cell holds {_CELL_CHARACTERS:,} characters, and {column.name!r} has more. Write CSV.")
    return column
