"""The XML inside a workbook, checked against the limits and mended before the library reads it."""

import io
import re
import zipfile
from pathlib import Path

from kinwise.errors import InputError
from kinwise.limits import MOST_SHEET_CELLS
from kinwise.tables.streams import check_document_size, check_unpacked

# The address of a row or a cell, unless it is an empty cell that holds only a style.
_ADDRESS = re.compile(rb"""r\s*=\s*["']([A-Za-z]*)(\d{1,15})\d*["'](?! s="\d+"/>\s*<(?:c |/row))""")
# A formula's cell, up to its value if that is missing, empty or 0.
_FORMULA = re.compile(rb"<c ([^>]*)>\s*<f\b(?:[^>]*/>|[^>]*>[^<]*</f>)\s*(?:<v\s*/>|<v>(0?)</v>)?\s*</c>")
# The library reserves room for this many texts, and aborts the process if the number is wild. It can do without.
_STRING_COUNT = re.compile(rb"""(<(?:\w+:)?sst\b[^>]*?)\suniqueCount\s*=\s*["'][^"']*["']""")
UNCALCULATED = "=formula with no saved value"


def checked_bytes(path: Path) -> bytes:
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
            mended.writestr(member.filename, _STRING_COUNT.sub(rb"\1", content[:1024]) + content[1024:])
    return copy.getvalue()


def _mark_bare_formulas(sheet: bytes, stale: bool) -> bytes:
    """Programs that write formulas leave the value out, or put 0 and call the workbook `stale`."""

    def mark(cell: re.Match[bytes]) -> bytes:
        is_saved = not stale if cell[2] else b't="str"' in cell[1]  # a true 0, or a true empty text
        place = re.sub(rb'\bt="\w*"', b"", cell[1])
        return cell[0] if is_saved else b'<c %b t="str"><v>%b</v></c>' % (place, UNCALCULATED.encode())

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
