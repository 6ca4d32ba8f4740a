"""Write a file whole or not at all."""

import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from kinwise.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")
GRAPH_SUFFIXES = (".graphml", ".gexf")


def check_output(
    path: str | os.PathLike[str] | None, suffixes: Collection[str] | None = TABLE_SUFFIXES + GRAPH_SUFFIXES
) -> None:
    """Raise now if writing to `path` would fail later. With `suffixes=None`, any name will do."""
    if path is None:
        return
    path = Path(path).expanduser()
    with _writing(path):
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder.")
        if _is_stream(path):
            return
        if suffixes is not None and not path.name.lower().endswith(tuple(suffixes)):
            raise InputError(f"Cannot tell which format to write {path.name} in. End it in {', '.join(suffixes)}.")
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
    with _writing(path):
        if _is_stream(path):
            with tempfile.TemporaryDirectory() as folder:
                yield (draft := Path(folder, path.name))
                with draft.open("rb") as whole, path.open("ab") as stream:
                    shutil.copyfileobj(whole, stream)
            return
        target = Path(os.path.realpath(path))  # a symbolic link stays, and its file changes
        # The draft ends like its target, since some writers go by the suffix.
        draft = target.with_name(f".{secrets.token_hex(4)}.{path.name[-50:]}")
        replaces = target.exists()
        draft.touch(0o600 if replaces else 0o666, exist_ok=False)
        try:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if replaces:
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """A device, a pipe or an open descriptor: it takes bytes, and must not be replaced."""
    if path.as_posix().startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")):
        return True
    return path.exists() and not stat.S_ISREG(path.stat().st_mode)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
