"""Run jobs, shuffle, and cache for as long as the cache is needed."""

import gc
import re
import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark import RDD, SparkContext, StorageLevel
from pyspark.errors import PySparkException

from kinwise.errors import InputError

# Results pass through the driver's JVM. Below this, one job suits any likely setting.
SMALL_RESULT_BYTES = 128 * 2**20

_releases: deque[tuple[SparkContext, Callable[[], Any]]] = deque()


def release_with(owner: object, context: SparkContext, release: Callable[[], Any]) -> None:
    """Call `release` before the first job after `owner` has gone. A finaliser might interrupt a call to the JVM."""
    weakref.finalize(owner, _releases.append, (context, release))


def _release_unused() -> None:
    with suppress(IndexError):  # other threads empty the queue too
        while True:
            context, release = _releases.popleft()
            if context._jsc is not None:
                release()


class Kept:
    """An RDD that is cached until this object goes. It keeps `upstream` cached until it has been computed itself.

    Lineage is never cut, and the `steps` in it are kept alive, so Spark can rebuild whatever a lost executor held.
    """

    def __init__(self, rdd: RDD, *upstream: "Kept", steps: Iterable[object] = (), cached: bool = True) -> None:
        self.rdd, self.cached, self._upstream = rdd, cached, upstream
        self._steps: set[object] = set(steps).union(*(kept._steps for kept in upstream))
        if cached:
            rdd.persist(StorageLevel.MEMORY_AND_DISK_DESER)  # the values are pickles already
            release_with(self, rdd.context, partial(rdd._jrdd.unpersist, False))  # `rdd` would hold the steps

    def computed(self) -> None:
        upstream, self._upstream = self._upstream, ()
        for kept in upstream:
            kept.computed()


def results(rdd: RDD, task: Callable[[Iterable[Any]], Iterable[Any]] = iter, size: int = 0) -> Iterator[Any]:
    """What `task` yields for each partition, in order, in as many jobs as about `size` bytes of results need."""
    context = rdd.context
    _release_unused()
    with plain_errors():
        if size <= SMALL_RESULT_BYTES:
            yield from rdd.mapPartitions(partial(_on_worker, task)).collect()
            return
        partitions = range(rdd.getNumPartitions())
        step = max(len(partitions) * _bytes_per_job(context) // size, 1)
        for first in partitions[::step]:
            yield from context.runJob(rdd, partial(_on_worker, task), list(partitions[first : first + step]))


def heap_bytes(context: SparkContext) -> int:
    return context._jvm.java.lang.Runtime.getRuntime().maxMemory()  # type: ignore[union-attr]


def _bytes_per_job(context: SparkContext) -> int:
    allowed = context._jsc.sc().conf().getSizeAsBytes("spark.driver.maxResultSize", "1g")
    return min(heap_bytes(context) // 4, allowed // 2 or sys.maxsize)


def _on_worker(task: Callable[[Iterable[Any]], Iterable[Any]], items: Iterable[Any]) -> Iterator[Any]:
    yield from task(items)
    _spare_imports()


@cache
def _spare_imports() -> None:
    """PySpark collects garbage after every task, and walking numba's objects would take longer than the task."""
    gc.freeze()


def shuffled(addressed: RDD, partitions: int) -> RDD:
    """From `(partition, value)` pairs, the values in those partitions."""
    if partitions > 1 or addressed.getNumPartitions() != 1:
        addressed = addressed.partitionBy(partitions, int)
    return addressed.values()


@contextmanager
def plain_errors() -> Iterator[None]:
    """Bring out an executor's complaint about the input or the installation from inside Spark's stack trace."""
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        trace = str(error)
        if refusal := re.search(r"^kinwise\.errors\.InputError: (.*)", trace, re.MULTILINE):
            raise InputError(refusal[1]) from None
        if absent := re.search(r"^ModuleNotFoundError: No module named '(\w+)", trace, re.MULTILINE):
            raise InputError(
                f"The executors' Python lacks {absent[1]}. Install kinwise[spark] there, or set PYSPARK_PYTHON."
            ) from None
        if "bigger than spark.driver.maxResultSize" in trace:
            raise InputError(
                "The per-node arrays exceed spark.driver.maxResultSize. Raise it, or set it to 0."
            ) from None
        if unread := re.search(r"\[(?:FAILED_READ_FILE|PATH_NOT_FOUND|UNABLE_TO_INFER_SCHEMA)[\w.]*\] (.*)", trace):
            raise InputError(f"Spark cannot read the table: {unread[1]}") from None
        raise
