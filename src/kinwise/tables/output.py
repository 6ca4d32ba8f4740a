"""Write a file whole or not at all."""

import os
import re
import secrets
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from kinwise.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")
PAGE_SUFFIXES = (".html", ".htm")
GRAPH_SUFFIXES = (".graphml", ".gexf")
TABLE_OR_GRAPH_SUFFIXES = TABLE_SUFFIXES + GRAPH_SUFFIXES

PARQUET_PARTS = re.compile(r"part-\d{5}\.parquet")


def check_output(path: str | os.PathLike[str] | None, suffixes: Collection[str] | None = TABLE_SUFFIXES) -> None:
    """Raise now if writing to `path` would fail later. With `suffixes=None`, any name will do."""
    if path is None:
        return
    if suffixes is not None and ".parquet" in suffixes and is_folder(path):
        check_folder(path, PARQUET_PARTS)
        return
    path = Path(path).expanduser()
    with writing(path):
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder.")
        if _is_stream(path):
            return
        if suffixes is not None and not path.name.lower().endswith(tuple(suffixes)):
            problem = f"Cannot tell which format to write {path.name} in"
            if names_a_graph(path):
                problem = f"Only predictions and groups can be written as a graph, such as {path.name}"
            raise InputError(f"{problem}. End it in {', '.join(suffixes)}.")
        _check_place(path)


def names_a_graph(path: str | os.PathLike[str] | None) -> bool:
    return path is not None and os.fspath(path).lower().endswith(GRAPH_SUFFIXES)


def check_folder(path: str | os.PathLike[str], own: re.Pattern[str]) -> None:
    """`check_output` for a folder, which may replace only one whose files all have names that match `own`."""
    path = Path(path).expanduser()
    with writing(path):
        if path.exists() and not all(own.fullmatch(entry.name) and entry.is_file() for entry in path.iterdir()):
            raise InputError(f"Cannot write {path}: it is a folder that holds other files than earlier output.")
        if Path(os.path.realpath(path)) == Path.cwd():
            raise InputError(f"Cannot write {path}: it is the working folder. Name something in it.")
        _check_place(path)


def _check_place(path: Path) -> None:
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(target.parent, os.W_OK | os.X_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise InputError(f"Cannot write {path}: permission denied.")


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, whose content takes the place of `path` only if the block ends well."""
    path = Path(path).expanduser()
    check_output(path, suffixes=None)
    with writing(path):
        if _is_stream(path):
            with tempfile.TemporaryDirectory() as folder:
                yield (draft := Path(folder, path.name))
                with draft.open("rb") as whole, path.open("ab") as stream:
                    shutil.copyfileobj(whole, stream)
            return
        target = Path(os.path.realpath(path))  # a symbolic link stays, and its file changes
        draft = _beside(target.with_name(path.name))
        replaces = target.exists()
        draft.touch(0o600 if replaces else 0o666, exist_ok=False)
        try:
            yield draft
            _sync(draft)
            if replaces:
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def is_folder(path: str | os.PathLike[str]) -> bool:
    with writing(Path(path)):
        return os.fspath(path).endswith(("/", os.sep)) or Path(path).expanduser().is_dir()


@contextmanager
def atomic_folder(path: str | os.PathLike[str], own: re.Pattern[str]) -> Iterator[Path]:
    """Like `atomic_path`, for a folder of files whose names match `own`."""
    check_folder(path, own)
    target = Path(os.path.realpath(Path(path).expanduser()))
    with writing(Path(path)):
        draft, earlier = _beside(target), _beside(target)
        draft.mkdir()
        try:
            yield draft
            for part in draft.iterdir():
                _sync(part)
            check_folder(path, own)  # writing takes a while, in which someone may have put a file there
            # A folder can only take the place of an empty one.
            if target.exists():
                shutil.copymode(target, draft)
                target.rename(earlier)
            draft.rename(target)
        finally:
            if earlier.exists() and not target.exists():
                earlier.rename(target)
            for leftover in (draft, earlier):
                shutil.rmtree(leftover, ignore_errors=True)


def _beside(target: Path) -> Path:
    """A hidden name that ends like the target, since some writers go by the suffix."""
    return target.with_name(f".{secrets.token_hex(4)}.{target.name[-50:]}")


def _sync(path: Path) -> None:
    with path.open("rb+") as written:
        os.fsync(written.fileno())


def _is_stream(path: Path) -> bool:
    """A device, a pipe or an open descriptor: it takes bytes, and must not be replaced."""
    if path.as_posix().startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")):
        return True
    return path.exists() and not stat.S_ISREG(path.stat().st_mode)


@contextmanager
def writing(path: Path | str) -> Iterator[None]:
    """Turn a failure to write into a message. A closed pipe is left to the caller."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
