"""Open a sheet of an Excel workbook as text cells, so that it obeys the same rules as a CSV file."""

import io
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
from kinwise.tables.raw import Cells, RawTable, pick
from kinwise.tables.roles import Shape
from kinwise.tables.streams import check_document_size, check_unpacked, reading

# The address of a row or a cell, unless it is an empty cell that holds only a style.
_ADDRESS = re.compile(rb"""r\s*=\s*["']([A-Za-z]*)(\d{1,15})\d*["'](?! s="\d+"/>\s*<(?:c |/row))""")
# A formula's cell, up to its value if that is missing, empty or 0.
_FORMULA = re.compile(rb"<c ([^>]*)>\s*<f\b(?:[^>]*/>|[^>]*>[^<]*</f>)\s*(?:<v\s*/>|<v>(0?)</v>)?\s*</c>")
_UNCALCULATED = "=formula with no saved value"


def open_workbook(path: Path, shape: Shape, columns: Columns, options: ReadOptions) -> RawTable:
    import fastexcel

    try:
        with reading(path):
            book = fastexcel.read_excel(_checked_bytes(path))
        sheet, cells = _choose_sheet(path.name, book, shape, columns, options)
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
        rows = pick(body, positions)
        for column in rows.drop("row"):
            Cells(column, rows["row"], name).refuse(
                column == _UNCALCULATED,
                f"the {column.name.removeprefix('extra:')} is a formula with no saved value. "
                "Recalculate the workbook in a spreadsheet and save it, or write the values themselves.",
            )
        yield rows

    return RawTable(name, layout.headings, read, notes=layout.notes, sample=layout.sample, has_header=layout.has_header)


def _checked_bytes(path: Path) -> bytes:
    """The workbook within limits, with errors such as #REF! and bare formulas as text, or they would pass for empty."""
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy, "w") as mended:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_unpacked(path, path.stat().st_size, unpacked)
        check_document_size(path, unpacked)
        members = {member.filename: member for member in archive.infolist() if member.filename}

        def unpack(member: zipfile.ZipInfo) -> bytes:
            with archive.open(member) as file:
                return file.read(member.file_size)

        stale = "xl/workbook.xml" in members and b'fullCalcOnLoad="1"' in unpack(members["xl/workbook.xml"])
        for member in members.values():
            content = unpack(member)
            if b"sheetData" in content:
                _check_span(path.name, content)
                content = _mark_bare_formulas(content, stale).replace(b' t="e"', b' t="str"')
            mended.writestr(member.filename, content)
    return copy.getvalue()


def _mark_bare_formulas(sheet: bytes, stale: bool) -> bytes:
    """Programs that write formulas leave the value out, or put 0 and call the workbook `stale`."""

    def mark(cell: re.Match[bytes]) -> bytes:
        is_saved = not stale if cell[2] else b't="str"' in cell[1]  # a true 0, or a true empty text
        place = re.sub(rb'\bt="\w*"', b"", cell[1])
        return cell[0] if is_saved else b'<c %b t="str"><v>%b</v></c>' % (place, _UNCALCULATED.encode())

    return _FORMULA.sub(mark, sheet) if b"<f" in sheet else sheet


def _check_span(name: str, sheet: bytes) -> None:
    """The reader allocates the whole rectangle that a sheet's cells span, however few they are."""
    height, letters = 0, {b"A"}
    for address in _ADDRESS.finditer(sheet):
        letters.add(address[1][:9])
        height = max(height, int(address[2]))
    if height * (width := max(map(_column_number, letters))) > MOST_SHEET_CELLS:
        raise InputError(
            f"{name} has a sheet that spans {height:,} rows and {width:,} columns; "
            f"the limit is {MOST_SHEET_CELLS:,} cells."
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def _choose_sheet(
    name: str, book: Any, shape: Shape, columns: Columns, options: ReadOptions
) -> tuple[str, pl.DataFrame]:
    """The sheet that was named, or is called like the table, or alone has its headings, or alone has cells."""
    wanted = options.sheet
    by_name = {sheet.casefold(): sheet for sheet in book.sheet_names}
    if wanted is not None and str(wanted).casefold() not in by_name:
        raise InputError(f"{name} has no sheet {wanted!r} (--sheet). {hint(wanted, book.sheet_names)}")
    if sheet := by_name.get(shape.noun if wanted is None else str(wanted).casefold()):
        return sheet, _cells(book, sheet, options.decimal)
    filled = {
        sheet: cells for sheet in book.sheet_names if not (cells := _cells(book, sheet, options.decimal)).is_empty()
    }
    fitting = [sheet for sheet in filled if any(names_columns(line, shape, columns) for line in _lines(filled[sheet]))]
    if not filled:
        raise InputError(f"{name} is empty.")
    if len(candidates := fitting or list(filled)) > 1:
        raise InputError(f"{name} has several sheets: {', '.join(map(repr, candidates))}. Choose one with --sheet.")
    return candidates[0], filled[candidates[0]]


def _cells(book: Any, sheet: str, decimal: str | None) -> pl.DataFrame:
    # Only cells that are not text have a truth value.
    readings = (
        book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        for dtype in ("string", "float", "boolean")
    )
    columns = {}
    for position, (text, number, truth) in enumerate(zip(*readings, strict=True)):
        # The library's text for a number stops at nine decimals, and hides that a sheet keeps only fifteen digits.
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        text = number.cast(pl.String).zip_with(rounded, text)
        if decimal == ",":  # the option speaks of text, and must not turn the number 1.234 into 1234
            text = text.str.replace(".", ",", literal=True).zip_with(truth.is_not_null(), text)
        huge = ((number.abs() >= 1e15) & truth.is_not_null()).arg_true()
        columns[str(position)] = text.scatter(huge, [f"{value:.16E}" for value in number.gather(huge)])
    return pl.DataFrame(columns)


def _lines(cells: pl.DataFrame) -> list[Line]:
    rows = enumerate(cells.head(HEAD_ROWS).iter_rows(), 1)
    return [Line.of(number, [cell or "" for cell in row]) for number, row in rows]
