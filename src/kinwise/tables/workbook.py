"""Open a sheet of an Excel workbook as text cells, so that it obeys the same rules as a CSV file."""

from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError, hint
from kinwise.tables.layout import HEAD_ROWS, Line, find_layout, names_columns
from kinwise.tables.options import Columns, ReadOptions
from kinwise.tables.raw import Cells, RawTable, counted, extra_field, pick
from kinwise.tables.roles import Shape
from kinwise.tables.streams import reading
from kinwise.tables.workbook_parts import check_size, uncalculated_cells

_UNCALCULATED = "=formula with no saved value"


def open_workbook(path: Path, shape: Shape, columns: Columns, options: ReadOptions) -> RawTable:
    from python_calamine import CalamineError, load_workbook

    try:
        with reading(path):
            check_size(path)
            with load_workbook(path) as book:
                load = cache(lambda sheet: book.get_sheet_by_name(sheet, load_merged_cells=True))
                text = cache(lambda sheet: _cells(load(sheet), uncalculated_cells(path, sheet), options.decimal))
                sheet = _choose_sheet(path.name, book.sheet_names, text, shape, columns, options.sheet)
                cells, merged = text(sheet), load(sheet).merged_cell_ranges
    except InputError:
        raise
    except (CalamineError, RuntimeError, ValueError, SyntaxError, KeyError) as error:
        raise InputError(f"{path.name} is not a readable workbook: {str(error).partition(chr(10))[0]}.") from None
    name = path.name if len(book.sheet_names) == 1 else f"{path.name} (sheet {sheet!r})"

    def read(positions: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        rows = pick(body, {})
        for role, at in positions.items():
            # A merged cell has its value in its first row alone.
            holder = np.arange(cells.height)
            for (top, left), (bottom, _) in merged:
                if left == at and top >= first_row - 1:
                    holder[top : bottom + 1] = top
            rows = rows.with_columns(values := cells[str(at)].gather(holder[rows["row"] - 1]).alias(role))
            (checked := Cells(values, rows["row"], name)).refuse(
                values == _UNCALCULATED,
                f"{checked.column} is a formula with no saved value. "
                "Recalculate the workbook in a spreadsheet and save it, or write the values themselves.",
            )
        yield rows

    raw, first_row = find_layout(name, _lines(cells), shape, columns, options.header, read)
    width = len(raw.headings)
    body = cells.with_row_index("row", 1).slice(first_row - 1)
    if width > 1:
        is_comment = pl.col("0").str.contains("^[#%]+ ") & pl.all_horizontal(pl.exclude("row", "0").is_null())
        if count := body.select(is_comment.sum()).item():
            raw.note(f"skipped {counted(count, 'comment line')}")
            body = body.remove(is_comment)
    for column in body.get_columns()[width + 1 :]:
        if len(filled := column.str.contains(r"\S").arg_true()):
            raise extra_field(name, body["row"][filled[0]], column[filled[0]], width)
    return raw


def _choose_sheet(
    name: str,
    sheets: list[str],
    text: Callable[[str], pl.DataFrame],
    shape: Shape,
    columns: Columns,
    wanted: str | None,
) -> str:
    """The sheet that was named, or is called like the table, or alone has its headings, or alone has cells."""
    by_name = {sheet.casefold(): sheet for sheet in sheets}
    if wanted is not None and str(wanted).casefold() not in by_name:
        raise InputError(f"{name} has no sheet {wanted!r} (--sheet). {hint(wanted, sheets)}")
    if sheet := by_name.get(str(shape.noun if wanted is None else wanted).casefold()):
        return sheet
    if not (filled := [sheet for sheet in sheets if not text(sheet).is_empty()]):
        raise InputError(f"{name} is empty.")
    fitting = [sheet for sheet in filled if any(names_columns(line, shape, columns) for line in _lines(text(sheet)))]
    if len(candidates := fitting or filled) > 1:
        raise InputError(f"{name} has several sheets: {', '.join(map(repr, candidates))}. Choose one with --sheet.")
    return candidates[0]


def _cells(sheet: Any, uncalculated: list[tuple[int, int]], decimal: str | None) -> pl.DataFrame:
    def text(value: Any) -> str:
        value = value.total_seconds() if isinstance(value, timedelta) else value
        if type(value) not in (int, float):
            return str(value).lower() if isinstance(value, bool) else str(getattr(value, "value", value))  # or #REF!
        # A sheet keeps fifteen digits, so a longer number is written as a rounded one.
        digits = f"{value:.16E}" if abs(value) >= 1e15 else repr(value).removesuffix(".0")
        return digits.replace(".", decimal or ".")

    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    for row, column in uncalculated:
        rows += [[] for _ in range(row + 1 - len(rows))]
        rows[row] += [None] * (column + 1 - len(rows[row]))
        rows[row][column] = _UNCALCULATED
    return pl.DataFrame(
        pl.Series(str(at), [cell if cell is None or type(cell) is str else text(cell) for cell in column], pl.String)
        for at, column in enumerate(zip_longest(*rows))
    ).select(pl.all().replace("", None))


def _lines(cells: pl.DataFrame) -> list[Line]:
    rows = enumerate(cells.head(HEAD_ROWS).iter_rows(), 1)
    return [Line.of(number, [cell or "" for cell in row]) for number, row in rows]
