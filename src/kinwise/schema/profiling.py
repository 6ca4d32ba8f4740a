"""What a sample of a table shows about each of its columns, for drafting a schema."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.schema.reading import canonical_ids
from kinwise.tables import ReadOptions
from kinwise.tables.attributes import check_attribute
from kinwise.tables.checks import check_keys
from kinwise.tables.dates import parse_times
from kinwise.tables.raw import Cells, RawTable

MOST_SAMPLED = 200_000
ID_WORDS = {"id", "key", "uuid", "guid", "no", "nr", "number", "code", "ref", "hash", "token", "fingerprint"}
ROLE_WORDS = {
    *("source", "target", "payer", "payee", "sender", "receiver", "from", "to", "src", "dst", "buyer", "seller"),
    *("parent", "owner", "manager", "by", "rater", "ratee", "citing", "cited"),
}
ENTITY_WORDS = {
    *("card", "email", "device", "ip", "address", "phone", "iban", "account", "user", "customer", "merchant"),
    *("terminal", "zip", "postcode", "cookie", "session", *ROLE_WORDS),
}
AMOUNT_WORDS = {
    "count",
    "num",
    "n",
    "of",
    "age",
    "amount",
    "amt",
    "total",
    "score",
    "days",
    "limit",
    "balance",
    "is",
    "has",
}
TIME_WORDS = {"time", "ts", "timestamp", "date", "datetime", "created", "at", "day"}


def words_of(name: str) -> list[str]:
    """`sourceNodeID` and `source_node_id` have the same words."""
    return [word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*", name)]


@dataclass(eq=False)
class Column:
    table: "Sample"
    name: str
    position: int
    values: pl.Series

    @cached_property
    def words(self) -> set[str]:
        return set(words_of(self.name))

    @cached_property
    def ids(self) -> pl.Series | None:
        """The sample as text, if it could be ids."""
        with suppress(InputError):
            return None if self.values.dtype.is_temporal() else self._as_ids(self.values)
        return None

    @cached_property
    def all_ids(self) -> pl.Series:
        return self._as_ids(self._whole()) if self.table.is_partial or self.ids is None else self.ids

    @cached_property
    def is_unique(self) -> bool:
        """Whether each row of the whole table has an id of its own here."""
        with suppress(InputError):
            return self.ids is not None and _all_differ(self.ids) and _all_differ(self.all_ids)
        return False

    @cached_property
    def attribute(self) -> pl.Series | InputError:
        try:
            return check_attribute(self.cells(), self.table.options)
        except InputError as error:
            return error

    @cached_property
    def times(self) -> pl.Series | None:
        """The sample as seconds, if it holds dates. Bare numbers count only as Unix times, under a fitting name."""
        numbers = self.values.cast(pl.Float64, strict=False) if self.values.dtype == pl.String else self.values
        is_bare = numbers.dtype.is_numeric() and numbers.null_count() == self.values.null_count()
        if is_bare and not (self.words & TIME_WORDS and numbers.cast(pl.Float64).fill_nan(None).ge(1e7).all()):
            return None
        with suppress(InputError):
            # A few values first, since trying every format on many words is slow.
            for values in (self.values.drop_nulls().head(20), self.values):
                times = parse_times(self.cells(values), self.table.options)
            return times if times.abs().gt(1e7).any() else None
        return None

    @cached_property
    def is_always_dated(self) -> bool:
        if self.times is None or self.times.has_nulls():
            return False
        with suppress(InputError):
            return (
                not self.table.is_partial or not parse_times(self.cells(self._whole()), self.table.options).has_nulls()
            )
        return False

    @cached_property
    def is_prose(self) -> bool:
        if self.values.dtype != pl.String or self.words & ENTITY_WORDS:
            return False
        return np.mean(self.values.drop_nulls().head(1000).str.count_matches(r"\S+").to_numpy().tolist() or [0]) >= 3.5

    @cached_property
    def is_named_like_an_id(self) -> bool:
        return bool(self.words & (ID_WORDS | ENTITY_WORDS)) and not self.words & AMOUNT_WORDS

    def cells(self, values: pl.Series | None = None) -> Cells:
        if values is None:
            return Cells(self.values.alias(self.name), self.table.rows, self.table.name)
        return Cells(values.alias(self.name), pl.int_range(1, len(values) + 1, eager=True), self.table.name)

    def _as_ids(self, values: pl.Series) -> pl.Series:
        return canonical_ids(check_keys(self.cells(values), self.table.options, [], self.name).cast(pl.String))

    def _whole(self) -> pl.Series:
        return pl.concat(batch["whole"] for batch in self.table.raw.read({"whole": self.position}))


class Sample:
    """Evenly spaced rows of a table, since its first ones may be of one day or one class."""

    def __init__(self, name: str, raw: RawTable, options: ReadOptions) -> None:
        self.name, self.raw, self.options = name, raw, options
        positions = {
            f"c{at}": at for at, heading in enumerate(raw.headings) if raw.headings.count(heading) == 1 and heading
        }
        held = pl.DataFrame(schema={"row": pl.UInt32} | {name: raw.dtype(at) for name, at in positions.items()})
        self.size, stride = 0, 1
        for batch in (batch for batch in raw.read(positions) if batch.height) if positions else ():
            piece = batch.gather_every(stride, -self.size % stride)
            held = pl.concat([held, piece]) if self.size else piece
            self.size += batch.height
            while held.height > MOST_SAMPLED:
                held, stride = held.gather_every(2), 2 * stride
        self.rows, self.is_partial = held["row"], stride > 1
        self.columns = {
            raw.headings[at]: Column(self, raw.headings[at], at, held[key]) for key, at in positions.items()
        }

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns.values())


def _all_differ(ids: pl.Series) -> bool:
    return not ids.has_nulls() and ids.n_unique() == len(ids)
