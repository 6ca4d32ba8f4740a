"""A column that arrives in batches, held in little room. A list of the batches would take about twice as much."""

import numpy as np
import polars as pl

from kinwise.graph.numbering import Numbering
from kinwise.schema.database import EMPTY
from kinwise.tables.raw import BATCH_ROWS

FEW_VALUES = 500  # text with fewer in its first thousand rows is worth numbering


def numbered(values: pl.Series, numbering: Numbering) -> np.ndarray:
    """The number of each value, or -1 for null."""
    if not values.has_nulls():
        return numbering.number(values)
    codes = np.full(len(values), EMPTY, np.int32)
    codes[values.is_not_null().to_numpy()] = numbering.number(values.drop_nulls())
    return codes


class Spool:
    """Numbers go into one growing buffer. So does text that repeats, by dictionary encoding."""

    def __init__(self, first: pl.Series, is_key: bool) -> None:
        self._like = first.clear()
        repeats = first.dtype == pl.String and (is_key or first.head(1000).n_unique() < FEW_VALUES)
        self._numbering = Numbering([pl.String()]) if repeats else None
        self._is_plain = first.dtype in (pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt32, pl.Float32, pl.Float64)
        self._data, self._is_null, self._pieces = bytearray(), bytearray(), [self._like]

    def add(self, values: pl.Series) -> None:
        if self._numbering is not None:
            self._data += numbered(values, self._numbering).data
        elif self._is_plain:
            self._data += values.fill_null(0).to_numpy().tobytes()
            self._is_null += values.is_null().to_numpy().tobytes()
        else:
            self._pieces.append(values)

    @property
    def is_encoded(self) -> bool:
        return self._numbering is not None

    def encoded(self) -> tuple[pl.Series, np.ndarray]:
        """The distinct values, and each row's position among them or -1."""
        if self._numbering is not None:
            return self._numbering.distinct().alias(self._like.name), np.frombuffer(self._data, np.int32)
        values = self.column()  # integers take less room than their hash table, so they are numbered only now
        numbering, codes = Numbering([values.dtype]), np.empty(len(values), np.int32)
        for start in range(0, len(values), BATCH_ROWS):
            codes[start : start + BATCH_ROWS] = numbered(values[start : start + BATCH_ROWS], numbering)
        return numbering.distinct().alias(values.name), codes

    def column(self) -> pl.Series:
        if self._numbering is not None:
            return decoded(*self.encoded())
        if not self._is_plain:
            return pl.concat(self._pieces, rechunk=False)
        values = pl.Series(self._like.name, np.frombuffer(self._data, self._like.to_numpy().dtype))
        is_null = np.frombuffer(self._is_null, bool)
        return values.set(pl.Series(is_null), None) if is_null.any() else values


def decoded(values: pl.Series, codes: np.ndarray) -> pl.Series:
    """The value for each code, and null for -1."""
    return values.gather(pl.Series(codes).replace(EMPTY, None))
