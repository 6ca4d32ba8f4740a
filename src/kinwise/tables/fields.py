"""Split delimited text into fields with polars, a block of lines at a time.

polars reads RFC 4180. Comments, padding and stray quotes are first rewritten to that form, on the same lines.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.limits import MOST_FIELD_BYTES, MOST_LINE_BYTES
from kinwise.tables.raw import extra_field, row_error, shown
from kinwise.tables.streams import decoded

_OPEN_QUOTE = rb'"[^"]*+(?:""[^"]*+)*+'


def line_blocks(name: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes in blocks that each end with a line feed."""
    rest = b""
    for chunk in chunks:
        # A carriage return at the very end may be half of a Windows line end.
        if end := (chunk.rfind(b"\n") + 1) or (chunk.rfind(b"\r", 0, -1) + 1):
            yield _without_lone_returns(b"".join((rest, memoryview(chunk)[:end])))
        rest = chunk[end:] if end else rest + chunk
        if len(rest) > MOST_LINE_BYTES:
            raise InputError(f"{name} has a line longer than the limit of {MOST_LINE_BYTES >> 20} MB.")
    if rest:
        yield _without_lone_returns(rest + b"\n")


def _without_lone_returns(block: bytes) -> bytes:
    # The pairs are counted as 16-bit words, at even and at odd offsets, which is far quicker than a search.
    pairs = (np.frombuffer(block, "<u2", (len(block) - odd) // 2, odd) == 0x0A0D for odd in (0, 1))
    lone = b"\r" in block and sum(map(np.count_nonzero, pairs)) < _count(block, 13)
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if lone else block


def _count(block: bytes, byte: int) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == byte))


class Splitter:
    """Yields frames of `row` and one text column per field, named by position from "0"."""

    def __init__(self, name: str, delimiter: str, width: int = 0) -> None:
        self.name, self.delimiter, self.width, self.comments = name, delimiter.encode(), width, 0
        stop = b" \t" if delimiter == " " else re.escape(self.delimiter)
        pad, trail = (b"[ \t]*+", b"") if delimiter == " " else (b" *+", b" *+")
        # `# note` is a comment, and so is `#note` where a row needs two cells. `#tag,b` is a row.
        alone = rb"\r?" if width == 1 else rb"[^%b\t\n]*" % stop
        prose = rb'|[^\s"]*(?:[ \t]+[^\s"]+){%d}.*' % width if delimiter == " " and width else b""
        self._comment = rb"(?:[#%%]++(?: .*|%b%b)|```\w*\r?)(?=\n)" % (alone, prose)
        field = rb'%b(?:%b"%b|(?!")[^%b\n]*+)' % (pad, _OPEN_QUOTE, trail, stop)
        self._whole_rows = rb"(?:%b\n|(?:%b[%b])*+%b\n)*+" % (self._comment, field, stop, field)
        self._open_row = rb"(?:%b[%b])*+%b(%b)\Z" % (field, stop, pad, _OPEN_QUOTE)
        with_quote = rb'(?<![^%b\n])%b(%b"|[^%b\n"]++"[^%b\n]*+)%b' % (stop, pad, _OPEN_QUOTE, stop, stop, trail)
        self._special = rb"(?m)^(%b)|%b" % (self._comment, with_quote)

    def frames(self, blocks: Iterable[bytes], row: int) -> Iterator[pl.DataFrame]:
        rest, problem = b"", ""
        for block in blocks:
            block, rest = self.standardised(rest + block)
            if block:
                frame, lines = self._split(block, row)
                row += lines
                yield frame
            line = shown(rest.partition(b"\n")[0].decode(errors="replace"))
            problem = f"a quote is never closed in {line}." if rest else ""
            if rest and not (opened := re.match(self._open_row, rest)):
                raise row_error(self.name, row, f"text follows a closing quote in {line}.")
            if rest and opened and len(opened[1]) > MOST_FIELD_BYTES:
                problem = f"a field is longer than the limit of {MOST_FIELD_BYTES:,} bytes. Is a quote left open?"
                break
        if problem:
            raise row_error(self.name, row, problem)

    def standardised(self, block: bytes) -> tuple[bytes, bytes]:
        """The complete rows in standard form, and the rest, which starts at a row with a faulty or open quote."""
        if self._is_standard(block):
            return block, b""
        block = block.replace(b"\r\n", b"\n")
        # Most often only padding is amiss, and then every other piece between quotes lies outside them.
        if not self._has_comments(block) and len(pieces := block.split(b'"')) % 2:
            pieces[::2] = self._unpadded(pieces[::2])
            if self._is_standard(tight := b'"'.join(pieces)):
                return tight, b""
        end = re.match(self._whole_rows, block).end() if b'"' in block else len(block)  # type: ignore[union-attr]
        pieces = re.split(self._special, block[:end])  # in threes: plain text, a comment, a field with a quote
        pieces[::3] = self._unpadded(pieces[::3])
        self.comments += sum(map(bool, pieces[1::3]))
        pieces[2::3] = [
            field if not field or field[0] == 34 else b'"%b"' % field.replace(b'"', b'""') for field in pieces[2::3]
        ]
        del pieces[1::3]
        return b"".join(filter(None, pieces)), block[end:]

    def _unpadded(self, pieces: list[bytes]) -> list[bytes]:
        """Without the spaces before each field. The pieces hold no quotes, so that quotes can join them meanwhile."""
        text, padded = b"\n" + b'"'.join(pieces), self.delimiter + b" "
        text = text.replace(b"\t", b" ") if self.delimiter == b" " else text
        while padded in text:
            text = text.replace(padded, self.delimiter)
        return text.replace(b"\n ", b"\n")[1:].split(b'"')

    def _has_comments(self, block: bytes) -> bool:
        return any(mark in block for mark in b"#%`") and re.search(b"\n" + self._comment, b"\n" + block) is not None

    def _is_standard(self, block: bytes) -> bool:
        data = np.frombuffer(block, np.uint8)
        if self._has_comments(block):
            return False
        if self.delimiter == b" " and (b"\t" in block or ((data == 32) & (np.roll(data, 1) <= 32)).any()):
            return False
        if b'"' not in block:
            return True
        # Each opening quote must follow, and each closing one precede, a delimiter, a line end or another quote.
        quotes = np.flatnonzero(data == 34)
        outside = data[quotes[::2] - 1].tobytes() + data[1:][quotes[1::2]].tobytes()
        return len(quotes) % 2 == 0 and not outside.translate(None, b'\r\n"' + self.delimiter)

    def _split(self, block: bytes, row: int) -> tuple[pl.DataFrame, int]:
        """The rows, and how many lines they take."""
        quoted = b'"' in block
        # The spare column takes the empty field after a delimiter that ends the line.
        schema = dict.fromkeys([*map(str, range(self.width)), "spare"], pl.String)
        settings: dict[str, Any] = {"null_values": ""} if quoted else {"quote_char": None}
        read = partial(
            pl.read_csv, block, has_header=False, separator=self.delimiter.decode(), schema=schema, **settings
        )
        frame = None
        with suppress(pl.exceptions.PolarsError):
            frame = read(missing_columns="insert")
        if frame is None or frame["spare"].null_count() < frame.height:
            self._refuse_extra_fields(block, row)
            frame = read(missing_columns="insert", extra_columns="ignore", truncate_ragged_lines=True)
        frame = frame.drop("spare").with_row_index("row", row)
        lines = _count(block, 10) if quoted else frame.height
        if frame.height < lines:  # rows are numbered by line, and some fields hold line breaks
            breaks = pl.sum_horizontal(pl.exclude("row").str.count_matches("\n", literal=True))
            frame = frame.with_columns(pl.col("row") + breaks.cum_sum() - breaks)
        return frame, lines

    def _refuse_extra_fields(self, block: bytes, row: int) -> None:
        stop, text = re.escape(self.delimiter.decode()), decoded(self.name, block, row)
        field = rf'(?:(?:"[^"]*")++|[^{stop}\n"]*+)'
        fitting = rf'(?:{field}(?:{stop}{field}){{0,{self.width - 1}}}+(?:{stop}(?:[{stop} ]|" *")*+)?\r?\n)*+'
        if extra := re.match(rf"({fitting})(?:{field}{stop}){{{self.width}}}[{stop} ]*({field})", text):
            raise extra_field(self.name, row + extra[1].count("\n"), extra[2].strip('"\r'), self.width)
