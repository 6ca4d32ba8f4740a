"""Missing values: the words that programs write for them, and the values that `--missing` names."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import polars as pl

from kinwise.errors import InputError, hint
from kinwise.tables.options import ReadOptions
from kinwise.tables.raw import ID_ROLES, RawTable, counted
from kinwise.tables.roles import folded

# Lower case. What R, pandas, databases, Weka and spreadsheets write where they have no value.
MISSING_WORDS = ("", "nan", "na", "n/a", "#n/a", "<na>", "null", "\\n", "?")
# The same for ids, in the exact case that programs use: Nan and Na are people's names.
MISSING_IDS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N", "?")


def is_missing(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase().is_in(MISSING_WORDS).fill_null(True)


def named_missing(options: ReadOptions, *names: str) -> list[str]:
    """The values given for the column with this heading or role. An empty one says that no other word is missing."""
    return [value for column, value in options.missing or () if folded(column) in map(folded, names)]


def missing_option(column: str, value: object = "") -> str:
    """The option as a shell takes it."""
    return f"--missing {shlex.quote(f'{column}={value}')}"


def check_missing(options: ReadOptions, names: Iterable[str]) -> None:
    """Raise if `--missing` names a column that is not among these headings and roles."""
    names = list(filter(None, names))
    for column, _ in options.missing or ():
        if folded(column) not in map(folded, names):
            raise InputError(f"There is no column {column!r} (--missing). {hint(column, names)}")


def with_named_missing(raw: RawTable, options: ReadOptions) -> RawTable:
    """The same table, with null for each value that `--missing` names. A row whose id is such a value is skipped."""

    def read(positions: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        named = {name: named_missing(options, name, raw.headings[at]) for name, at in positions.items()}
        named, skipped = {name: values for name, values in named.items() if values}, 0
        for batch in raw.read(positions):
            kept = batch.with_columns(emptied(batch[name], values) for name, values in named.items())
            kept = kept.drop_nulls([name for name in named if name in ID_ROLES])
            skipped += batch.height - kept.height
            yield kept
        if skipped:
            raw.note(f"skipped {counted(skipped, 'row')} with a missing id")

    return replace(raw, read=read) if options.missing else raw


def emptied(column: pl.Series, values: list[str]) -> pl.Series:
    named = pl.Series(values, dtype=pl.String)
    if column.dtype.is_numeric():
        # Whole numbers are compared in the column's own type, since long ids are not exact as floats.
        found = column.is_in(named.str.replace(r"\.0+$", "").cast(column.dtype, strict=False).implode())
        found = found | column.is_nan() if column.dtype.is_float() else found
    elif column.dtype in (pl.Date, pl.Datetime):
        moments = [
            pl.Series([value]).str.to_datetime(strict=False, time_zone="UTC") for value in filter(_is_day, values)
        ]
        found = column.dt.epoch("us").is_in([moment.dt.epoch("us").item() for moment in moments])
    elif column.dtype == pl.Boolean:
        found = column.cast(pl.String).is_in(named.str.to_lowercase().implode())
    elif column.dtype in (pl.String, pl.Categorical, pl.Enum):
        # pandas writes -1 as -1.0 once a column has gaps.
        whole = r"^(-?\d+)\.0+$"
        found = column.cast(pl.String).str.strip_chars().str.replace(whole, "$1")
        found = found.is_in(named.str.replace(whole, "$1").implode())
    else:
        return column
    return column.to_frame().select(pl.when(~found).then(pl.first())).to_series()


def _is_day(text: str) -> bool:
    return re.fullmatch(r"\d{4}-(0\d|1[0-2])-[0-3]\d([ T]\d\d:\d\d(:\d\d)?)?", text) is not None


def missing_ids(ids: pl.Series) -> list[str]:
    """The words for a missing value among these ids."""
    if ids.dtype != pl.String or not (found := ids.is_in(MISSING_IDS)).any():
        return []
    words, others = ids.filter(found).unique().sort().to_list(), ids.filter(~found)
    among_codes = len(others) > 0 and others.str.contains("^[A-Z]{2}$").all()  # NA is Namibia or North America
    return [word for word in words if not (word == "NA" and among_codes)]
