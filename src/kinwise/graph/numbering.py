"""Dictionary encoding: users' ids to dense numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from kinwise import limits
from kinwise.errors import InputError
from kinwise.graph.hashing import text_keys
from kinwise.kernels.numbering import move_slots, number_hashes

WHOLE_FLOAT = r"^(-?\d+)\.0$"


class Numbering:
    """A streaming dictionary encoder. Values are numbered in order of arrival, by a table of 128-bit hashes."""

    def __init__(self, dtypes: Sequence[pl.DataType]) -> None:
        narrow_integers = all(
            dtype.is_integer() and dtype not in (pl.UInt64, pl.Int128, pl.UInt128) for dtype in dtypes
        )
        self._dtype = pl.Int64() if narrow_integers else pl.String()
        self._slots = np.zeros((1 << 12, 3), np.uint64)
        self._seen = [pl.Series(dtype=self._dtype)]
        self._count = 0
        self.has_blank = False  # looking at new values alone costs a fraction of looking at every row

    def number(self, values: pl.Series) -> np.ndarray:
        values = values.cast(self._dtype)
        hashes = values.to_frame().select(low=pl.first().hash(0x243F6A8885A308D3), high=pl.first().hash(0x13198A2E0370))
        low, high = (column.to_numpy() for column in hashes)
        numbers, firsts, start = np.empty(len(values), np.int32), np.empty(len(values), np.int64), 0
        while True:
            done, count = number_hashes(self._slots, self._count, low[start:], high[start:], numbers[start:], firsts)
            if count > limits.MOST_NODES:
                raise InputError(f"There are more than {limits.MOST_NODES:,} distinct ids, which is the limit.")
            if count > self._count:
                self._seen.append(new := _detached(values.gather(firsts[: count - self._count] + start)))
                self.has_blank |= new.dtype == pl.String and (new.str.strip_chars_start() == "").any()
            self._count, start = count, start + done
            if start == len(values):
                return numbers
            needed = 2 * (count + len(values) - start)
            larger = np.zeros((min(1 << (needed - 1).bit_length(), 32 * len(self._slots)), 3), np.uint64)
            move_slots(self._slots, larger)
            self._slots = larger

    def distinct(self) -> pl.Series:
        """The value behind each number."""
        return pl.concat(self._seen, rechunk=True)


def _detached(values: pl.Series) -> pl.Series:
    """A copy that does not keep its whole batch's text alive."""
    return values + "" if values.dtype == pl.String else values


@dataclass(frozen=True)
class Settled:
    """Distinct ids in the order of their keys, which does not depend on the order of rows."""

    ids: pl.Series
    keys: np.ndarray
    of_arrival: np.ndarray  # the final number for each number that `Numbering` gave
    arrival: np.ndarray  # each id's rank in order of first appearance


def settle(ids: pl.Series, columns: Sequence[Sequence[np.ndarray]]) -> Settled:
    """Merge the spellings of each id, and number them by key. `columns` holds each id column's arrival numbers."""
    merged = None
    if ids.dtype == pl.String:
        spelt = _without_decimal_zero(ids.str.strip_chars(), columns)
        if not (matched := comparable(spelt)).equals(ids):
            merged = Numbering([matched.dtype]).number(matched)
            ids = spelt.gather(np.unique(merged, return_index=True)[1])
    keys = text_keys(comparable(ids))
    order = np.argsort(keys)
    final = np.empty(len(order), np.int32)
    final[order] = np.arange(len(order), dtype=np.int32)
    return Settled(ids.gather(order), keys[order], final if merged is None else final[merged], order)


def comparable(ids: pl.Series) -> pl.Series:
    """Ids as text, with each accent in one form: macOS writes them as two characters, and others as one."""
    texts = ids.cast(pl.String)
    is_ascii = ids.dtype != pl.String or texts.str.len_bytes().sum() == texts.str.len_chars().sum()
    return texts if is_ascii else texts.str.normalize("NFC")


def _without_decimal_zero(ids: pl.Series, columns: Sequence[Sequence[np.ndarray]]) -> pl.Series:
    """Read `7.0` as `7` where a whole column is spelt so and another is not, as pandas saves integers with gaps."""
    if not ids.str.ends_with(".0").any():
        return ids
    is_float = ids.str.contains(WHOLE_FLOAT).to_numpy()
    only_in_floats, all_floats = is_float.copy(), True
    for column in columns:
        if not all(is_float[numbers].all() for numbers in column):
            all_floats = False
            for numbers in column:
                only_in_floats[numbers] = False
    return ids if all_floats else ids.str.strip_suffix(".0").zip_with(pl.Series(only_in_floats), ids)
