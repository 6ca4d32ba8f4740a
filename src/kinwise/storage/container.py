"""One checksummed file of named sections, whose loading runs no code from it. docs/formats.md has the format."""

import hashlib
import json
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from kinwise.errors import InputError
from kinwise.storage.records import Decoder, Encoder
from kinwise.tables import atomic_path

FORMAT_VERSION = 2
MOST_FILE_BYTES = 2**30
MOST_HEADER_BYTES = 16 * 2**20

_MAGIC = b"\x89KINWISE"
_PREFIX = struct.Struct("<8sII")  # magic, format version, length of the header
_CHECKSUM_BYTES = 32
# What values of the wrong type or size make the decoder, a record or a model's own checks raise.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, pl.exceptions.PolarsError)

# Each section is a name, or a dict of values.
Sections = dict[str, Any]


class Contents(NamedTuple):
    version: int
    header: dict[str, Any]
    data: memoryview

    def sections(self) -> Sections:
        """The modules that define the file's records must have been imported."""
        decoder = Decoder(self.data)
        sections = {
            name: section if isinstance(section, str) else decoder.decode({"dict": section}, -1)
            for name, section in self.header.items()
        }
        if len(decoder.unread):
            raise ValueError("it has data that its header does not account for")
        return sections


def write(path: str | os.PathLike[str], sections: Sections, most_bytes: int = MOST_FILE_BYTES) -> None:
    """Write the file whole or not at all. The same sections give the same bytes. Raises ValueError if it cannot."""
    encoder = Encoder()
    encoded = {
        name: section if isinstance(section, str) else encoder.encode(section, -1)["dict"]
        for name, section in sections.items()
    }
    header = json.dumps(encoded, separators=(",", ":")).encode()
    _check_sizes(len(header), _PREFIX.size + len(header) + len(encoder.data) + _CHECKSUM_BYTES, most_bytes)
    checksum = hashlib.sha256()
    with atomic_path(path) as draft, draft.open("wb") as file:
        for part in (_PREFIX.pack(_MAGIC, FORMAT_VERSION, len(header)), header, encoder.data):
            checksum.update(part)
            file.write(part)
        file.write(checksum.digest())


@contextmanager
def opened(path: str | os.PathLike[str], most_bytes: int = MOST_FILE_BYTES) -> Iterator[Contents]:
    """The contents of a whole file. What goes wrong in making objects of them becomes one `InputError`."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load takes the path of a saved model, not a {type(path).__name__}.")
    try:
        yield _read(Path(path).expanduser(), most_bytes)
    except OSError as error:
        raise InputError(f"Cannot load {path}: {error.strerror or error}.") from None
    except RecursionError:
        raise InputError(f"Cannot load {path}: its values nest too deeply.") from None
    except MALFORMED as error:
        cause = str(error).partition("\n")[0].rstrip(".?")
        raise InputError(f"Cannot load {path}: {cause[:300]}.") from error


def _read(path: Path, most_bytes: int) -> Contents:
    with path.open("rb") as file:
        prefix = file.read(_PREFIX.size)
        if len(prefix) < _PREFIX.size or not prefix.startswith(_MAGIC):
            raise ValueError("it is not a saved kinwise model, or its start is damaged")
        _, version, header_size = _PREFIX.unpack(prefix)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"it has format version {version}, newer than the version {FORMAT_VERSION} that this kinwise reads. "
                "Upgrade kinwise"
            )
        size = os.fstat(file.fileno()).st_size
        _check_sizes(header_size, size, most_bytes)
        content = memoryview(prefix + file.read(size or min(most_bytes, MOST_FILE_BYTES)))  # a pipe has no size
    body, checksum = content[:-_CHECKSUM_BYTES], content[-_CHECKSUM_BYTES:]
    if version < 1 or hashlib.sha256(body).digest() != checksum:
        raise ValueError("it is damaged or cut short, since its checksum does not match")
    header_end = _PREFIX.size + header_size
    return Contents(version, json.loads(str(body[_PREFIX.size : header_end], "utf-8")), body[header_end:])


def _check_sizes(header: int, whole: int, most_bytes: int) -> None:
    for part, size, limit in (("size", whole, most_bytes), ("header", header, MOST_HEADER_BYTES)):
        if size > limit:
            raise ValueError(f"its {part} of {size:,} bytes is over the limit of {limit:,}")
