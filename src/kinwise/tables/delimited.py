"""Open a CSV file, or any text with one row a line."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import polars as pl

from kinwise.errors import InputError
from kinwise.tables.adjacency import is_edge_list, read_edge_list
from kinwise.tables.fields import Splitter, line_blocks
from kinwise.tables.layout import HEAD_ROWS, Line, find_layout, names_columns
from kinwise.tables.options import Columns, ReadOptions
from kinwise.tables.raw import RawTable, counted, pick
from kinwise.tables.roles import LINKS, Shape
from kinwise.tables.streams import decoded, not_utf8, utf8_chunks

# Where two fit, the earlier wins: commas turn up inside fields more often than tabs and semicolons do.
_DELIMITERS = "\t;,| "
HEAD_BYTES = 2**18
_SIGNATURES = {
    b"PAR1\x15": "Parquet. Give it as a file whose name ends in .parquet",
    b"\x1f\x8b": "gzip. Unpack it, or end its name in .gz",
    b"PK\x03\x04": "a workbook or an archive. Give it as a file whose name ends in .xlsx or .zip",
}


def open_delimited(path: Path, shape: Shape, columns: Columns, options: ReadOptions) -> RawTable:
    name = path.name
    opened = [_blocks(path, options)]
    top = next(opened[0], b"")
    for signature, what in _SIGNATURES.items():
        if top.startswith(signature):
            raise InputError(f"{name} is not text, but {what}.")
    head = _head(top)
    if b"\0" * 4 in top[:1024]:
        raise InputError(f"{name} is not text. Save the table as CSV, Parquet or xlsx.")
    if b"\0" in head[:4]:
        raise not_utf8(name, 1)
    text = decoded(name, head)
    if shape == LINKS and is_edge_list(text):
        return read_edge_list(name, decoded(name, b"".join([top, *opened[0]])))
    if stated := re.match(r'"?sep=([ -~\t])"?\r?\n', text):  # Excel's first line
        text = "\n" + text[stated.end() :]
    delimiter = options.delimiter or (stated[1] if stated else _find_delimiter(name, text, shape, columns))
    lines = _lines(name, text, delimiter)
    if not any(line.cells for line in lines):
        list(Splitter(name, delimiter, 1).frames([head], 1))  # raises the cause, if there is one

    def read(positions: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        # The first reading goes on from the opening, so that a pipe can be read.
        blocks = opened.pop() if opened else islice(_blocks(path, options), 1, None)
        # A heading may hold a line break.
        start = min([line.number for line in lines if line.number >= first_row], default=first_row)
        splitter = Splitter(name, delimiter, len(raw.headings))
        for frame in splitter.frames(chain([top.split(b"\n", start - 1)[-1]], blocks), start):
            yield pick(frame, positions)
        if splitter.comments:
            raw.note(f"skipped {counted(splitter.comments, 'comment line')}")

    raw, first_row = find_layout(name, lines, shape, columns, options.header, read)
    return replace(raw, delimiter=delimiter)


def _blocks(path: Path, options: ReadOptions) -> Iterator[bytes]:
    """Blocks of lines, the first of them long enough to show the layout."""
    blocks = line_blocks(path.name, utf8_chunks(path, options.encoding))
    top = b""
    for block in blocks:
        top += block
        if len(top) > HEAD_BYTES:
            break
    yield top.removeprefix(codecs.BOM_UTF8)
    yield from blocks


def _head(top: bytes) -> bytes:
    """Whole lines from the top: all the comments that open the file, and the first rows after them."""
    end = re.match(rb"(?:[#%] .*\n|\r?\n)*+(?:.*\n){0,5}", top).end()  # type: ignore[union-attr]
    return top[:end] + b"".join(top[end : top.rfind(b"\n", end, end + HEAD_BYTES) + 1].splitlines(True)[:HEAD_ROWS])


def _lines(name: str, text: str, delimiter: str) -> list[Line]:
    """The rows up to the first fault, which the full reading will report."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    standard, _ = Splitter(name, delimiter).standardised(text.encode())
    reader = csv.reader(io.StringIO(standard.decode()), delimiter=delimiter)
    written, lines, number = text.split("\n"), [], 1
    for cells in reader:
        if is_comment := not cells and bool(written[number - 1].strip()):
            words = written[number - 1].lstrip("#%` \t")
            cells = words.split(delimiter) if delimiter in words and delimiter != " " else words.split()
        lines.append(Line.of(number, cells, is_comment))
        number = reader.line_num + 1
    return lines


def _find_delimiter(name: str, text: str, shape: Shape, columns: Columns) -> str:
    """The delimiter that reveals a header, or else the one that parts the most rows."""
    parted, rows = {}, 0
    for delimiter in (delimiter for delimiter in _DELIMITERS if delimiter in text):
        lines = [line for line in _lines(name, text, delimiter) if line.cells and not line.is_comment]
        wide = [line for line in lines if len(line.cells) > 1]
        parted[delimiter], rows = len(wide), max(rows, len(lines))
        if delimiter == " " and lines and len(lines[0].cells) == 1 and names_columns(lines[0], shape, columns):
            return ","  # a single column, whose ids hold spaces
        # Spaces part any title into words, and `Node ID` into two headings.
        header_fits = delimiter != " " or len(wide) == len(lines)
        if header_fits and any(names_columns(line, shape, columns) for line in wide[:10]):
            return delimiter
    spaced = parted.pop(" ", 0)
    best = max(parted, key=parted.__getitem__, default=",")
    decimal_commas = len(re.findall(r"(?m)^[^\s,]+ +[^\s,]+ +\d+,\d+\s*$", text)) if best == "," else 0
    if spaced > rows / 2 > parted.get(best, 0) - decimal_commas:
        return " "
    return best
