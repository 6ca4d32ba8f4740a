"""Attribute columns: numbers where they hold numbers, and categories otherwise."""

import polars as pl

from kinwise.tables.dates import parse_times
from kinwise.tables.missing import is_missing
from kinwise.tables.numbers import UNIT, parse_numbers
from kinwise.tables.options import ReadOptions
from kinwise.tables.raw import Cells

_DATE = r"^(\d{4}[-/]\d\d[-/]\d\d|\d\d?[-/.]\d\d?[-/.](19|20)\d\d)([ t]\d\d?:|$)"
_NUMBER = r"^[-+−(]?[\d.,'’\s]*\d[\d.,'’\s]*(e[-+]?\d+)?[-)]?$"
# Network addresses and version numbers.
_DOTTED_CODE = r"^\d+(\.\d+){3}$|^\d+\.\d\d?\.\d+$"


def check_attribute(cells: Cells, options: ReadOptions) -> pl.Series:
    """Float64 or trimmed text, with null for a missing value."""
    values = cells.values
    if values.dtype in (pl.Date, pl.Datetime):
        return parse_times(cells, options)
    if values.dtype == pl.Duration:
        return values.dt.total_microseconds() / 1e6
    if values.dtype in (pl.Categorical, pl.Enum):
        return _categories(values.cast(pl.String))
    numbers = _numbers(cells, options) if values.dtype == pl.String else parse_numbers(cells, options)
    if numbers is None:
        return _categories(values)
    cells.refuse(numbers.is_infinite(), "{} is not finite. Leave the cell empty if the value is unknown.")
    return numbers.fill_nan(None).alias(values.name)


def _numbers(cells: Cells, options: ReadOptions) -> pl.Series | None:
    text = cells.values
    if text.cast(pl.Float64, strict=False).null_count() == text.null_count():
        return parse_numbers(cells, options)
    present = ~is_missing(text)
    words = text.str.strip_chars().str.to_lowercase().set(~present, None)
    if words.is_in(["true", "false"]).all():
        return (words == "true").cast(pl.Float64)
    if words.str.contains(_DATE).all():
        return parse_times(cells, options)
    numeric = words.str.replace(UNIT, "").str.contains(_NUMBER) & ~words.str.contains(_DOTTED_CODE)
    if numeric.sum() * 2 <= present.sum():
        return None
    numbers = parse_numbers(cells, options)
    stray = numbers.is_null() & present
    # Codes such as postcodes are often part digits and part letters. A few words among numbers are mistakes.
    if words.filter(stray).n_unique() > 3 and stray.sum() * 10 > present.sum():
        return None
    cells.refuse(
        stray,
        "{} is not a number, unlike most of its column. Correct it, or leave the cell empty if the value is unknown.",
    )
    return numbers


def _categories(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.normalize("NFC").replace("", None)
