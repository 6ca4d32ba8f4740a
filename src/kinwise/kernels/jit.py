"""How kernels are compiled. numba's cache does not notice edits here: clear `__pycache__` after one.

Loading the first kernel that makes an array imports much of numba, so those on every job's path are given theirs.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.extending import intrinsic

config: Any = numba.config  # its settings are made at run time

# How many links ahead a kernel asks for memory: enough to cover one trip to DRAM.
AHEAD = 32
LANES = 16  # float32 values in a cache line
NARROW = 8  # and in an AVX register


class _Cache(FunctionCache):
    """Loads machine code without setting up the compiler, which imports SciPy and most of numba."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call. No `prange`: our own thread pool survives forks and concurrent callers."""
    with _jit_enabled():
        compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)  # type: ignore[call-overload]
    if config.DISABLE_JIT:
        compiled.compile = _jit_enabled()(compiled.compile)
    with suppress(RuntimeError):  # no folder is writable, so every run compiles
        compiled._cache = _Cache(function)
    return compiled


@contextmanager
def _jit_enabled() -> Iterator[None]:
    """Kernels rely on machine arithmetic, so NUMBA_DISABLE_JIT applies only to the user's own functions."""
    with global_compiler_lock:
        disabled, config.DISABLE_JIT = config.DISABLE_JIT, False
        try:
            yield
        finally:
            config.DISABLE_JIT = disabled


def _prefetch(_context: Any, array: Any, offset: Any) -> Any:
    """Start loading the element at flat `offset` of a contiguous array. Never faults."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        position = context.cast(builder, arguments[1], signature.args[1], types.intp)
        address = builder.bitcast(builder.gep(data, [position]), cgutils.voidptr_t)
        int32 = ir.IntType(32)
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        builder.call(function, [address, int32(0), int32(3), int32(1)])  # read, keep in all caches, data
        return context.get_dummy_value()

    return types.void(array, offset), generate


def _multiply_add(context: Any, builder: Any, total: Any, lanes: int, array_type: Any, arguments: Any) -> Any:
    array, offset, weight = arguments
    vector = ir.VectorType(weight.type, lanes)
    data = context.make_array(array_type)(context, builder, array).data
    total, source = (builder.bitcast(place, vector.as_pointer()) for place in (total, builder.gep(data, [offset])))
    first = builder.insert_element(vector(None), weight, ir.IntType(32)(0))
    weights = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes)(None))
    before, values = (builder.load(place, align=4, typ=vector) for place in (total, source))
    builder.store(builder.fadd(before, builder.fmul(weights, values)), total, align=4)
    return context.get_dummy_value()


def _add_lanes(_context: Any, total: Any, place: Any, array: Any, offset: Any, weight: Any) -> Any:
    """`total[place:][:LANES] += weight * array.flat[offset:][:LANES]` in vector registers. Checks no bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(total)(context, builder, arguments[0]).data
        return _multiply_add(context, builder, builder.gep(data, [arguments[1]]), LANES, array, arguments[2:])

    return types.void(total, types.intp, array, types.intp, array.dtype), generate


def _register(_context: Any, array: Any) -> Any:
    """`NARROW` zeros of the array's type, which stay in a vector register while they are added to."""

    def generate(context: Any, builder: Any, signature: Any, _arguments: Any) -> Any:
        zeros = cgutils.alloca_once_value(builder, ir.VectorType(context.get_value_type(array.dtype), NARROW)(None))
        return builder.bitcast(zeros, context.get_value_type(signature.return_type))

    return types.CPointer(array.dtype)(array), generate


def _add_to_register(_context: Any, total: Any, array: Any, offset: Any, weight: Any) -> Any:
    """`total += weight * array.flat[offset:][:NARROW]`. Checks no bounds."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _multiply_add(context, builder, arguments[0], NARROW, array, arguments[1:])

    return types.void(total, array, types.intp, array.dtype), generate


# Kernels call these without the context.
prefetch: Any = intrinsic(_prefetch)
add_lanes: Any = intrinsic(_add_lanes)
register: Any = intrinsic(_register)
add_to_register: Any = intrinsic(_add_to_register)
