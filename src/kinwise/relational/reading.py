"""The values of features on one database, in time and memory linear in its rows."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from types import SimpleNamespace
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from kinwise.caching import cached_on
from kinwise.errors import InputError, hint
from kinwise.graph.labels import Labels
from kinwise.learning.text import category_keys, word_keys
from kinwise.relational.features import INDICATORS, Feature, Join, Path, Value
from kinwise.relational.summaries import Statistic, Summaries
from kinwise.schema.database import EMPTY, Database, Table

DAY = 86_400
LARGEST = float(np.finfo(np.float32).max)

Rows = np.ndarray | slice
EVERY_ROW = slice(None)


def read(database: Database, features: Sequence[Feature], rows: np.ndarray, labels: Labels) -> np.ndarray:
    """A float32 column for each feature, for these rows of the predicted table. NaN is no value."""
    x = np.empty((len(rows), len(features)), np.float32)
    for index, column in enumerate(columns(database, features, rows, labels)):
        x[:, index] = column.clip(-LARGEST, LARGEST)
    return x


def columns(database: Database, features: Sequence[Feature], rows: Rows, labels: Labels) -> Iterator[np.ndarray]:
    """One feature at a time, in float64. Those in a row that differ only in their statistics share their work."""
    for _, group in groupby(features, lambda feature: feature.work):
        alike = list(group)
        carrier = _Carrier(database, labels, alike[0])
        yield from (carrier.carry(database.rows, feature.path, feature.statistics, rows) for feature in alike)


class _Carrier:
    """Carries one value back along one path, a join at a time."""

    def __init__(self, database: Database, labels: Labels, feature: Feature) -> None:
        self.database, self.labels, self.feature, self.value = database, labels, feature, feature.value
        self._summaries: dict[tuple[Statistic, ...], Summaries] = {}

    def carry(self, table: Table, path: Path, statistics: tuple[Statistic, ...], rows: Rows) -> np.ndarray:
        """The value as these rows of `table` get it. A row that is later than now has none to pass on."""
        values, now = self._along(table, path, statistics, rows), self.database.now
        return values if table.times is None or now is None else np.where(table.times[rows] > now, np.nan, values)

    def _along(self, table: Table, path: Path, statistics: tuple[Statistic, ...], rows: Rows) -> np.ndarray:
        if not path:
            return values_of(self.database, table, self.value, self.labels, rows)
        join, other = path[0], table_of(self.database, path[0].table)
        near, far = codes_of_join(self.database, table, join)
        if join.to == "parent":
            parents = near[rows]
            exists = (parents >= 0) & (parents < other.size)
            found = np.full(len(parents), np.nan)
            found[exists] = self.carry(other, path[1:], statistics, parents[exists])
            return found
        inner = statistics[1:]
        if inner not in self._summaries:
            values, value = self.carry(other, path[1:], inner, EVERY_ROW), self.value
            if (where := self.feature.where) and len(statistics) == len(self.feature.statistics):
                tested = values_of(self.database, other, where.value, self.labels)
                values = np.where(tested > where.cut if where.above else tested <= where.cut, values, np.nan)
            self._summaries[inner] = Summaries(
                values,
                far,
                near[rows],
                values[rows] if join.to == "siblings" else None,
                centre=0 if value.kind in INDICATORS else value.centre,
                scale=value.scale,
                strength=self.feature.strength * (set(inner) <= {"mean"}),
            )
        return self._summaries[inner].read(statistics[0])


def parents_of(database: Database, path: Path, rows: np.ndarray) -> np.ndarray:
    """Where joins to parents lead from these rows of the predicted table, or -1."""
    table = database.rows
    for join in path:
        rows = np.append(codes_of_join(database, table, join)[0], EMPTY)[rows]
        table = database.tables[join.table]
        rows[rows >= table.size] = EMPTY
    return rows


def values_of(database: Database, table: Table, value: Value, labels: Labels, rows: Rows = EVERY_ROW) -> np.ndarray:
    """In float64, with NaN where a row has none."""
    name = value.columns[0] if value.columns else ""
    match value.kind:
        case "row":
            return np.ones(table.size)[rows]
        case "label":
            codes = labels.codes[rows]
            said = codes == value.level if labels.values is None else labels.values[rows, value.level]
            return np.where(codes < 0, np.nan, said.astype(float))
        case "number":
            return _numbers(table, name)[rows].clip(-LARGEST, LARGEST)
        case "log":
            numbers = [_numbers(table, name)[rows] for name in value.columns]
            logs = [np.log(np.where(x > 0, np.minimum(x, LARGEST), np.nan)) for x in numbers]
            return logs[0] - sum(logs[1:])
        case "days":
            return (_numbers(table, value.columns[1])[rows] - _numbers(table, name)[rows]) / DAY
        case "age":
            if table.times is None:
                raise InputError(f"The model was fitted with a time for the table {table.name!r}. Name it here too.")
            return (table.times.max(initial=-np.inf) if database.now is None else database.now) - table.times[rows]
        case "missing":
            return attribute_of(table, name).is_null().to_numpy()[rows].astype(float)
        case "category":
            keys, codes = categories_of(table, name)
            return np.append(keys == np.uint64(value.level), np.nan)[codes[rows]]
        case "word":
            row, keys = words_of(table, name)
            first, stop = (keys.searchsorted(np.uint64(value.level), side) for side in ("left", "right"))
            return np.bincount(row[first:stop], minlength=table.size)[rows].clip(0, 1).astype(float)
        case "key":
            codes = codes_of(table, value.columns)[rows]
            return np.where(codes < 0, np.nan, codes)


def table_of(database: Database, name: str) -> Table:
    if name not in database.tables:
        raise InputError(f"The model was fitted with the table {name!r}. {hint(name, database.tables)}")
    return database.tables[name]


def attribute_of(table: Table, name: str) -> pl.Series:
    if name not in table.attributes.columns:
        raise InputError(f"The model was fitted with the column {name!r} of {table.name!r}. Name it here too.")
    return table.attributes[name]


def is_date(database: Database, table: Table, name: str) -> bool:
    """Whether an attribute holds dates, as seconds since 1970."""
    return table.name in database.schema and database.schema[table.name].types.get(name) == "date"


def _numbers(table: Table, name: str) -> np.ndarray:
    column = attribute_of(table, name)
    if not column.dtype.is_float() and column.count():
        raise InputError(f"The attribute {name!r} was a number when the model was fitted, but here it is text.")
    return column.cast(pl.Float64).to_numpy()


def codes_of_join(database: Database, table: Table, join: Join) -> tuple[np.ndarray, np.ndarray]:
    """The codes on the near side and on the far side."""
    other = table_of(database, join.table)
    near, far = codes_of(table, join.near), codes_of(other, join.far)
    if join.to == "siblings":
        fits = other is table
    else:
        ends = table.keys.get(join.near[0]), other.keys.get(join.far[0])
        fits = ends[0] is not None and ends[1] is not None and ends[0].space == ends[1].space
    if not fits or (join.to == "parent" and join.far != (other.id,)):
        raise InputError(
            f"The model was fitted with {table.name}.{join.near[0]} tied to {join.table}.{join.far[0]}. "
            "Read the tables with the same schema."
        )
    return near, far


def codes_of(table: Table, names: tuple[str, ...]) -> np.ndarray:
    """A code for each row's id or category in these columns together, or -1 if one of them is empty."""
    if len(names) > 1:
        return _joint_codes(table, names)
    return table.keys[names[0]].codes if names[0] in table.keys else categories_of(table, names[0])[1]


_shelves: WeakKeyDictionary[Table, SimpleNamespace] = WeakKeyDictionary()


def _shelf(table: Table) -> SimpleNamespace:
    """Results are kept beside a table and not on it, so that it can still be pickled."""
    return _shelves.setdefault(table, SimpleNamespace())


@cached_on(_shelf, 2)
def _joint_codes(table: Table, names: tuple[str, ...]) -> np.ndarray:
    first, rest = codes_of(table, names[:1]), codes_of(table, names[1:])
    codes = np.unique(first.astype(np.int64) << 32 | rest, return_inverse=True)[1]
    return np.where((first < 0) | (rest < 0), EMPTY, codes).astype(np.int32)


@cached_on(_shelf, 32)
def categories_of(table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The ascending hashes of an attribute's categories, and each row's position among them or -1."""
    column = attribute_of(table, name)
    keys, codes = np.unique(category_keys(column), return_inverse=True)
    return keys, np.where(column.is_null().to_numpy(), EMPTY, codes).astype(np.int32)


@cached_on(_shelf, 2)
def words_of(table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The row and the hash of each word of an attribute, in the order of the hashes."""
    rows, keys = word_keys(attribute_of(table, name))
    order = keys.argsort()
    return rows[order], keys[order]
