"""The thread pool that kernels run on."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from kinwise.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_NAME = "kinwise-worker"
ROWS_PER_SLICE = 1 << 15


def thread_count() -> int:
    """`KINWISE_THREADS`, or every core that this process may use."""
    if setting := os.environ.get("KINWISE_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"KINWISE_THREADS must be a whole number above 0, not {setting!r}.")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(threads: int, _process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(threads, _NAME)


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[function(item) for item in items]`. Ctrl-C cancels the items that have not begun."""
    if _is_serial(items):
        return [function(item) for item in items]
    return list(_pool(thread_count(), os.getpid()).map(function, items))


def side_by_side(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The same with a new thread for each item, for work that takes locks whose holder may be waiting for the pool."""
    if _is_serial(items):
        return [function(item) for item in items]
    with ThreadPoolExecutor(len(items), _NAME) as own:
        return list(own.map(function, items))


def _is_serial(items: Sequence[Item]) -> bool:
    return len(items) < 2 or threading.current_thread().name.startswith(_NAME) or thread_count() == 1


def over_rows(function: Callable[[slice], Result], rows: int, step: int = ROWS_PER_SLICE) -> list[Result]:
    """Run `function` on slices of per-node arrays that fit the cache. The slices never depend on the thread count."""
    return in_threads(function, [slice(start, min(start + step, rows)) for start in range(0, rows, step)])


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, none of them None, with the next one being made while the caller works on this one."""
    if thread_count() == 1:
        yield from items
        return
    with ThreadPoolExecutor(1) as maker:
        coming = maker.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = maker.submit(next, items, None)
            yield item


class _SerialBlas(ContextDecorator):
    """Holds BLAS to one thread while any caller is inside: its threads fight ours, and its sums vary with them."""

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limit = _thread_pools().limit(limits=1, user_api="blas")
                _let_go()
            self._inside += 1

    def __exit__(self, *_error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.restore_original_limits()
                _let_go()


def _let_go() -> None:
    """threadpoolctl ignores all other threads until the one that set a limit has left a `with` block."""
    with _thread_pools().limit(limits=None):
        pass


_thread_pools = cache(ThreadpoolController)
serial_blas = _SerialBlas()
