"""From Arrow to polars. pyarrow is imported only when it is needed."""

from typing import Any

import polars as pl


def from_arrow(table: Any) -> pl.DataFrame:
    """An Arrow table or batch. polars would panic at the time zone +05:30, 256-bit decimals or damaged notes."""
    return pl.DataFrame([_series(name, column) for name, column in zip(table.column_names, table.columns, strict=True)])


def _series(name: str, column: Any) -> pl.Series:
    import pyarrow as pa

    kind = column.type
    if isinstance(kind, pa.BaseExtensionType) and kind.extension_name in ("arrow.uuid", "arrow.json"):
        column = column.cast(kind.storage_type)
    elif pa.types.is_decimal256(kind):  # Arrow writes zero as 0E-38
        return pl.Series(name, column.cast(pa.string())).str.replace(r"(\.\d*[1-9])0+$|\.0+$|^(0)E-\d+$", "$1$2")
    elif pa.types.is_timestamp(kind) and kind.tz:
        column = column.cast(pa.timestamp(kind.unit, "UTC"))
    elif pa.types.is_nested(kind) and not _is_plain_list(kind):
        # No role accepts a nested column. An empty one of a fixed type gives the same error, and only if it is used.
        return pl.Series(name, dtype=pl.Struct({"nested": pl.Null})).extend_constant(None, len(column))
    return pl.DataFrame(pa.table({"": column})).to_series().alias(name)


def _is_plain_list(kind: Any) -> bool:
    """Whether it could hold a set of labels."""
    inner = str(getattr(kind, "value_type", ""))
    return inner.startswith(("string", "large_string", "int", "uint", "float", "double", "bool", "null", "dictionary"))
