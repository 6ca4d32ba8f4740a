"""JSON Lines, and JSON arrays of objects. Python's parser keeps long ids exact, and lets a column mix types."""

import json
import re
from pathlib import Path
from typing import Any

import polars as pl

from kinwise.errors import InputError
from kinwise.tables.pandas_frames import frame_of
from kinwise.tables.raw import RawTable, of_frame, row_error
from kinwise.tables.streams import chunks, read_text


def holds_a_graph(path: Path) -> bool:
    top = next(chunks(path), b"").replace(b"\0", b"")  # UTF-16 has a zero beside each of these characters
    return bool(re.match(rb"[^\[{]{0,99}\{", top) and re.search(rb'"(nodes|links|edges)"\s*:\s*\[\s*[{\]]', top))


def parsed(name: str, text: str, first_row: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise row_error(name, first_row + error.lineno - 1, f"this is not JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise InputError(f"{name} is nested too deeply, or holds a number of thousands of digits.") from None


def open_json(path: Path, encoding: str | None) -> RawTable:
    name, text = path.name, read_text(path, encoding)
    if re.match(r"\s*\{[^\n]*\}\s*\{", text):
        rows = {row: parsed(name, line, row) for row, line in enumerate(text.split("\n"), 1) if line.strip()}
    else:
        rows = dict(enumerate(whole if isinstance(whole := parsed(name, text), list) else [whole], 1))
    flat = (
        isinstance(row, dict) and not all(isinstance(cell, dict | list) for cell in row.values())
        for row in rows.values()
    )
    if not all(flat):
        raise InputError(
            f"{name} is neither an object for each row, nor a graph with lists of nodes and links. "
            "Save the table as CSV, Parquet or JSON Lines."
        )
    return of_frame(name, frame_of({"row": pl.Series(list(rows), dtype=pl.UInt32)}, list(rows.values())))
