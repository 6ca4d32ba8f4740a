"""A ledger as a section of a saved file. docs/formats.md has the format."""

import glob
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.schema.database import EMPTY
from kinwise.serving.layout import Layout
from kinwise.serving.ledger import Ledger, Log, Space
from kinwise.storage.container import MOST_FILE_BYTES

SCORER_VERSION = 1
MOST_SCORER_BYTES = 2**40


def most_bytes(path: Any) -> int:
    """The limit on the size of this file, which is higher if its header opens with a scorer."""
    with suppress(OSError, TypeError, ValueError):  # loading will say what is wrong
        if (file := Path(path).expanduser()).is_file():
            with file.open("rb") as opened:
                return MOST_SCORER_BYTES if b'{"scorer":' in opened.read(32) else MOST_FILE_BYTES
    return MOST_FILE_BYTES


def as_section(ledger: Ledger) -> dict[str, Any]:
    return {
        "version": SCORER_VERSION,
        "layout": ledger.layout,
        "spaces": {name: _packed(space.whole()) for name, space in sorted(ledger.spaces.items())},
        "tables": {name: dict(sorted(log.arrays.items())) for name, log in ledger.logs.items()},
    }


def from_section(section: dict[str, Any]) -> Ledger:
    """Raises ValueError, or another of `container.MALFORMED`. Kernels trust the codes, so each is checked."""
    if section["version"] != SCORER_VERSION:
        raise ValueError(
            f"its scorer has format version {section['version']!r}, and this kinwise reads version {SCORER_VERSION}. "
            "Upgrade kinwise"
        )
    if not isinstance(layout := section["layout"], Layout):
        raise ValueError("its scorer has no layout")
    spaces = {name: Space(_unpacked(packed)) for name, packed in section["spaces"].items()}
    logs = {}
    for name, fields in layout.fields.items():
        arrays = {field.role: section["tables"][name][field.role] for field in fields}
        for role, column, space in fields:
            values = arrays[role]
            is_sound = values.shape == (len(arrays[fields[0].role]),) and values.dtype == (np.int32 if space else float)
            if space is not None:
                least = 0 if role == "id" else EMPTY
                is_sound = is_sound and values.min(initial=0) >= least and values.max(initial=-1) < len(spaces[space])
            elif role == "time" and not layout.is_graph:
                is_sound = is_sound and np.isfinite(values).all()
            if not is_sound or (role == "id" and np.bincount(values).max(initial=0) > 1):
                raise ValueError(f"the column {column!r} of its {name} is malformed")
        logs[name] = Log(arrays)
    return Ledger(layout, spaces, logs)


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """Keeps other writers from a saved scorer. A reader needs no lock, since the file is replaced whole."""
    from filelock import FileLock

    target = Path(os.path.realpath(Path(path).expanduser()))
    with ExitStack() as stack:
        try:
            if target.is_file():
                stack.enter_context(FileLock(target.with_name(f".{target.name}.lock"), is_singleton=True))
                for draft in target.parent.glob(
                    f".{'[0-9a-f]' * 8}.{glob.escape(target.name[-50:])}"
                ):  # a killed update has left it, since no other writer is at work
                    draft.unlink()
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
        yield


def _packed(texts: pl.Series) -> dict[str, Any]:
    if texts.dtype != pl.String:
        return {"numbers": texts.to_numpy()}
    return {"text": texts.str.join("").cast(pl.Binary).item(), "lengths": texts.str.len_bytes().to_numpy()}


def _unpacked(packed: dict[str, Any]) -> pl.Series:
    if "numbers" in packed:
        return pl.Series(packed["numbers"].astype(np.int64, casting="no").reshape(-1))
    import pyarrow as pa

    ends = np.append(0, np.cumsum(packed["lengths"], dtype=np.int64))
    texts = pa.LargeStringArray.from_buffers(len(ends) - 1, pa.py_buffer(ends), pa.py_buffer(packed["text"]))
    texts.validate(full=True)  # its ArrowInvalid is a ValueError
    return pl.Series(texts)
