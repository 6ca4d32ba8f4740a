"""Years, dates, timestamps and Unix times, all as seconds since 1970 in UTC."""

import re
from collections.abc import Sequence
from datetime import date, datetime

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.tables.missing import is_missing
from kinwise.tables.options import ReadOptions
from kinwise.tables.raw import Cells, shown

MOST_STEPS = 1e6  # smaller times count steps, and are no moment in January 1970

_YEARS = (1400, 2200)
_SPREADSHEET_DAYS = (20_000, 60_000)  # 1954 to 2064
_DAYS = ("%Y-%m-%d", "%d-%B-%Y", "%B-%d-%Y")
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%H:%M:%S%.f%#z", "%H:%M%#z", "%I:%M:%S%p", "%I:%M%p")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([ T])\d\d:\d\d(:\d\d)?(\.\d+)?(Z| UTC|\+00:00)?)?")
_SHORT_YEAR = r"^(\d\d?-(?:\d\d?|[A-Za-z]+))-"
_YEAR_1000 = -30_610_224_000
_ASK_ORDER = "Pass --date-order day-first or --date-order month-first."
_DEFAULTS = ReadOptions()


def parse_date(value: str | float | date, options: ReadOptions = _DEFAULTS, end: bool = False) -> float:
    """One date that a user gave. With `end`, the last instant of the year, month or day that it names."""
    text = str(value).strip()
    try:
        seconds = _seconds(Cells(pl.Series("date", [text]), pl.Series([1]), ""), options, alone=True)[0]
    except InputError as error:
        raise InputError("T" + str(error).partition(": t")[2]) from None
    if seconds is None:
        raise InputError(f"{shown(value)} is not a date. Write it like 2024 or 2024-01-31.")
    if not end or isinstance(value, datetime) or ":" in text:
        return seconds
    if re.fullmatch(r"[-+\d.e]+", text) and (number := pl.Series([text]).cast(pl.Float64, strict=False)[0]) is not None:
        if number == seconds or not number.is_integer() or number >= 1e8:
            return seconds
        unit = "Y" if number < 10_000 else "D"
    else:
        unit = "M" if len(re.findall(r"\d+|[^\W\d]+", text)) == 2 else "D"
    following = np.datetime64(int(seconds), "s").astype(f"datetime64[{unit}]") + np.ones((), f"timedelta64[{unit}]")
    return float(np.nextafter(following.astype("datetime64[s]").astype(float), -np.inf))


def parse_times(cells: Cells, options: ReadOptions) -> pl.Series:
    """Float64 seconds, with null where the cell is empty."""
    return _seconds(cells, options, alone=False).alias(cells.values.name)


def _seconds(cells: Cells, options: ReadOptions, alone: bool) -> pl.Series:
    values = cells.values
    if values.dtype in (pl.Date, pl.Datetime):
        return _epoch(values)
    if values.dtype.is_numeric() or values.dtype == pl.Null:
        return _from_numbers(cells, values.cast(pl.Float64).fill_nan(None), options, alone)
    if values.dtype not in (pl.String, pl.Categorical, pl.Enum):
        raise cells.wrong_type("dates")
    text = values.cast(pl.String)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return _from_numbers(cells, numbers.fill_nan(None), options, alone)
    if (seconds := _in_one_iso_format(text)) is not None:
        return seconds
    first = text.is_first_distinct()
    distinct = Cells(text.filter(first), cells.rows.filter(first), cells.table)
    words = distinct.values.str.strip_chars()
    seconds = _from_numbers(distinct, words.cast(pl.Float64, strict=False).fill_nan(None), options, alone)
    missing = is_missing(words) | (words == "NaT")
    seconds = seconds.fill_null(_from_text(distinct, words.set(seconds.is_not_null() | missing, None), options))
    distinct.refuse(
        seconds.is_null() & ~missing, "{} is not a date. Write it like 2024, 2024-01-31 or 2024-01-31 09:30."
    )
    return text.replace_strict(distinct.values, seconds)


def _in_one_iso_format(text: pl.Series) -> pl.Series | None:
    """What programs write, at a twentieth of the cost of trying every format."""
    if not (match := _ISO.fullmatch(text.drop_nulls()[0])):
        return None
    between, second, fraction, zone = match.groups("")
    digits = len(fraction) - 1 if len(fraction) in (4, 7, 10) else ""
    clock = f"{between}%H:%M{':%S' * bool(second)}{f'%.{digits}f' * bool(fraction)}{zone}" * bool(between)
    seconds = _parse(text, f"%Y-%m-%d{clock}")
    # %Y would take the day in 15-01-24 for a year.
    return seconds if seconds.null_count() == text.null_count() and (seconds >= _YEAR_1000).all() else None


def _from_numbers(cells: Cells, numbers: pl.Series, options: ReadOptions, alone: bool) -> pl.Series:
    cells.refuse(numbers.abs() >= 1e19, "{} is not a date.")
    if options.time_unit == "seconds" or numbers.null_count() == len(numbers):
        return numbers
    if options.time_unit == "years":
        cells.refuse(~numbers.is_between(1, 9998), "{} is not a year.")
        return _from_years(numbers)
    if not alone and numbers.is_between(*_SPREADSHEET_DAYS).all():
        cells.refuse(
            numbers.is_not_null(),
            "{} looks like a spreadsheet's serial number. Format the column as dates, or pass --time-unit seconds.",
        )
    if numbers.is_between(_YEARS[0] * 10_000, _YEARS[1] * 10_000).all() and (numbers == numbers.floor()).all():
        compact = _parse(numbers.cast(pl.Int64).cast(pl.String), "%Y%m%d")
        if compact.null_count() == numbers.null_count():
            return compact
    # Read as seconds, these would lie thousands of years ahead: they are milli-, micro- or nanoseconds.
    for _ in range(3):
        if (fine := numbers.abs() >= 1e11).any():
            numbers = (numbers / 1000).zip_with(fine.fill_null(False), numbers)
    is_year = numbers.is_between(*_YEARS).fill_null(False)
    if not is_year.any():
        return numbers
    cells.refuse(
        ~is_year & (numbers.abs() < MOST_STEPS),
        "{} does not look like a year, but others in its column do. Pass --time-unit seconds or --time-unit years.",
    )
    return _from_years(numbers.clip(*_YEARS)).zip_with(is_year, numbers)


def _from_years(years: pl.Series) -> pl.Series:
    year = pl.first()
    start, following = (pl.date(year.floor() + step, 1, 1).dt.epoch("s") for step in (0, 1))
    return years.to_frame().select(start + (year % 1) * (following - start)).to_series()


def _from_text(cells: Cells, text: pl.Series, options: ReadOptions) -> pl.Series:
    day, clock = text.str.extract_groups(r"^(.*?)(?:,?[ T]\s*(\d\d?:.*?))? ?(?:Z|UTC|GMT)?$").struct.unnest()
    day = day.str.replace_all(r"[/., ]+", "-").str.replace(r"^\d{4}-\d\d?$", "$0-01")
    if options.date_order is None:
        cells.refuse(day.str.contains(r"^\d\d?-\d\d?-\d\d$"), f"{{}} has no full year to show its order. {_ASK_ORDER}")
    # Years of two digits turn where spreadsheets turn them: 29 is 2029, and 30 is 1930.
    day = day.str.replace(_SHORT_YEAR + r"([0-2]\d)$", "$1-20$2").str.replace(_SHORT_YEAR + r"(\d\d)$", "$1-19$2")
    day = day.set(~day.str.contains(r"\d{4}"), None)
    day_first, month_first = (_first_fit(day, (*_DAYS, pattern)) for pattern in ("%d-%m-%Y", "%m-%d-%Y"))
    gaps = day_first.null_count() - month_first.null_count()
    if options.date_order is None and not gaps:
        cells.refuse(day_first != month_first, f"{{}} could have the day or the month first. {_ASK_ORDER}")
    days = day_first if options.date_order == "day-first" or (options.date_order is None and gaps <= 0) else month_first
    clock = "1970-01-01 " + clock.fill_null("0:00").str.replace_all(" ", "", literal=True)
    return days + _first_fit(clock, ["%F " + pattern for pattern in _CLOCKS])


def _first_fit(text: pl.Series, patterns: Sequence[str]) -> pl.Series:
    distinct = text.unique()
    seconds = _parse(distinct, patterns[0])
    for pattern in patterns[1:]:
        seconds = seconds.fill_null(_parse(distinct.set(seconds.is_not_null(), None), pattern))
    return text.replace_strict(distinct, seconds)


def _parse(text: pl.Series, pattern: str) -> pl.Series:
    return _epoch(text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False))


def _epoch(moments: pl.Series) -> pl.Series:
    # Whole seconds apart from the fraction, since polars divides by multiplying, which is not exact.
    micros = moments.dt.epoch("us")
    return (micros // 1_000_000).cast(pl.Float64) + (micros % 1_000_000) / 1e6
