"""Open a sheet of an Excel workbook as text cells, so that it obeys the same rules as a CSV file."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from kinwise.errors import InputError, hint
from kinwise.tables.fields import extra_field
from kinwise.tables.layout import HEAD_ROWS, Line, find_layout, names_columns
from kinwise.tables.options import Columns, ReadOptions
from kinwise.tables.raw import EXTRA, Cells, RawTable, pick
from kinwise.tables.roles import Shape
from kinwise.tables.streams import reading
from kinwise.tables.workbook_parts import UNCALCULATED, checked_bytes


def open_workbook(path: Path, shape: Shape, columns: Columns, options: ReadOptions) -> RawTable:
    import fastexcel

    try:
        with reading(path):
            book = fastexcel.read_excel(checked_bytes(path))
        sheet, cells = _choose_sheet(path.name, book, shape, columns, options)
    except (fastexcel.FastExcelError, RuntimeError, UnicodeError) as error:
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
                column == UNCALCULATED,
                f"the {column.name.removeprefix(EXTRA)} is a formula with no saved value. "
                "Recalculate the workbook in a spreadsheet and save it, or write the values themselves.",
            )
        yield rows

    return RawTable(name, layout.headings, read, notes=layout.notes, sample=layout.sample, has_header=layout.has_header)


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
