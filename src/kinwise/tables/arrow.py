"""From Arrow to polars. pyarrow is imported only when it is needed."""

from typing import Any

import polars as pl


def from_arrow(table: Any) -> pl.DataFrame:
    """An Arrow table or batch. polars would panic at the time zone +05:30, 256-bit decimals or damaged notes."""
    import pyarrow as pa

    def known(field: Any) -> Any:
        kind = pa.string() if pa.types.is_decimal256(field.type) else field.type
        if pa.types.is_timestamp(kind) and kind.tz:
            kind = pa.timestamp(kind.unit, "UTC")
        notes = {key.decode(): value.decode() for key, value in (field.metadata or {}).items()}
        return pa.field(field.name, kind, metadata=notes)

    schema = pa.schema(map(known, table.schema))
    return pl.DataFrame(table if schema == table.schema else table.cast(schema))
