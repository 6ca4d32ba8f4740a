"""Keep polars' own crash notes off the terminal: on a damaged Parquet file, it prints one before it raises."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr

from kinwise.errors import InputError

# A process of its own holds the notes, since some damage makes polars abort this one.
KEEPER = """
import sys
notes = sys.stdin.buffer.read()
if b"memory allocation of" in notes:
    notes = b"Error: a Parquet file is damaged, or does not fit in this machine's memory.\\n"
sys.stderr.buffer.write(notes)
"""


@contextmanager
def native_notes_held() -> Iterator[None]:
    """Hold back what compiled code writes to standard error, and drop it if an `InputError` says the same."""
    if (real := sys.__stderr__) is None or sys.stderr is not real:
        yield
        return
    real.flush()
    command = [sys.executable, "-IS", "-c", KEEPER]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as keeper,
        os.fdopen(os.dup(2), "w", 1, real.encoding, real.errors) as terminal,
        redirect_stderr(terminal),
    ):
        os.dup2(keeper.stdin.fileno(), 2)  # type: ignore[union-attr]
        try:
            yield
        except InputError:
            keeper.kill()
            raise
        finally:
            os.dup2(terminal.fileno(), 2)
