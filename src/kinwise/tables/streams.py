"""A file's bytes: unpacked within limits, and decoded to UTF-8."""

import bz2
import codecs
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO

from kinwise.errors import InputError, hint
from kinwise.limits import MOST_DOCUMENT_BYTES, MOST_UNPACKED_RATIO, UNPACKED_FLOOR_BYTES

CHUNK_BYTES = 8 * 2**20


def _open_zip(packed: BinaryIO) -> IO[bytes]:
    """The one file in an archive, beside whatever macOS has added."""
    try:
        archive = zipfile.ZipFile(packed)
        names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.DS_Store$", name)]
        if len(names) == 1:
            return archive.open(names[0])
    except (RuntimeError, ValueError) as error:  # a password, an unknown method, a damaged name
        raise OSError(error) from None
    raise OSError(f"it holds {len(names):,} files, not one. Unpack it")


OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _open_zip}


def format_suffix(path: Path) -> str:
    """`.csv` for `links.CSV`, for `links.csv.gz`, and for an archive that holds `links.csv`."""
    if path.suffix.lower() == ".zip":
        with reading(path), path.open("rb") as packed:
            return Path(_open_zip(packed).name).suffix.lower()
    return (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to read `path` into a message."""
    try:
        yield
    except FileNotFoundError:
        neighbours = [entry.name for entry in path.parent.glob("*.*")]
        raise InputError(
            f"{path} does not exist. {hint(path.name, neighbours) if neighbours else ''}".strip()
        ) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def check_unpacked(path: Path, packed: int, unpacked: int) -> None:
    if unpacked > max(UNPACKED_FLOOR_BYTES, MOST_UNPACKED_RATIO * packed):
        raise InputError(
            f"{path.name} unpacks to over {UNPACKED_FLOOR_BYTES >> 20} MB and {MOST_UNPACKED_RATIO} times its size, "
            "which is the limit."
        )


def check_document_size(path: Path, size: int) -> None:
    if size > MOST_DOCUMENT_BYTES:
        raise InputError(
            f"{path.name} holds over {MOST_DOCUMENT_BYTES >> 30} GB, the limit for this format. Use CSV or Parquet."
        )


def chunks(path: Path) -> Iterator[bytes]:
    opener = OPENERS.get(path.suffix.lower())
    size = 0
    with reading(path), path.open("rb") as packed, opener(packed) if opener else packed as file:
        while chunk := file.read(CHUNK_BYTES):
            size += len(chunk)
            if opener and size > UNPACKED_FLOOR_BYTES:
                check_unpacked(path, packed.tell(), size)
            yield chunk


def utf8_chunks(path: Path, encoding: str | None) -> Iterator[bytes]:
    """With no encoding given, the bytes pass unchecked, and whoever parses them finds what is not UTF-8."""
    if encoding is None:
        yield from chunks(path)
        return
    try:
        for text in codecs.iterdecode(chunks(path), encoding):
            yield text.encode()
    except UnicodeError:
        raise InputError(f"{path.name} is not {encoding} text. Name its encoding with --encoding.") from None


def decoded(name: str, data: bytes, first_row: int = 1) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        row = first_row + data.count(b"\n", 0, error.start)
        raise not_utf8(name, row) from None


def not_utf8(name: str, row: int) -> InputError:
    return InputError(
        f"{name}, row {row}: this is not UTF-8 text. Name its encoding with --encoding, such as cp1252 or utf-16."
    )


def document_chunks(path: Path, encoding: str | None) -> Iterator[bytes]:
    """The chunks of a file that will be held in memory."""
    with reading(path):
        check_document_size(path, path.stat().st_size)
    size = 0
    for chunk in utf8_chunks(path, encoding):
        size += len(chunk)
        check_document_size(path, size)
        yield chunk


def read_text(path: Path, encoding: str | None) -> str:
    return decoded(path.name, b"".join(document_chunks(path, encoding))).removeprefix("\ufeff")
