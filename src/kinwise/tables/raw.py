"""A table as its source holds it, before columns have roles and values are checked."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from kinwise.errors import InputError
from kinwise.limits import MOST_COLUMNS

BATCH_ROWS = 500_000
ID_ROLES = ("id", "source", "target", "entity")
EXTRA = "extra:"  # in a batch, before the name of a column that has no role
KEY = "key:"  # likewise, for a column of ids that may be absent

Reader = Callable[[Mapping[str, int]], Iterator[pl.DataFrame]]

_OPAQUE = (pl.Binary, pl.Object, pl.Duration, pl.BaseExtension)


@dataclass
class RawTable:
    """`read({name: position})` yields those columns in batches, beside the `row` that a user would look up."""

    name: str
    headings: list[str]
    read: Reader
    dtype: Callable[[int], pl.DataType] = lambda position: pl.String()
    notes: list[str] = field(default_factory=list)
    # Text files and workbooks only: their first rows, whether a header named the columns, and what parts the fields.
    sample: list[list[str]] | None = None
    has_header: bool = True
    delimiter: str | None = None
    directed: bool | None = None  # where a table of links says so itself

    def note(self, text: str) -> None:
        """Say it once, however often the table is read."""
        self.notes += [text] * (text not in self.notes)


def of_columns(name: str, headings: list[str], column: Callable[[int, str], pl.Series]) -> RawTable:
    """A table in memory. `column(position, role)` gives a whole column."""
    check_width(name, len(headings))

    def read(positions: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        frame = pl.DataFrame({role: column(position, role) for role, position in positions.items()})
        yield from frame.with_row_index("row", 1).iter_slices(BATCH_ROWS)

    return RawTable(name, headings, read, dtype=lambda position: column(position, "id").dtype)


def of_frame(name: str, frame: pl.DataFrame) -> RawTable:
    """A table whose first column already holds each `row` of its file."""

    def read(positions: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        yield frame.select("row", *(pl.nth(at + 1).alias(role) for role, at in positions.items()))

    return RawTable(name, frame.columns[1:], read, dtype=frame.dtypes[1:].__getitem__)


def check_width(name: str, width: int) -> None:
    if width > MOST_COLUMNS:
        raise InputError(f"{name} has {width:,} columns; the limit is {MOST_COLUMNS:,}.")


def shown(value: object) -> str:
    """A value as a message quotes it."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:76]}..."


def row_error(name: str, row: int, problem: str) -> InputError:
    return InputError(f"{name}, row {row}: {problem}")


def extra_field(name: str, row: int, value: str, width: int) -> InputError:
    return row_error(name, row, f"{shown(value)} is an extra field; the table has {counted(width, 'column')}.")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@dataclass(frozen=True)
class Cells:
    """One column of a batch, with what a message needs to point at a cell."""

    values: pl.Series
    rows: pl.Series
    table: str

    def refuse(self, bad: pl.Series, problem: str) -> None:
        """Raise for the first row where `bad` holds. In `problem`, {} stands for the column and its value."""
        if bad.any():
            at = bad.arg_true()[0]
            cell = f"{self.column} {shown(self.values[at])}"
            raise row_error(self.table, self.rows[at], problem.replace("{}", cell, 1))

    @property
    def column(self) -> str:
        return f"the {self.values.name.removeprefix(EXTRA).removeprefix(KEY)}"

    def require_plain(self, wanted: str) -> None:
        """Raise unless each value can be written as text."""
        if (dtype := self.values.dtype).is_nested() or isinstance(dtype, _OPAQUE):
            raise self.wrong_type(wanted)

    def wrong_type(self, wanted: str) -> InputError:
        return InputError(f"{self.table}: {self.column} column holds {self.values.dtype}, not {wanted}.")


def pick(frame: pl.DataFrame, positions: Mapping[str, int]) -> pl.DataFrame:
    """From text columns named by position, take the wanted ones, and drop rows that are blank in every column."""
    cells = frame.drop("row")
    if cells.width == 1 or cells.to_series(0).has_nulls() or cells.to_series(-1).has_nulls():
        frame = frame.filter(pl.any_horizontal(pl.exclude("row").str.contains(r"\S")))
    return pl.DataFrame([frame["row"], *(frame[str(position)].alias(name) for name, position in positions.items())])


def as_given(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """The values in this type, if every one of them survives the trip."""
    typed = values.cast(dtype, strict=False)
    return typed if values.dtype == dtype or typed.cast(values.dtype).equals(values) else values
