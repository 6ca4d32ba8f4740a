"""A column of attributes as one float32 column, in a form that sums well and holds no text."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.graph.hashing import mix, text_keys
from kinwise.kernels.numbering import hash_texts
from kinwise.storage.records import record

MOST_CATEGORIES = 12
LEAST_ROWS = 5  # of a category that gets a column
# Values are kept about linear this far from the centre, in interquartile ranges, and grow as a logarithm beyond.
LINEAR_RANGE = 8.0


@record("history-number")
@dataclass(frozen=True, eq=False)
class Number:
    """The inverse hyperbolic sine of a number, so that one huge amount does not rule an entity's mean."""

    name: str
    centre: float
    scale: float
    mean: float  # of the encoded values, as is the next
    variance: float

    def __post_init__(self) -> None:
        if not (self.scale > 0 and self.variance > 0):
            raise ValueError("a number's scale must be above 0")

    @classmethod
    def fit(cls, name: str, values: np.ndarray) -> Self:
        values = values[np.isfinite(values)]
        if not len(values):
            return cls(name, 0.0, 1.0, 0.0, 1.0)
        low, middle, high = np.quantile(values, [0.25, 0.5, 0.75]).tolist()
        scale = LINEAR_RANGE * (high - low) or float(np.abs(values - middle).mean()) or 1.0
        centre = min(middle, max(float(values.min()), middle - 2 * scale))
        encoded = np.arcsinh((values - centre) / scale)
        return cls(name, centre, scale, float(encoded.mean()), float(encoded.var()) or 1.0)

    def encode(self, column: Any) -> np.ndarray:
        if isinstance(column, pl.Series):
            if not column.dtype.is_numeric() and column.count():
                raise InputError(
                    f"The attribute {self.name!r} was a number when the model was fitted, but is text here."
                )
            column = column.cast(pl.Float64).to_numpy()
        encoded = np.arcsinh((column - self.centre) / self.scale)
        return np.where(np.isinf(encoded), np.nan, encoded)

    def decode(self, encoded: Any) -> Any:
        return np.sinh(np.asarray(encoded, float)) * self.scale + self.centre


@record("history-category")
@dataclass(frozen=True, eq=False)
class Category:
    """The commonest values by their hashes. A value's code is its place among them, and others get the next code."""

    name: str
    hashes: np.ndarray

    def __post_init__(self) -> None:
        if self.hashes.ndim != 1 or self.hashes.dtype != np.int64:
            raise ValueError("categories must be a list of hashes")

    @classmethod
    def fit(cls, name: str, column: pl.Series) -> Self:
        found, counts = np.unique(hashed(column.drop_nulls()), return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
        return cls(name, found[commonest[counts[commonest] >= LEAST_ROWS]])

    @cached_property
    def _codes(self) -> dict[int, float]:
        return {-1: np.nan, **{key: code for code, key in enumerate(self.hashes.tolist())}}

    def encode(self, column: Any) -> np.ndarray:
        keys = hashed(column)
        if len(keys) == 1:
            return np.array([self._codes.get(keys[0], len(self.hashes))])
        codes = np.full(len(keys), len(self.hashes), np.float32)
        for key, code in self._codes.items():
            codes[keys == key] = code
        return codes


def hashed(column: Any) -> np.ndarray:
    """A lasting int64 of at least 0 for each text in a series or a sequence, and -1 for an empty cell."""
    if not isinstance(column, pl.Series):
        return np.array([_hash(text) for text in column], np.int64)
    if column.dtype.is_float():  # a file whose categories all happen to look like numbers
        column = column.cast(pl.String).str.strip_suffix(".0")
    keys = (text_keys(column.cast(pl.String).fill_null("")) >> np.uint64(1)).view(np.int64)
    keys[column.is_null().to_numpy()] = -1
    return keys


@lru_cache(1 << 12)
def _hash(text: str | None) -> int:
    """`text_keys` for one text, without polars."""
    if text is None:
        return -1
    data, key = np.frombuffer(text.encode(), np.uint8), np.empty(1, np.uint64)
    hash_texts(data, np.array([len(data)], np.int64), key)
    return int(mix(key, -1)[0]) >> 1
