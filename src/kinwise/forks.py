"""Work on tables in forked workers, which inherit polars' thread pool without its threads and would wait for ever."""

import os
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_inherited_polars = False


def _note_fork() -> None:
    global _inherited_polars
    _inherited_polars = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def fork_safe(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """In such a worker, `function` runs in a fresh process, on copies of its arguments."""

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if not _inherited_polars:
            return function(*arguments, **keywords)
        result: Result
        connection, lock, _ = _stand_in(os.getpid())
        with lock:
            try:
                connection.send((Path.cwd(), call, arguments, keywords))
                result, error = connection.recv()
            except BaseException:  # a late answer must not be taken for that of the next call
                _stand_in.cache_clear()
                raise
        if error:
            raise error
        return result

    return call


@cache
def _stand_in(_process: int) -> tuple[Any, threading.Lock, Any]:
    """Started as a plain command, because the workers of a pool may start no `multiprocessing` process."""
    import subprocess
    from multiprocessing import Pipe

    ours, theirs = Pipe()
    command = [sys.executable, "-c", f"import kinwise.forks as forks; forks.serve({theirs.fileno()})"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return ours, threading.Lock(), subprocess.Popen(command, pass_fds=[theirs.fileno()], env=environment)


def serve(descriptor: int) -> None:
    """Answer calls until the worker has gone."""
    from multiprocessing.connection import Connection

    with Connection(descriptor) as connection, suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            message = connection.recv_bytes()
            try:
                folder, function, arguments, keywords = pickle.loads(message)
                os.chdir(folder)
                reply: tuple[Any, Exception | None] = function(*arguments, **keywords), None
            except Exception as error:
                reply = None, error
            connection.send(reply)
