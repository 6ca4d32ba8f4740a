"""What the driver sends to executors: a function and its per-node arrays."""

import io
import pickle
import pkgutil
from collections.abc import Callable
from typing import Any

from numba.core.dispatcher import Dispatcher
from pyspark import Broadcast, SparkContext
from pyspark.cloudpickle import CloudPickler

from kinwise.errors import InputError
from kinwise.spark.jobs import heap_bytes, release_with

# Smaller arrays ride with the task, which saves setting up a broadcast.
BROADCAST_BYTES = 128 * 2**10


class _Pickler(CloudPickler):
    def reducer_override(self, value: Any) -> Any:
        # numba would send a kernel's bytecode, and each worker would compile it afresh instead of using its cache.
        if isinstance(value, Dispatcher):
            return pkgutil.resolve_name, (f"{value.py_func.__module__}:{value.py_func.__qualname__}",)
        return super().reducer_override(value)


class Message:
    """`function` with its last arguments bound to copies of `arguments` as they are now."""

    def __init__(self, context: SparkContext, function: Callable[..., Any], *arguments: Any) -> None:
        buffers: list[pickle.PickleBuffer] = []
        file = io.BytesIO()
        _Pickler(file, 5, buffer_callback=buffers.append).dump((function, arguments))
        self._code = file.getvalue()
        size = sum(buffer.raw().nbytes for buffer in buffers)
        self._buffers: list[bytearray] | Broadcast
        if size < BROADCAST_BYTES:
            self._buffers = [bytearray(buffer.raw()) for buffer in buffers]
        else:
            _check_heap(context, size)
            self._buffers = context.broadcast([pickle.PickleBuffer(buffer.raw()) for buffer in buffers])

    def __call__(self, *first: Any) -> Any:
        buffers = self._buffers.value if isinstance(self._buffers, Broadcast) else self._buffers
        function, arguments = pickle.loads(self._code, buffers=buffers)
        return function(*first, *arguments)

    def destroy(self) -> None:
        if isinstance(self._buffers, Broadcast):
            self._buffers.destroy()


class Step(Message):
    """A message that blocks are made with. It is destroyed once no `Kept` could need it to make them again.

    `Broadcast.unpersist` would free it sooner, but executors then fail on the file that they have deleted.
    """

    def __init__(self, context: SparkContext, function: Callable[..., Any], *arguments: Any) -> None:
        super().__init__(context, function, *arguments)
        if isinstance(self._buffers, Broadcast):
            release_with(self, context, self._buffers.destroy)


def _check_heap(context: SparkContext, size: int) -> None:
    if size < 2**27:  # fits the least heap that Spark starts with
        return
    heap = heap_bytes(context)
    if size > heap / 2:
        raise InputError(
            f"One pass sends {size / 2**30:.1f} GB of per-node arrays, and the limit is half of the driver's "
            f"{heap / 2**30:.1f} GB heap. Raise spark.driver.memory."
        )
