"""A column of attributes as one float32 column, in a form that sums well and holds no text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any, Self

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.forks import fork_safe
from kinwise.graph.hashing import mix
from kinwise.kernels.numbering import hash_texts
from kinwise.learning.text import category_keys, words
from kinwise.storage.records import record

MOST_CATEGORIES, MOST_WORDS = 12, 40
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
    is_date: bool = False  # then what counts is how long ago it was

    def __post_init__(self) -> None:
        if not (self.scale > 0 and self.variance > 0):
            raise ValueError("a number's scale must be above 0")

    @classmethod
    def fit(cls, name: str, values: np.ndarray, is_date: bool = False) -> Self:
        values = values[np.isfinite(values)]
        if not len(values):
            return cls(name, 0.0, 1.0, 0.0, 1.0, is_date)
        low, middle, high = np.quantile(values, [0.25, 0.5, 0.75]).tolist()
        scale = LINEAR_RANGE * (high - low) or float(np.abs(values - middle).mean()) or 1.0
        centre = min(middle, max(float(values.min()), middle - 2 * scale))
        encoded = np.arcsinh((values - centre) / scale)
        return cls(name, centre, scale, float(encoded.mean()), float(encoded.var()) or 1.0, is_date)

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


@record("history-word")
@dataclass(frozen=True, eq=False)
class Word(Category):
    """One word of a column of text. The code is 0 where a cell has it, and 1 where it does not."""

    @classmethod
    def best(cls, name: str, column: pl.Series, truth: np.ndarray | None) -> list[Self]:
        """The words that go most with the labels, by the chi-squared statistic, or the commonest if there are none."""
        rows, keys = np.unique(np.array(_words_in(column)), axis=1)
        found, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
        merit = counts.astype(float)
        if truth is not None and len(found):
            scores = (truth - truth.mean(axis=0)) / np.maximum(truth.std(axis=0), 1e-9)
            merit = np.max([np.bincount(places, score[rows]) ** 2 for score in scores.T], axis=0) / counts
        chosen = np.argsort(-merit * (counts >= LEAST_ROWS), kind="stable")[:MOST_WORDS]
        return [cls(name, found[[place]]) for place in chosen if counts[place] >= LEAST_ROWS]

    def encode(self, column: Any) -> np.ndarray:
        return self.among(len(column), *_words_in(column))

    def among(self, size: int, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        codes = np.ones(size, np.float32)
        codes[rows[keys == self.hashes[0]]] = 0
        return codes


def encoded(attributes: Sequence[Number | Category], columns: Any, size: int) -> Iterator[np.ndarray]:
    """Each attribute's codes, from a mapping of columns. A text is split into words only once."""
    words_in = cache(lambda name: _words_in(columns[name])) if any(type(one) is Word for one in attributes) else None
    for one in attributes:
        yield one.among(size, *words_in(one.name)) if words_in and type(one) is Word else one.encode(columns[one.name])


def texts_by_hash(column: pl.Series) -> dict[int, str]:
    """The text behind each hash of a column's categories and words."""
    values = column.drop_nulls().unique().cast(pl.String)
    values = pl.concat([values, words(values)["word"].unique().rename(values.name)])
    return dict(zip(hashed(values).tolist(), values, strict=True))


@fork_safe
def _words_in(column: Any) -> tuple[np.ndarray, np.ndarray]:
    found = words(column if isinstance(column, pl.Series) else pl.Series(list(column), dtype=pl.String))
    return found["row"].to_numpy().astype(np.int64), hashed(found["word"])


def hashed(column: Any) -> np.ndarray:
    """A lasting int64 of at least 0 for each text in a series or a sequence, and -1 for an empty cell."""
    if not isinstance(column, pl.Series):
        return np.array([_hash(text) for text in column], np.int64)
    keys = (category_keys(column) >> np.uint64(1)).view(np.int64)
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
