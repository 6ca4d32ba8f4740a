"""Checks on one batch of rows. They keep no state, so any worker that holds the batch finds the same fault."""

import polars as pl

from kinwise.limits import MOST_FIELD_BYTES
from kinwise.tables.dates import parse_times
from kinwise.tables.missing import missing_ids, missing_option, named_missing
from kinwise.tables.numbers import parse_numbers
from kinwise.tables.options import ReadOptions
from kinwise.tables.raw import ID_ROLES, Cells
from kinwise.tables.spelling import check_kinds

MOST_WEIGHT = 1e290  # so that no sum of them overflows


def check_batch(batch: pl.DataFrame, name: str, options: ReadOptions) -> pl.DataFrame:
    """Check and convert the ids, weights, kinds and times in a batch with standard column names and `row`."""
    checked = []
    for column in batch:
        cells = Cells(column, batch["row"], name)
        if column.dtype == pl.String:
            too_long = column.str.len_bytes() > MOST_FIELD_BYTES
            cells.refuse(too_long, f"{{}} is longer than the limit of {MOST_FIELD_BYTES:,} bytes.")
        if column.name in ID_ROLES:
            checked.append(_check_ids(cells))
        elif column.name == "weight":
            checked.append(_check_weights(cells, options))
        elif column.name == "kind":
            checked.append(check_kinds(cells, options))
        elif column.name in ("time", "label_time"):
            checked.append(parse_times(cells, options))
        else:
            checked.append(column)
    return pl.DataFrame(checked)


def check_keys(cells: Cells, options: ReadOptions, notes: list[str], heading: str) -> pl.Series:
    """Ids that may be absent, as in a shared column: null for a blank, and for a word such as NA, which is noted."""
    if (ids := _as_ids(cells)).dtype != pl.String:
        return ids
    words = [] if "" in named_missing(options, ids.name, heading) else missing_ids(ids)
    if words and (note := f"took {', '.join(map(repr, words))} in the column {heading!r} as missing") not in notes:
        notes.append(note)
    return ids.set(ids.is_in(words) | (ids.str.strip_chars_start() == ""), None)


def id_dtype(dtype: pl.DataType) -> pl.DataType:
    """The type that ids of this type have once checked."""
    if dtype.is_integer():
        return dtype
    return pl.Int64() if dtype.is_float() else pl.String()


def _check_ids(cells: Cells) -> pl.Series:
    if (ids := _as_ids(cells)).has_nulls():
        cells.refuse(ids.is_null(), f"the {ids.name} is missing. Pass {missing_option(ids.name)} to skip such rows.")
    return ids


def _as_ids(cells: Cells) -> pl.Series:
    ids = cells.values.fill_nan(None) if cells.values.dtype.is_float() else cells.values
    ids = ids.ext.storage() if isinstance(ids.dtype, pl.BaseExtension) and ids.dtype.ext_name() == "arrow.uuid" else ids
    if ids.dtype == pl.Binary and (ids.bin.size() == 16).all():  # how Parquet and Arrow store a UUID
        return ids.bin.encode("hex").str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
    cells.require_plain("text or whole numbers")
    if ids.dtype.is_float():
        exact = 2 ** (53 if ids.dtype == pl.Float64 else 24 if ids.dtype == pl.Float32 else 11)
        cells.refuse(ids.abs() >= exact, "{} is a float too large to be exact. Store ids as integers or text.")
        cells.refuse(ids != ids.floor(), "{} is not a whole number. Store such ids as text.")
    if ids.dtype == pl.Decimal:  # Oracle's whole numbers reach Spark and Parquet with ten decimals
        return ids.cast(pl.String).str.replace(r"\.0+$", "")
    return ids.cast(id_dtype(ids.dtype))


def _check_weights(cells: Cells, options: ReadOptions) -> pl.Series:
    weights = parse_numbers(cells, options).alias("weight")
    if weights.has_nulls():
        cells.refuse(cells.values.is_null(), "the weight is missing.")
        cells.refuse(weights.is_null(), "{} is not a number.")
    cells.refuse(~weights.is_finite(), "{} is not a finite number.")
    cells.refuse(
        weights < 0,
        "{} is negative. Weights must be zero or more. Pass --weight none to leave them out, or name the column "
        "with --kind if it holds signs or a few ratings.",
    )
    cells.refuse(weights > MOST_WEIGHT, f"{{}} is above the limit of {MOST_WEIGHT:.0e}.")
    return weights
