"""Arrays and tables in one checksummed file, and the JSON that says where each lies."""

import json
import os
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.kernels.threads import over_rows
from kinwise.tables.output import atomic_folder, check_folder
from kinwise.tables.streams import reading

FORMAT_VERSION = 2
CONTENTS, DATA = "kinwise-network.json", "kinwise-network.data"
PAGE, CACHE_LINE = 4096, 64

_OWN_FILES = re.compile(r"kinwise-network\.(json|data)")
_DTYPES = ("|b1", "|u1", "<i2", "<i4", "<i8", "<u8", "<f4", "<f8")


def is_prepared(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and any(
        os.access(Path(source, name).expanduser(), os.F_OK) for name in (CONTENTS, DATA)
    )


def check_target(folder: str | os.PathLike[str]) -> None:
    """Raise unless `folder` is new, empty, or holds a prepared network and nothing else."""
    check_folder(folder, _OWN_FILES)


class Writer:
    """Each method appends a value to the data, and returns what `Reader`'s method of that name needs to find it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._written: dict[int, tuple[np.ndarray, list[Any]]] = {}  # holding an array keeps its id from reuse

    def array(self, values: np.ndarray) -> list[Any]:
        if id(values) not in self._written:
            self.pad(CACHE_LINE)
            self._written[id(values)] = values, [self._file.tell(), values.dtype.str, values.shape]
            self._file.write(values.ravel().data)
        return self._written[id(values)][1]

    def series(self, values: pl.Series) -> dict[str, Any]:
        if values.dtype in (pl.Int64, pl.Float64) and not values.has_nulls():  # these need no copy when opened
            return {"name": values.name, "array": self.array(values.to_numpy())}
        # In one batch, since gathering from many is several times slower.
        # polars' newest form of text is not promised to last, and brings along the text of rows that were left out.
        packed = values.to_frame().write_ipc(
            None, record_batch_size=max(len(values), 1), compat_level=pl.CompatLevel.oldest()
        )
        return {"arrow": self.array(np.frombuffer(packed.getbuffer(), np.uint8))}

    def pad(self, multiple: int) -> None:
        self._file.write(bytes(-self._file.tell() % multiple))


class Reader:
    def __init__(self, data: np.ndarray) -> None:
        self._data = data

    def array(self, place: list[Any]) -> np.ndarray:
        offset, dtype, shape = place
        if dtype not in _DTYPES:
            raise ValueError(f"no array has the type {dtype}")
        if offset < 0 or offset % CACHE_LINE or min(shape, default=-1) < 0:
            raise ValueError("an array is out of place")
        return np.ndarray(shape, dtype, self._data, offset)

    def series(self, place: dict[str, Any]) -> pl.Series:
        if "array" in place:
            return pl.Series(place["name"], self.array(place["array"]))
        return pl.read_ipc(self.array(place["arrow"]).tobytes()).to_series()


def write_archive(folder: str | os.PathLike[str], describe: Callable[[Writer], Any]) -> None:
    with atomic_folder(folder, _OWN_FILES) as draft:
        with (draft / DATA).open("wb") as file:
            network = describe(writer := Writer(file))
            writer.pad(PAGE)
            size = file.tell()
        checksum = _checksum(network, _mapped(draft / DATA))
        contents = {"version": FORMAT_VERSION, "bytes": size, "checksum": checksum, "network": network}
        (draft / CONTENTS).write_text(json.dumps(contents))


def read_archive(folder: Path) -> tuple[Any, Reader]:
    """What `describe` returned, and its arrays. The checksum covers every byte."""
    for name in (name for name in (CONTENTS, DATA) if not (folder / name).is_file()):
        raise ValueError(f"{name} is missing")
    with reading(folder):
        contents = json.loads((folder / CONTENTS).read_bytes())
        if (version := contents["version"]) not in range(1, FORMAT_VERSION + 1):
            raise InputError(
                f"{folder} was prepared in format {version}, and this kinwise reads formats 1 to {FORMAT_VERSION}. "
                + ("Upgrade kinwise, or prepare it again." if version > FORMAT_VERSION else "Prepare it again.")
            )
        if (size := (folder / DATA).stat().st_size) != contents["bytes"]:
            raise ValueError(f"{DATA} has {size:,} bytes, not {contents['bytes']:,}")
        data = _mapped(folder / DATA)
    if _checksum(contents["network"], data) != contents["checksum"]:
        raise ValueError("its checksum does not match")
    return contents["network"], Reader(data)


def _mapped(path: Path) -> np.ndarray:
    """Copy-on-write, since numba would compile every kernel again for read-only arrays."""
    return np.memmap(path, np.uint8, mode="c").view(np.ndarray)


def _checksum(network: Any, data: np.ndarray) -> int:
    """A CRC of each page's sum, which runs at the speed of memory and still notices pages that changed places."""
    pages = data.view("<u8").reshape(-1, PAGE // 8)
    sums = np.concatenate(over_rows(lambda rows: pages[rows].sum(axis=1), len(pages), 4096))
    return zlib.crc32(sums.data, zlib.crc32(json.dumps(network).encode()))
