"""Calls from forked workers, which inherit polars' thread pool without its threads and would wait for ever.

In such a worker, each call of the public API runs in a helper process. Nothing behind the API needs to know.
"""

import io
import os
import pickle
import pkgutil
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from types import FunctionType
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
    """In a forked worker, `function` runs in the helper process, on copies of its arguments."""

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if not _inherited_polars:
            return function(*arguments, **keywords)
        result: Result = _call_helper(f"{function.__module__}:{function.__qualname__}", arguments, keywords)
        return result

    return call


class ForkSafe:
    """Applies `fork_safe` to the public methods of kinwise's own subclasses.

    Only a constructor, or a method that returns `self`, may change the object.
    """

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith("kinwise."):
            return
        for name, member in list(vars(cls).items()):
            if name.startswith("_") and name not in ("__init__", "__repr__", "_repr_html_"):
                continue
            if isinstance(member, FunctionType):
                setattr(cls, name, fork_safe(member))
            elif isinstance(member, classmethod):
                setattr(cls, name, classmethod(fork_safe(member.__func__)))


def fork_safe_names(load: Callable[[str], Any]) -> Callable[[str], Any]:
    """The package's `__getattr__`: `load`, with `fork_safe` applied to each function."""

    @cache
    def load_safely(name: str) -> Any:
        if isinstance(value := load(name), FunctionType):
            value = fork_safe(value)
            value.__module__, value.__qualname__ = "kinwise", name  # where pickle finds the wrapper
        return value

    return load_safely


def _call_helper(name: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
    import cloudpickle  # it can send a model that the user's script defines

    request = cloudpickle.dumps((Path.cwd(), name, arguments, keywords))
    connection, lock, _ = _helper(os.getpid())
    with lock:
        try:
            connection.send_bytes(request)
            reply = connection.recv_bytes()
        except BaseException:  # a late answer must not be taken for that of the next call
            _helper.cache_clear()
            raise

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, position: int) -> Any:
            return [*arguments, *keywords.values()][position]

    result, new_state, error, warned = Unpickler(io.BytesIO(reply)).load()
    for warning in warned:
        warnings.warn(warning, stacklevel=3)
    if error:
        raise error
    if new_state is not None:
        vars(arguments[0]).update(new_state)
    return result


@cache
def _helper(_process: int) -> tuple[Any, threading.Lock, Any]:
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
            connection.send_bytes(_answer(connection.recv_bytes()))


def _answer(request: bytes) -> bytes:
    import cloudpickle

    positions: dict[int, int] = {}
    result = new_state = failure = None
    with warnings.catch_warnings(record=True, action="always") as warned:
        try:
            folder, name, arguments, keywords = pickle.loads(request)
            os.chdir(folder)
            given = enumerate([*arguments, *keywords.values()])
            positions = {id(value): position for position, value in given if isinstance(value, ForkSafe)}
            function = pkgutil.resolve_name(name)
            result = getattr(function, "__func__", function)(*arguments, **keywords)
            if arguments and id(arguments[0]) in positions and (result is arguments[0] or name.endswith(".__init__")):
                new_state = vars(arguments[0])
        except Exception as error:
            failure = error

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            """A result refers to the caller's own network or model, and not to a copy."""
            return positions.get(id(value))

    Pickler(reply := io.BytesIO()).dump((result, new_state, failure, [record.message for record in warned or ()]))
    return reply.getvalue()
