"""The values that a saved file can hold, as JSON beside a run of raw bytes."""

import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
import polars as pl

from kinwise.limits import MOST_NESTING

Record = TypeVar("Record", bound=type)

# The only dataclasses that a file may name, by their stable ids.
RECORDS: dict[str, type] = {}

_WHOLE = [f"{sign}{size}" for sign in "iu" for size in (1, 2, 4, 8)]
_ARRAY_TYPES = {np.dtype(f"<{code}").str for code in ("b1", *_WHOLE, "f2", "f4", "f8")}
_SERIES_TYPES = {
    str(dtype): dtype
    for dtype in (
        *(pl.String, pl.Boolean, pl.Float32, pl.Float64),
        *(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Int128, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64, pl.UInt128),
    )
}


def record(id: str) -> Callable[[Record], Record]:
    """Let a dataclass be saved under `id`. A field that is added later needs a default that keeps the old meaning."""

    def register(kind: Record) -> Record:
        RECORDS[id] = kind
        kind.record_id = id  # type: ignore[attr-defined]
        return kind

    return register


def _check_depth(depth: int) -> None:
    if depth > MOST_NESTING:
        raise ValueError(f"its values nest deeper than the limit of {MOST_NESTING}")


class Encoder:
    """Turns values into JSON. The content of their arrays and bytes goes to `data`, in the order they are met."""

    def __init__(self) -> None:
        self.data = bytearray()
        self._met: dict[int, tuple[int, Any]] = {}  # each record is kept, so that no other takes its address

    def encode(self, value: Any, depth: int = 0) -> Any:
        _check_depth(depth)
        match value:
            case np.bool_() | np.number():
                return self.encode(value.item(), depth)
            case float() if not math.isfinite(value):
                return {"float": str(value)}
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [self.encode(item, depth + 1) for item in value]
            case tuple():
                return {"tuple": self.encode(list(value), depth)}
            case dict() if all(isinstance(key, str) for key in value):
                return {"dict": {key: self.encode(item, depth + 1) for key, item in value.items()}}
            case bytes():
                self.data += value
                return {"bytes": len(value)}
            case np.ndarray() if (dtype := value.dtype.newbyteorder("<")).str in _ARRAY_TYPES:
                self.data += value.astype(dtype, copy=False).tobytes()
                return {"array": dtype.str, "shape": list(value.shape)}
            case pl.Series() if str(value.dtype) in _SERIES_TYPES:
                return {"series": str(value.dtype), "name": value.name, "values": self.encode(value.to_list(), depth)}
            case _ if id(value) in self._met:
                return {"same": self._met[id(value)][0]}
            case _ if is_dataclass(value) and RECORDS.get(name := getattr(value, "record_id", "")) is type(value):
                by_name = self.encode({field.name: getattr(value, field.name) for field in fields(value)}, depth)
                self._met[id(value)] = len(self._met), value
                return {"record": name, "fields": by_name}
        raise ValueError(f"a saved file cannot hold this {type(value).__name__}")


class Decoder:
    """Undoes `Encoder`. Each byte of `data` is used once, so a file cannot ask for more memory than it takes up."""

    def __init__(self, data: memoryview) -> None:
        self.unread = data
        self._met: list[Any] = []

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
            case {"same": int(number)} if 0 <= number < len(self._met):
                return self._met[number]
            case {"record": str(name), "fields": {"dict": dict()} as by_name}:
                self._met.append(_built(name, self.decode(by_name, depth)))
                return self._met[-1]
        raise ValueError(f"it holds a value of an unknown kind, {str(value)[:60]}")

    def _take(self, size: int) -> memoryview:
        if not 0 <= size <= len(self.unread):
            raise ValueError("its arrays need more data than it has")
        taken, self.unread = self.unread[:size], self.unread[size:]
        return taken


_field_types = cache(get_type_hints)


def _built(id: str, values: dict[str, Any]) -> Any:
    if id not in RECORDS:
        raise ValueError(f"it needs {id[:60]!r}, which this kinwise does not have. Upgrade kinwise")
    types = _field_types(RECORDS[id])
    for name, value in values.items():
        if name not in types:
            raise ValueError(f"its {id} has a setting {name[:60]!r} that this kinwise lacks. Upgrade kinwise")
        if not has_type(value, types[name]):
            raise ValueError(f"the {name} of its {id} has the wrong type")
    return RECORDS[id](**values)


def has_type(value: Any, annotation: Any) -> bool:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return any(has_type(value, part) for part in parts)
    if origin is Literal:
        return isinstance(value, str | int) and value in parts
    if origin in (list, dict) or (origin is tuple and parts[-1] is ...):
        items = value.values() if isinstance(value, dict) else value
        return isinstance(value, origin) and all(has_type(item, parts[origin is dict]) for item in items)
    return annotation is Any or isinstance(value, int | float if annotation is float else origin or annotation)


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
