"""A fitted model as one checksummed file, whose loading runs no code from it. docs/saved-models.md has the format."""

import hashlib
import json
import os
import struct
from pathlib import Path
from typing import Any

import polars as pl

from kinwise.errors import InputError
from kinwise.limits import MOST_CLASSES
from kinwise.models.base import Model
from kinwise.models.positives import OnlyPositives
from kinwise.models.registry import MODELS, model_class
from kinwise.storage.records import Decoder, encode, has_form
from kinwise.tables import atomic_path

FORMAT_VERSION = 1
MOST_FILE_BYTES = 2**30
MOST_HEADER_BYTES = 16 * 2**20

_MAGIC = b"\x89KINWISE"
_PREFIX = struct.Struct("<8sII")  # magic, format version, length of the header
_CHECKSUM_BYTES = 32
# What values of the wrong type or size make the decoder, a record or a model's own checks raise.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, pl.exceptions.PolarsError)


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a fitted model, whole or not at all. The same model always gives the same bytes."""
    name, parts = getattr(model, "name", None), {}
    if isinstance(model, OnlyPositives) and hasattr(model, "fitted_"):
        parts["only_positives"] = {"positive": model.classes_[0], "base_rate": model.base_rate, "seed": model.seed}
        model = model.fitted_
    if name not in MODELS or type(model) not in (model_class(name), OnlyPositives):
        raise InputError(f"Only kinwise's own models can be saved, not a {type(model).__name__}.")
    if not hasattr(model, "classes_"):
        raise InputError(f"Fit the {name} model before saving it.")
    data = bytearray()
    try:
        _check_learned(model)
        parts |= {"settings": model.get_params(), "learned": _learned_values(model)}
        encoded = {part: {key: encode(value, data) for key, value in values.items()} for part, values in parts.items()}
        header = json.dumps({"model": name, **encoded}, separators=(",", ":")).encode()
        _check_sizes(len(header), _PREFIX.size + len(header) + len(data) + _CHECKSUM_BYTES)
    except ValueError as error:
        raise InputError(f"Cannot save the {name} model: {error}.") from error
    body = _PREFIX.pack(_MAGIC, FORMAT_VERSION, len(header)) + header + data
    with atomic_path(path) as draft:
        draft.write_bytes(body + hashlib.sha256(body).digest())


def load(path: str | os.PathLike[str]) -> Model:
    """The fitted model in a file that `model.save` wrote."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load takes the path of a saved model, not a {type(path).__name__}.")
    try:
        return _build(*_read(Path(path).expanduser()))
    except OSError as error:
        raise InputError(f"Cannot load {path}: {error.strerror or error}.") from None
    except RecursionError:
        raise InputError(f"Cannot load {path}: its values nest too deeply.") from None
    except _MALFORMED as error:
        cause = str(error).partition("\n")[0].rstrip(".?")
        raise InputError(f"Cannot load {path}: {cause[:300]}.") from error


def _read(path: Path) -> tuple[Any, memoryview]:
    """The header and the data, once the file is known to be whole."""
    with path.open("rb") as file:
        prefix = file.read(_PREFIX.size)
        if len(prefix) < _PREFIX.size or not prefix.startswith(_MAGIC):
            raise ValueError("it is not a saved kinwise model, or its start is damaged")
        _, version, header_size = _PREFIX.unpack(prefix)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"it has format version {version}, newer than the version {FORMAT_VERSION} that this kinwise reads. "
                "Upgrade kinwise"
            )
        size = os.fstat(file.fileno()).st_size
        _check_sizes(header_size, size)
        content = memoryview(prefix + file.read(size or MOST_FILE_BYTES))  # a pipe has no size
    body, checksum = content[:-_CHECKSUM_BYTES], content[-_CHECKSUM_BYTES:]
    if version < 1 or hashlib.sha256(body).digest() != checksum:
        raise ValueError("it is damaged or cut short, since its checksum does not match")
    header_end = _PREFIX.size + header_size
    return json.loads(str(body[_PREFIX.size : header_end], "utf-8")), body[header_end:]


def _check_sizes(header: int, whole: int) -> None:
    for part, size, limit in (("size", whole, MOST_FILE_BYTES), ("header", header, MOST_HEADER_BYTES)):
        if size > limit:
            raise ValueError(f"its {part} of {size:,} bytes is over the limit of {limit:,}")


def _build(header: Any, data: memoryview) -> Model:
    match header:
        case {"model": str(name), "settings": dict(settings), "learned": dict(learned)}:
            model: Model = model_class(name)()
        case _:
            raise ValueError("its header does not describe a model")
    decoder = Decoder(data)
    wrapper = {key: decoder.decode(value) for key, value in header.get("only_positives", {}).items()}
    model.set_params(**{key: decoder.decode(value) for key, value in settings.items()})
    for key, value in learned.items():
        if not _is_learned(key):
            raise ValueError(f"{key[:60]!r} is not the name of a learned value")
        vars(model)[key] = decoder.decode(value)
    if len(decoder.unread):
        raise ValueError("it has data that its header does not account for")
    _check_learned(model)
    return OnlyPositives(model, **wrapper).around(model) if wrapper else model


def _is_learned(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _learned_values(model: Model) -> dict[str, Any]:
    return {name: value for name, value in sorted(vars(model).items()) if _is_learned(name)}


def _check_learned(model: Model) -> None:
    """Kernels do not check bounds, so every array must have the shape that the model expects."""
    values = _learned_values(model)
    classes = values.pop("classes_", None)
    if not (
        isinstance(classes, pl.Series)
        and 2 <= len(classes) <= MOST_CLASSES
        and classes.drop_nulls().n_unique() == len(classes)
    ):
        raise ValueError(f"it must have from 2 to {MOST_CLASSES:,} distinct classes")
    try:
        forms = model._learned()
        wrong = (forms.keys() ^ values.keys()) or {name for name in forms if not has_form(values[name], forms[name])}
    except _MALFORMED as error:
        raise ValueError(f"its learned values do not fit together as {model.name} needs") from error
    if wrong:
        raise ValueError(f"its {min(wrong)[:60]} is not what {model.name} learns")
