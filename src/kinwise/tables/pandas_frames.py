"""pandas frames, and the plain Python values that they may hold."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.limits import MOST_SHEET_CELLS
from kinwise.tables.arrow import from_arrow
from kinwise.tables.options import Columns
from kinwise.tables.raw import RawTable, check_width, of_columns
from kinwise.tables.roles import has_column, spellings

_ROLES = {field.name for field in fields(Columns)}


def is_pandas(source: Any) -> bool:
    return hasattr(source, "iloc") and hasattr(source, "index")


def with_ids_from_index(source: Any) -> Any:
    """An unnamed index of text holds the ids, if no column does. One of numbers may just count the rows."""
    if not is_pandas(source) or source.index.names != [None] or source.index.inferred_type != "string":
        return source
    headings = [str(heading) for heading in getattr(source, "columns", ())]
    return (
        source if any(has_column(headings, name) for name in spellings("id", Columns())) else source.rename_axis("id")
    )


def open_pandas(source: Any, name: str) -> RawTable:
    frame = source.to_frame() if source.ndim == 1 else source
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    converted = cache(lambda position: _series(frame.iloc[:, position]))

    def column(position: int, role: str) -> pl.Series:
        # Ids and classes come back in their own type. Any other numbers with a categorical type are mere codes.
        if role not in _ROLES and frame.dtypes.iloc[position].name == "category":
            return converted(position).cast(pl.String).cast(pl.Categorical)
        return converted(position)

    return of_columns(name, [str(heading) for heading in frame.columns], column)


def _series(column: Any) -> pl.Series:
    import pyarrow as pa

    if column.dtype.name == "category":
        codes = pl.Series(column.cat.codes.to_numpy())
        return _series(column.cat.categories.to_series()).gather(codes.set(codes < 0, None))
    with suppress(TypeError, ValueError, pa.ArrowException):
        values = pa.array(column, pa.large_string() if column.dtype == object else None, from_pandas=True)
        if not isinstance(values.type, pa.BaseExtensionType):
            return from_arrow(pa.table({"": values})).to_series()
    return series_of(column.astype(object).where(column.notna(), None).tolist())


def series_of(values: list[Any]) -> pl.Series:
    """Python values as one column: typed where they agree, and text where they do not."""
    if set(map(type, values)) <= {str, type(None)}:
        return pl.Series(values)
    values = [value.item() if hasattr(value, "item") and getattr(value, "ndim", 1) == 0 else value for value in values]
    values = [None if isinstance(value, float) and value != value else value for value in values]
    types = {type(value) for value in values if value is not None}
    if types and types <= {list, set, frozenset, np.ndarray}:
        lists = [value if value is None else [_text(one) for one in value if one is not None] for value in values]
        return pl.Series(lists, dtype=pl.List(pl.String))
    with suppress(TypeError, OverflowError):
        if len(types) > 1 and types <= {bool, int, float}:
            if all(abs(value) < 2**53 for value in values if isinstance(value, int)):
                return pl.Series([None if value is None else float(value) for value in values])
        elif len(types) <= 1 and not types & {list, tuple, dict} and (series := pl.Series(values)).dtype != pl.Object:
            return series
    return pl.Series([None if value is None else _text(value) for value in values], dtype=pl.String)


def _text(value: Any) -> str:
    """A merge turns the id 7 into 7.0, which must still match "7"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value)


def frame_of(
    keys: dict[str, pl.Series], rows: Sequence[Mapping[Any, Any]], defaults: Mapping[Any, Any] | None = None
) -> pl.DataFrame:
    """These columns, and one for each key of the rows."""
    defaults = defaults or {}
    names = dict.fromkeys(name for row in (defaults, *rows) for name in row)
    check_width("The input", len(names))
    if len(names) * len(rows) > MOST_SHEET_CELLS + 10 * sum(map(len, rows)):
        raise InputError(f"The input's {len(names):,} attributes pass the limit of {MOST_SHEET_CELLS:,} empty cells.")
    columns = dict(keys)
    for name in names:
        default = defaults.get(name)
        columns[f"{name}_attribute" if name in keys else str(name)] = series_of(
            [row.get(name, default) for row in rows]
        )
    return pl.DataFrame(columns)
