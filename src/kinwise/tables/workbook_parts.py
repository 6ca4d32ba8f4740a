"""The two things about a workbook that calamine does not tell: its size, and its formulas without values."""

import re
import zipfile
from pathlib import Path

from kinwise.errors import InputError
from kinwise.limits import MOST_SHEET_CELLS
from kinwise.tables.streams import check_document_size, check_unpacked

# The address of a row or a cell, unless it is an empty cell that holds only a style.
_ADDRESS = re.compile(rb"""r\s*=\s*["']([A-Za-z]*)(\d{1,15})\d*["'](?! s="\d+"/>\s*<(?:c |/row))""")
# A formula's cell, if its value is missing, empty or 0.
_FORMULA = re.compile(rb"<c ([^>]*)>\s*<f\b(?:[^>]*/>|[^>]*>[^<]*</f>)\s*(?:<v\s*/>|<v>(0?)</v>)?\s*</c>")


def check_size(path: Path) -> None:
    """calamine allocates the whole rectangle that a sheet's cells span, however few they are."""
    with zipfile.ZipFile(path) as archive:
        check_unpacked(path, path.stat().st_size, unpacked := sum(part.file_size for part in archive.infolist()))
        check_document_size(path, unpacked)
        for sheet in (content for content in map(archive.read, archive.infolist()) if b"sheetData" in content):
            height, letters = 0, {b"A"}
            for address in _ADDRESS.finditer(sheet):
                letters.add(address[1])
                height = max(height, int(address[2]))
            if height * (width := max(map(_column_number, letters))) > MOST_SHEET_CELLS:
                raise InputError(
                    f"{path.name} has a sheet that spans {height:,} rows and {width:,} columns; "
                    f"the limit is {MOST_SHEET_CELLS:,} cells."
                )


def uncalculated_cells(path: Path, sheet: str) -> list[tuple[int, int]]:
    """Rows and columns from 0. Programs leave a formula's value out, or put 0 and ask for a calculation on loading."""
    from defusedxml.ElementTree import fromstring

    with zipfile.ZipFile(path) as archive:
        book, relations = archive.read("xl/workbook.xml"), fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        entry = next(entry for entry in fromstring(book).iterfind(".//{*}sheet") if entry.get("name") == sheet)
        key = next(value for name, value in entry.items() if name.endswith("}id"))
        target = {relation.get("Id"): relation.get("Target", "") for relation in relations}[key]
        content = archive.read("xl/" + target.lstrip("/").removeprefix("xl/"))
    stale = b'fullCalcOnLoad="1"' in book
    bare = (cell for cell, zero in _FORMULA.findall(content) if (stale if zero else b't="str"' not in cell))
    return [(int(at[2]) - 1, _column_number(at[1]) - 1) for at in map(_ADDRESS.search, bare) if at]


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[:9].upper())))
