"""A table as its source holds it, before columns have roles and values are checked."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from kinwise.errors import InputError
from kinwise.limits import MOST_COLUMNS


@dataclass
class RawTable:
    """`read({name: position})` yields those columns in batches, beside the `row` that a user would look up."""

    name: str
    headings: list[str]
    read: Callable[[Mapping[str, int]], Iterator[pl.DataFrame]]
    dtype: Callable[[int], pl.DataType] = lambda position: pl.String()
    notes: list[str] = field(default_factory=list)
    # Text files and workbooks only: their first rows, whether a header named the columns, and what parts the fields.
    sample: list[list[str]] | None = None
    has_header: bool = True
    delimiter: str | None = None


def check_width(name: str, width: int) -> None:
    if width > MOST_COLUMNS:
        raise InputError(f"{name} has {width:,} columns; the limit is {MOST_COLUMNS:,}.")


def shown(value: object) -> str:
    """A value as a message quotes it."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:76]}..."


def row_error(name: str, row: int, problem: str) -> InputError:
    return InputError(f"{name}, row {row}: {problem}")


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
            cell = f"the {self.values.name.removeprefix('extra:')} {shown(self.values[at])}"
            raise row_error(self.table, self.rows[at], problem.replace("{}", cell))

    def wrong_type(self, wanted: str) -> InputError:
        column = self.values.name.removeprefix("extra:")
        return InputError(f"{self.table}: the {column} column holds {self.values.dtype}, not {wanted}.")


def pick(frame: pl.DataFrame, positions: Mapping[str, int]) -> pl.DataFrame:
    """From text columns named by position, take the wanted ones, and drop rows that are blank in every column."""
    cells = frame.drop("row")
    if cells.width == 1 or cells.to_series(0).has_nulls() or cells.to_series(-1).has_nulls():
        frame = frame.filter(pl.any_horizontal(pl.exclude("row").str.contains(r"\S")))
    return pl.DataFrame([frame["row"], *(frame[str(position)].alias(name) for name, position in positions.items())])
