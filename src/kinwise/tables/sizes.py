"""How many rows a table has, without reading it."""

import os
from pathlib import Path

from kinwise.tables.options import Source
from kinwise.tables.parquet import is_parquet, open_parquet
from kinwise.tables.streams import OPENERS, reading

SAMPLE_BYTES = 2**18


def fewest_rows(source: Source) -> int:
    """A count for frames and Parquet, a low estimate for text, and 0 where nothing cheap tells."""
    if not isinstance(source, str | os.PathLike):
        return next(iter(getattr(source, "shape", ())), 0)
    path = Path(source).expanduser()
    if is_parquet(path):
        return open_parquet(path).stop
    with reading(path):
        if not path.is_file() or (size := path.stat().st_size) < SAMPLE_BYTES:  # a pipe can be read only once
            return 0
        with path.open("rb") as file:
            if opener := OPENERS.get(path.suffix.lower()):
                # Only the start can be sampled, where the ids are often shorter and pack better.
                lines = opener(file).read(8 * SAMPLE_BYTES).count(b"\n")
                return lines * size // file.tell() // 3
            counts = []
            for place in range(3):
                file.seek(place * (size - SAMPLE_BYTES) // 2)
                counts.append(file.read(SAMPLE_BYTES).count(b"\n"))
            return min(counts) * size // SAMPLE_BYTES
