"""Where a table starts in a text file or a sheet, and whether its first row is a header or data."""

import re
from collections import Counter
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import dropwhile

from kinwise.errors import InputError
from kinwise.tables.options import Columns
from kinwise.tables.raw import RawTable, Reader, check_width, counted, row_error, shown
from kinwise.tables.roles import LINKS, NODES, Shape, folded, is_numbered, spellings

HEAD_ROWS = 200

# Words that head columns, and that hardly anyone uses as an id or a class.
_HEADING_WORDS = re.compile(
    r"name|class|category|type|group|status|community|user|account|customer|sender|receiver|recipient|payer|payee"
    r"|citing|cited|follower|followee|device|item|amount|date|origin|destination|buyer|seller"
    r"|(user|account|customer|paper|item|device|tx)id[12]?"
)


@dataclass(frozen=True)
class Line:
    """One row from the top of a file. Blank rows have no cells; a comment's cells are its words."""

    number: int
    cells: list[str]
    is_comment: bool = False

    @classmethod
    def of(cls, number: int, cells: list[str], is_comment: bool = False) -> "Line":
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        return cls(number, cells, is_comment)

    @property
    def is_marked(self) -> bool:
        return bool(self.cells) and self.cells[0].startswith(("#", "%"))

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def find_layout(
    name: str, lines: list[Line], shape: Shape, columns: Columns, header: bool | None, read: Reader
) -> tuple[RawTable, int]:
    """The table, and the number of the line below its header."""
    rows = [line for line in lines if line.cells and not line.is_comment]
    # --no-header reaches every table of a command, and is not meant for one whose first row names its columns.
    is_plain = header is not False or (rows and names_columns(rows[0], shape, columns))
    heading = _named_header(name, lines, shape, columns, header) if is_plain else None
    if heading is None:
        if not rows:
            raise InputError(f"{name} is empty.")
        rows = _below_titles(lines, _below_notes(rows))
        if header or (header is None and _looks_like_header(name, rows, shape, columns)):
            heading = rows[0]
    if heading is None:
        start = rows[0].number
        widths = Counter(len(row.cells) for row in rows)
        # A label may be left off most rows; elsewhere an odd row must not widen the table.
        width = max(widths.most_common(1)[0][0], min(max(widths), 2))
        headings = [str(position + 1) for position in range(width)]
    else:
        start, headings = heading.number + 1, _headings(heading, shape, columns)
    sample = [row.cells for row in rows if row.number >= start]
    if sample and all(len(cells) == len(headings) + 1 and cells[0] == str(at) for at, cells in enumerate(sample, 1)):
        problem = "each row has an extra field. If the first is a row number, as R writes it, give it a heading."
        raise row_error(name, start, problem)
    check_width(name, len(headings))
    above = sum(1 for line in lines if line.number < start and (line.cells or line.is_comment) and line is not heading)
    notes = [f"skipped {counted(above, 'title or comment line')} above the table"] if above else []
    if heading is None and header is None:
        for row in [row for row in rows if names_columns(row, shape, columns)][:1]:
            notes.append(f"read row {row.number} as data, like the rows above it; pass --header if it is the header")
    return RawTable(name, headings, read, notes=notes, sample=sample, has_header=heading is not None), start


def names_columns(line: Line, shape: Shape, columns: Columns) -> bool:
    """Whether the line has a heading for each column that the table needs."""
    cells = {folded(cell) for cell in _headings(line, shape, columns)}
    return all(
        any(not name.isdigit() and name in cells for name in spellings(role, columns)) for role in shape.required
    )


def _headings(line: Line, shape: Shape, columns: Columns) -> list[str]:
    """The line's cells, less the mark in `#source,target`."""
    if line.is_marked:
        bare = line.cells[0].lstrip("#% ")
        if any(folded(bare) in spellings(role, columns) for role in shape.roles):
            return [bare, *line.cells[1:]]
    return line.cells


def _named_header(name: str, lines: list[Line], shape: Shape, columns: Columns, header: bool | None) -> Line | None:
    """The first line that names the columns, unless rows of data stand above it."""
    rows = [line for line in lines if line.cells and not line.is_comment]
    for line in lines:
        if not names_columns(line, shape, columns):
            continue
        below = [row for row in rows if row.number > line.number]
        if line.is_comment:
            # Prose mentions sources and targets too.
            if below and (len(below[0].cells) != len(line.cells) or names_columns(below[0], shape, columns)):
                continue
        elif below and names_columns(below[0], shape, columns) and below[0].filled > line.filled:
            continue
        above = [row for row in rows if row.number < line.number and not row.is_marked]
        data = [row for row in above if row.filled >= line.filled]
        if not data or header:
            return line
        if line.is_comment:
            return None
        if above[-1].number == line.number - 1 and data[-1] is above[-1] and shape != NODES:
            return None
        raise row_error(
            name,
            line.number,
            f"this looks like the header, but row {data[0].number} above it, {shown(data[0].cells)}, looks like data. "
            "Pass --header to skip the rows above, or --no-header to read them all.",
        )
    return None


def _below_notes(rows: list[Line]) -> list[Line]:
    """Drop lines at the top such as `#a longer note`, which split into more cells than any row has."""
    width = max((len(row.cells) for row in rows if not row.is_marked), default=None)
    return rows if width is None else list(dropwhile(lambda row: row.is_marked and len(row.cells) > width, rows))


def _below_titles(lines: list[Line], rows: list[Line]) -> list[Line]:
    """Drop lone cells at the top, if they are prose or stand apart. A lone word may be a row with a missing end."""
    wide = next((index for index, row in enumerate(rows) if len(row.cells) > 1), 0)
    apart = wide > 0 and rows[wide].number > rows[wide - 1].number + 1
    if wide <= len(rows) / 2 and (apart or all(" " in row.cells[0] for row in rows[:wide])):
        return rows[wide:]
    return rows


def _looks_like_header(name: str, rows: list[Line], shape: Shape, columns: Columns) -> bool:
    """For a first row that lacks some needed heading: is it a header all the same?"""
    first, below = rows[0].cells, [row.cells for row in rows[1:]]
    named = [str(given) for role in (*shape.required, shape.roles[1]) if (given := getattr(columns, role)) is not None]
    # pandas and R leave the heading of an index blank, and no row of data lacks its first id.
    if not first[0] and (len(first) > 2 or "1" in named or is_numbered(first)) and all(row[0] for row in below):
        return True
    if named:
        return not all(given.isdigit() and given != "0" for given in named)
    # A matrix with a word in its corner.
    if len(set(first)) > 4 and not re.match(r"[-+.\d]", first[0]) and first[1:5] == [row[0] for row in below[:4]]:
        return all(re.fullmatch(r"[-+\d.,eE]*|NA", cell) for cell in below[0][1:])
    if is_numbered(first) and rows[0].number == 1 and re.search(r"(?i)\.(csv|tsv|xlsx)", name):
        return _is_pandas_header(name, first, below, shape)
    if {cell for cell in first if cell} & {cell for row in below for cell in row}:
        return False
    keys = [folded(cell) for cell in first]
    known = {key for role in shape.roles for key in spellings(role, columns)}
    if any(key in known or _HEADING_WORDS.fullmatch(key) for key in keys):
        return True
    if all(get_close_matches(role, keys, cutoff=0.8) for role in shape.roles[:2]):
        return True
    if not below or any(re.match(r"[-+.]?\d", cell) for cell in first):
        return False
    for position, cell in enumerate(first):
        values = [row[position] for row in below if position < len(row) and row[position]]
        numbered = all(re.search(r"\d", value) for value in values) and not re.search(r"\d", cell)
        if (len(values) >= 3 and numbered) or (len(values) >= 2 and all(value.isdigit() for value in values)):
            return True
        if shape == NODES and position > 0 and len(values) >= 20 and min(Counter(values).values()) >= 3:
            return True
    return False


def _is_pandas_header(name: str, first: list[str], below: list[list[str]], shape: Shape) -> bool:
    """`0,1` is the header that pandas writes for columns without names, and also the first link of many networks."""
    ids = [cell for row in below for cell in row[: len(shape.required)]]
    if len(first) > 3 or not all(re.fullmatch(r"[-\d.]*", cell) for cell in ids):
        return True
    if shape == NODES:
        return "0" in ids
    if below and not (shape == LINKS and ["1", "0", *first[2:]] in below):
        raise InputError(
            f"{name}: the first row, {','.join(first)}, may be the header that pandas gives columns without names. "
            "Pass --header if it is, or --no-header if it is data."
        )
    return False
