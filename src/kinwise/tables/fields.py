"""Split delimited text into fields, a block of lines at a time.

polars splits a block in which each line is one row. A block with comments, line breaks in quotes or a fault goes
to Python's csv module, which is slower but knows what line it is on.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.limits import MOST_FIELD_BYTES, MOST_LINE_BYTES
from kinwise.tables.raw import row_error, shown
from kinwise.tables.streams import decoded


def line_blocks(name: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes in blocks that each end with a line feed."""
    rest = b""
    for chunk in chunks:
        # A carriage return at the very end may be half of a Windows line end.
        end = (chunk.rfind(b"\n") + 1) or (chunk.rfind(b"\r", 0, -1) + 1)
        if end:
            yield _without_lone_returns(b"".join((rest, memoryview(chunk)[:end])))
        rest = chunk[end:] if end else rest + chunk
        if len(rest) > MOST_LINE_BYTES:
            raise InputError(f"{name} has a line longer than the limit of {MOST_LINE_BYTES >> 20} MB.")
    if rest:
        yield _without_lone_returns(rest + b"\n")


def _without_lone_returns(block: bytes) -> bytes:
    if b"\r" in block:
        # Count the pairs at even and at odd offsets.
        pairs = (np.frombuffer(block, "<u2", (len(block) - odd) // 2, odd) == 0x0A0D for odd in (0, 1))
        if sum(map(np.count_nonzero, pairs)) < np.count_nonzero(np.frombuffer(block, np.uint8) == 13):
            return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return block


def count_lines(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == 10))


def comment_pattern(delimiter: str, lone_cells: bool) -> str:
    """`# note` is a comment, and so is `#note` where a row needs two cells. `#tag,b` is a row."""
    alone = f"[^{re.escape(delimiter)}\t\n]*" if not lone_cells else "\r?"
    return f"(?:[#%]+(?: |{alone}\n)|```\\w*\r?\n)"


class OpenQuoteError(InputError):
    """The text ended inside quotes that opened on line `row`."""

    row: int


def records(
    name: str, text: str, first_row: int, delimiter: str, comment: str
) -> Iterator[tuple[int, list[str] | str]]:
    """Each row's line number and fields. A comment comes as its text."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_FIELD_BYTES))
    lines = text.split("\n")[:-1]
    is_comment = re.compile(comment).match
    at = 0

    def following_lines() -> Iterator[str]:
        nonlocal at
        while at < len(lines):
            at += 1
            line = lines[at - 1]
            yield (line.replace("\t", " ").strip() if delimiter == " " else line.removesuffix("\r")) + "\n"

    reader = csv.reader(following_lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while at < len(lines):
        row, line = first_row + at, lines[at]
        if line.startswith(("#", "%", "`")) and is_comment(line + "\n"):
            at += 1
            yield row, line
            continue
        try:
            yield row, next(reader)
        except csv.Error as error:
            if "limit" in str(error):
                problem = f"a field is longer than the limit of {MOST_FIELD_BYTES:,} bytes. Is a quote left open?"
                raise row_error(name, row, problem) from None
            if "end of data" in str(error):
                unclosed = OpenQuoteError(f"{name}, row {row}: a quote is never closed in {shown(line)}.")
                unclosed.row = row
                raise unclosed from None
            raise row_error(name, row, f"text follows a closing quote in {shown(line)}.") from None


def extra_field(name: str, row: int, value: str, width: int) -> InputError:
    return row_error(name, row, f"{shown(value)} is an extra field; the table has {width} column{'s' * (width > 1)}.")


@dataclass
class Splitter:
    """Yields frames of `row` and one text column per field, named by position from "0"."""

    name: str
    delimiter: str
    width: int
    comments: int = 0

    def __post_init__(self) -> None:
        self._comment = comment_pattern(self.delimiter, lone_cells=self.width == 1)
        self._schema = {str(position): pl.String for position in range(self.width)}

    def frames(self, blocks: Iterable[bytes], row: int) -> Iterator[pl.DataFrame]:
        rest, unclosed = b"", None
        for block in blocks:
            block = rest + block
            frame = None if rest else self._split_plain(block, row)
            if frame is None:
                frame, unclosed = self._split_by_line(block, row)
                rest = block.split(b"\n", unclosed.row - row)[-1] if unclosed else b""
                row = unclosed.row if unclosed else row + count_lines(block)
            else:
                row += frame.height
            yield frame
        if unclosed:
            raise unclosed

    def _split_plain(self, block: bytes, row: int) -> pl.DataFrame | None:
        quoted, spaced = b'"' in block, self.delimiter == " "
        if any(mark in block for mark in b"#%`") and re.search(f"\n{self._comment}".encode(), b"\n" + block):
            return None
        if (spaced and b"\t" in block) or (quoted and not spaced and b" " in block and self._pads_quotes(block)):
            return None
        try:
            # The spare column takes the empty field after a delimiter that ends the line.
            frame = pl.read_csv(
                block,
                has_header=False,
                separator=self.delimiter,
                schema={**self._schema, "spare": pl.String},
                missing_columns="insert",
                null_values="" if quoted else None,
                quote_char='"' if quoted else None,
            )
        except pl.exceptions.PolarsError:
            return None
        if frame.drop_in_place("spare").null_count() < frame.height or (quoted and frame.height != count_lines(block)):
            return None
        if spaced and any(column.has_nulls() for column in frame):
            return None
        return frame.with_row_index("row", row)

    def _pads_quotes(self, block: bytes) -> bool:
        return re.search(b' "(?![\r\n"' + re.escape(self.delimiter.encode()) + b"])", block) is not None

    def _is_prose(self, fields: list[str]) -> bool:
        """Spaces part `#a longer note` into more fields than a row has."""
        return self.delimiter == " " and len(fields) > self.width and fields[0].startswith(("#", "%"))

    def _split_by_line(self, block: bytes, first_row: int) -> tuple[pl.DataFrame, OpenQuoteError | None]:
        rows, cells, unclosed = [], [], None
        text = decoded(self.name, block, first_row)
        try:
            for row, fields in records(self.name, text, first_row, self.delimiter, self._comment):
                if isinstance(fields, str) or self._is_prose(fields):
                    self.comments += 1
                    continue
                if len(fields) != self.width:
                    if extra := next((field for field in fields[self.width :] if field.strip()), None):
                        raise extra_field(self.name, row, extra, self.width)
                    fields = (fields + [""] * self.width)[: self.width]
                rows.append(row)
                cells.extend(fields)
        except OpenQuoteError as error:
            unclosed = error
        flat = pl.Series(cells, dtype=pl.String).replace("", None)
        columns = {name: flat.gather_every(self.width, position) for position, name in enumerate(self._schema)}
        return pl.DataFrame({"row": pl.Series(rows, dtype=pl.get_index_type()), **columns}), unclosed
