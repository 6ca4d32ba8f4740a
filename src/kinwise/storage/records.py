"""The values that a saved model can hold, as JSON beside a run of raw bytes."""

import math
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl

from kinwise.limits import MOST_NESTING

# The only dataclasses that a file may name, with the modules that define them.
RECORDS = {"Trust": "kinwise.learning.trust"}

_WHOLE = [f"{sign}{size}" for sign in "iu" for size in (1, 2, 4, 8)]
_ARRAY_TYPES = {np.dtype(f"<{code}").str for code in ("b1", *_WHOLE, "f2", "f4", "f8")}
_SERIES_TYPES = {
    str(dtype): dtype
    for dtype in (
        *(pl.String, pl.Boolean, pl.Float32, pl.Float64),
        *(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Int128, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64, pl.UInt128),
    )
}


def _check_depth(depth: int) -> None:
    if depth > MOST_NESTING:
        raise ValueError(f"its values nest deeper than the limit of {MOST_NESTING}")


def encode(value: Any, data: bytearray, depth: int = 0) -> Any:
    """`value` as JSON. The content of its arrays and bytes is added to `data`, in the order they are met."""
    _check_depth(depth)
    match value:
        case np.bool_() | np.number():
            return encode(value.item(), data, depth)
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [encode(item, data, depth + 1) for item in value]
        case tuple():
            return {"tuple": encode(list(value), data, depth)}
        case dict() if all(isinstance(key, str) for key in value):
            return {"dict": {key: encode(item, data, depth + 1) for key, item in value.items()}}
        case bytes():
            data += value
            return {"bytes": len(value)}
        case np.ndarray() if (dtype := value.dtype.newbyteorder("<")).str in _ARRAY_TYPES:
            data += value.astype(dtype).tobytes()
            return {"array": dtype.str, "shape": list(value.shape)}
        case pl.Series() if str(value.dtype) in _SERIES_TYPES:
            return {"series": str(value.dtype), "name": value.name, "values": encode(value.to_list(), data, depth)}
        case _ if is_dataclass(value) and RECORDS.get(type(value).__name__) == type(value).__module__:
            by_name = {field.name: getattr(value, field.name) for field in fields(value)}
            return {"record": type(value).__name__, "fields": encode(by_name, data, depth)}
    raise ValueError(f"a saved model cannot hold this {type(value).__name__}")


class Decoder:
    """Undoes `encode`. Each byte of `data` is used once, so a file cannot ask for more memory than it takes up."""

    def __init__(self, data: memoryview) -> None:
        self.unread = data

    def decode(self, value: Any, depth: int = 0) -> Any:
        _check_depth(depth)
        match value:
            case int() if value.bit_length() > 128:
                raise ValueError("it holds a whole number of more than 128 bits")
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [self.decode(item, depth + 1) for item in value]
            case {"float": "nan" | "inf" | "-inf" as text}:
                return float(text)
            case {"tuple": list(items)}:
                return tuple(self.decode(items, depth))
            case {"dict": dict(items)}:
                return {key: self.decode(item, depth + 1) for key, item in items.items()}
            case {"bytes": int(size)}:
                return bytes(self._take(size))
            case {"array": str(dtype), "shape": list(shape)} if dtype in _ARRAY_TYPES and _is_shape(shape):
                stored = np.frombuffer(self._take(math.prod(shape) * np.dtype(dtype).itemsize), dtype)
                return stored.astype(dtype[1:]).reshape(shape)
            case {"series": str(dtype), "name": str(name), "values": list(items)} if dtype in _SERIES_TYPES:
                return pl.Series(name, self.decode(items, depth), _SERIES_TYPES[dtype])
            case {"record": str(name), "fields": {"dict": dict()} as by_name} if name in RECORDS:
                return getattr(import_module(RECORDS[name]), name)(**self.decode(by_name, depth))
        raise ValueError(f"it holds a value of an unknown kind, {str(value)[:60]}")

    def _take(self, size: int) -> memoryview:
        if not 0 <= size <= len(self.unread):
            raise ValueError("its arrays need more data than it has")
        taken, self.unread = self.unread[:size], self.unread[size:]
        return taken


def _is_shape(shape: list[Any]) -> bool:
    return len(shape) <= 32 and all(type(length) is int and 0 <= length < 2**31 for length in shape)


def has_form(value: Any, form: Any) -> bool:
    """Whether a learned value is as `Model._learned` describes it.

    A form is the shape of a finite float array (None for any length), a type or union of types, `[form]` for a list,
    `{str: form}` for a dict, or a function that judges the value. NaN has no form.
    """
    match form:
        case tuple():
            return (
                isinstance(value, np.ndarray)
                and value.dtype in (np.float32, np.float64)
                and value.ndim == len(form)
                and all(wanted in (None, length) for wanted, length in zip(form, value.shape, strict=True))
                and bool(np.isfinite(value).all())
            )
        case [item_form]:
            return isinstance(value, list) and all(has_form(item, item_form) for item in value)
        case dict():
            return isinstance(value, dict) and has_form(list(value.values()), [form[str]])
        case _ if isinstance(value, float) and math.isnan(value):
            return False
        case _ if isinstance(form, type) or not callable(form):
            # A setting that is copied into a learned value may have been given as a whole number.
            return isinstance(value, form) or (type(value) is int and isinstance(0.0, form))
    return bool(form(value))
