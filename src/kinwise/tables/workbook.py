"""Open a sheet of an Excel workbook as text cells, so that it obeys the same rules as a CSV file."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from kinwise.errors import InputError, hint
from kinwise.limits import MOST_SHEET_CELLS
from kinwise.tables.fields import extra_field
from kinwise.tables.layout import HEAD_ROWS, Line, find_layout, names_columns
from kinwise.tables.options import Columns, ReadOptions
from kinwise.tables.raw import RawTable, pick
from kinwise.tables.roles import Shape
from kinwise.tables.streams import CHUNK_BYTES, check_document_size, check_unpacked, reading

_CELL_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{0,9})(\d{1,12})""")


def open_workbook(path: Path, shape: Shape, columns: Columns, options: ReadOptions) -> RawTable:
    import fastexcel

    try:
        with reading(path):
            _check_size(path)
            book = fastexcel.read_excel(path.read_bytes())
        sheet, cells = _choose_sheet(path.name, book, shape, columns, options.sheet)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError, UnicodeError) as error:
        raise InputError(f"{path.name} is not a readable workbook: {str(error).partition(chr(10))[0]}.") from None
    name = path.name if len(book.sheet_names) == 1 else f"{path.name} (sheet {sheet!r})"
    layout = find_layout(name, _lines(cells), shape, columns, options.header)
    width = len(layout.headings)
    body = cells.with_row_index("row", 1).slice(layout.first_row - 1)
    if width > 1:
        alone = pl.all_horizontal(pl.exclude("row", "0").is_null())
        comments = body.select((pl.col("0").str.contains("^[#%]+ ") & alone).fill_null(False)).to_series()
        if count := comments.sum():
            layout.notes.append(f"skipped {count:,} comment line{'s' * (count > 1)}")
            body = body.filter(~comments)
    for column in body.get_columns()[width + 1 :]:
        if len(filled := column.str.contains(r"\S").arg_true()):
            raise extra_field(name, body["row"][filled[0]], column[filled[0]], width)

    def read(positions: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        yield pick(body, positions)

    return RawTable(name, layout.headings, read, notes=layout.notes, sample=layout.sample, has_header=layout.has_header)


def _check_size(path: Path) -> None:
    """The reader allocates the whole rectangle that a sheet's cells span, however few they are."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_unpacked(path, unpacked)
        check_document_size(path, unpacked)
        for member in archive.infolist():
            height, width, overlap = 0, 0, b""
            with archive.open(member) as file:
                while chunk := file.read(CHUNK_BYTES):
                    if addresses := _CELL_ADDRESS.findall(overlap + chunk):
                        filled = [address for address in addresses if address[0]] or [(b"A", b"1")]
                        height = max(height, max(int(row) for _, row in filled))
                        width = max(width, *map(_column_number, {letters for letters, _ in filled}))
                    overlap = chunk[-64:]
            if height * width > MOST_SHEET_CELLS:
                raise InputError(
                    f"{path.name} has a sheet that spans {height:,} rows and {width:,} columns; "
                    f"the limit is {MOST_SHEET_CELLS:,} cells."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def _choose_sheet(name: str, book: Any, shape: Shape, columns: Columns, wanted: str | None) -> tuple[str, pl.DataFrame]:
    """The sheet that was named, or is called like the table, or alone has its headings, or alone has cells."""
    by_name = {sheet.casefold(): sheet for sheet in book.sheet_names}
    if wanted is not None and str(wanted).casefold() not in by_name:
        raise InputError(f"{name} has no sheet {wanted!r} (--sheet). {hint(wanted, book.sheet_names)}")
    if sheet := by_name.get(shape.noun if wanted is None else str(wanted).casefold()):
        return sheet, _cells(book, sheet)
    filled = {sheet: cells for sheet in book.sheet_names if not (cells := _cells(book, sheet)).is_empty()}
    fitting = [sheet for sheet in filled if any(names_columns(line, shape, columns) for line in _lines(filled[sheet]))]
    if not filled:
        raise InputError(f"{name} is empty.")
    if len(candidates := fitting or list(filled)) > 1:
        raise InputError(f"{name} has several sheets: {', '.join(map(repr, candidates))}. Choose one with --sheet.")
    return candidates[0], filled[candidates[0]]


def _cells(book: Any, sheet: str) -> pl.DataFrame:
    text, numbers = (
        book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars() for dtype in ("string", "float")
    )
    columns = {}
    for position, (column, number) in enumerate(zip(text, numbers, strict=True)):
        # The library's text for a number stops at nine decimals. Text cells keep their own spelling.
        rounded = (column.cast(pl.Float64, strict=False) != number).fill_null(False)
        columns[str(position)] = number.cast(pl.String).zip_with(rounded, column)
    return pl.DataFrame(columns)


def _lines(cells: pl.DataFrame) -> list[Line]:
    rows = enumerate(cells.head(HEAD_ROWS).iter_rows(), 1)
    return [Line.of(number, [cell or "" for cell in row]) for number, row in rows]
