"""The label column as classes, numbers or sets."""

from dataclasses import replace

import polars as pl

from kinwise.errors import InputError
from kinwise.limits import MOST_CLASSES, MOST_LABEL
from kinwise.tables.missing import emptied, missing_option, named_missing
from kinwise.tables.numbers import parse_numbers
from kinwise.tables.options import ReadOptions
from kinwise.tables.raw import Cells, shown
from kinwise.tables.spelling import class_spellings, respell
from kinwise.tables.unknown_labels import refuse_placeholders, without_unknown

_AMOUNT = r"^[-+−(]?\p{Sc}?\s?[\d.,'’\s]*\d([eE][-+]?\d+)?\s?[\p{Sc}%)]?$"
_FRACTION = r"^[^.]*\.\d*[1-9]\d*([eE]-\d+)?\D*$|,\d*[1-9]\d*\D*$|\d[eE]-\d"
_IN_BRACKETS = r"^(\[[^|;]*\]|\{[^|;]*\}|\((['\"\d].*,.*)?\))$"


def check_labels(cells: Cells, options: ReadOptions, notes: list[str], heading: str = "label") -> pl.Series:
    """Null where unknown. Classes keep their own type, numbers are Float64, and sets are sorted lists of text."""
    if options.label_type == "set":
        return _label_sets(cells, options, notes, heading)
    if cells.values.dtype in (pl.List, pl.Array):
        raise InputError(f"{cells.table}: the label column holds lists. Pass --label-type set for sets of labels.")
    cells.require_plain("labels")
    cells = without_unknown(cells, options, notes, heading)
    return (_label_numbers if options.label_type == "number" else _classes)(cells, options, heading)


def _classes(cells: Cells, options: ReadOptions, heading: str) -> pl.Series:
    labels = cells.values
    if labels.dtype.is_float() or labels.dtype == pl.Decimal:
        labels = labels.cast(pl.Float64).fill_nan(None)
        cells.refuse(labels.is_infinite(), "{} is not a class.")
        if ((labels == labels.floor()) & (labels.abs() <= 2**53)).all():
            labels = labels.cast(pl.Int64)
    distinct = labels.unique().drop_nulls()
    if options.label_type is None:
        _refuse_other_types(cells, distinct.cast(pl.String).str.strip_chars())
    # Spellings may yet merge, but not tenfold.
    if labels.dtype == pl.String and len(distinct) <= 10 * MOST_CLASSES:
        spellings = class_spellings(cells, distinct, options)
        labels, distinct = respell(labels, spellings), respell(distinct, spellings).unique()
    if len(distinct) > MOST_CLASSES:
        examples = ", ".join(map(shown, labels.drop_nulls().head(3)))
        raise InputError(
            f"{cells.table}: the label column has {len(distinct):,} distinct values ({examples}, ...); the limit is "
            f"{MOST_CLASSES:,} classes. Is it the right column? Name another with --label, or pass "
            "--label-type number if it holds amounts."
        )
    refuse_placeholders(replace(cells, values=labels), distinct, options, heading)
    return labels


def _refuse_other_types(cells: Cells, texts: pl.Series) -> None:
    """Raise if what would become classes is amounts, or sets of labels."""
    if texts.str.contains(_AMOUNT).sum() * 2 > len(texts) and texts.str.contains(_FRACTION).any():
        cells.refuse(
            cells.values.cast(pl.String).str.contains(_FRACTION),
            "{} is a fractional number. Pass --label-type number to predict amounts, or --label-type class if each "
            "value is a class.",
        )
    if joined := _made_of_others(texts, "|;") or texts.filter(texts.str.contains(r"^\[['\"].*,.*\]$")).to_list():
        cells.refuse(
            cells.values.cast(pl.String).str.strip_chars().is_in(joined),
            "{} looks like several labels. Pass --label-type set if it is, or --label-type class if it is one class.",
        )


def _label_numbers(cells: Cells, options: ReadOptions, heading: str) -> pl.Series:
    numbers = parse_numbers(cells, options).alias(cells.values.name)
    for word in cells.values.filter(numbers.is_null()).drop_nulls().head(1):
        cells.refuse(
            cells.values == word,
            f"{{}} is not a number. Correct it, or pass {missing_option(heading, word.strip())} if it means unknown.",
        )
    numbers = numbers.fill_nan(None)
    cells.refuse(numbers.is_infinite(), "{} is not finite. Leave the cell empty if the value is unknown.")
    cells.refuse(numbers.abs() > MOST_LABEL, f"{{}} is above the limit of {MOST_LABEL:.0e}. Use a larger unit.")
    refuse_placeholders(replace(cells, values=numbers), numbers.drop_nulls().unique(), options, heading)
    return numbers


def _label_sets(cells: Cells, options: ReadOptions, notes: list[str], heading: str) -> pl.Series:
    sets = cells.values
    if sets.dtype not in (pl.List, pl.Array):
        cells.require_plain("sets of labels")
        sets = _split(without_unknown(cells, options, notes, heading).values)
    sets = sets.arr.to_list() if sets.dtype == pl.Array else sets
    rows = pl.DataFrame({"row": cells.rows, "label": sets}).with_row_index("at").explode("label", empty_as_null=True)
    members = Cells(rows["label"], rows["row"], cells.table)
    members.require_plain("sets of labels")
    members = replace(members, values=emptied(members.values, named_missing(options, "label", heading)))
    members = without_unknown(members, options, notes, heading)
    if members.values.dtype == pl.String:
        members.refuse(
            members.values.is_in(_made_of_others(members.values.unique().drop_nulls(), ",")),
            "{} looks like several labels. Join labels with | or ; and not with commas.",
        )
    rows = rows.with_columns(_classes(members, options, heading).cast(pl.String))
    known = rows.group_by("at", maintain_order=True).agg(pl.col("label").drop_nulls().unique().sort())
    # A set is unknown if nothing is left of it, but not if it was empty from the start.
    is_known = (pl.col("label").list.len() > 0) | (sets.list.len() == 0)
    return known.select(pl.when(is_known).then("label")).to_series().alias(sets.name)


def _split(cells: pl.Series) -> pl.Series:
    """Labels joined by | or ;, or listed in brackets as Python, JSON and PostgreSQL write them."""
    text = (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String).str.strip_chars()
    listed = text.str.extract_all(r"""'[^']*'|"[^"]*"|[^\[\](){},'"\s][^\[\](){},]*""")
    listed = listed.list.eval(pl.element().str.replace(r"""^['"](.*)['"]$""", "$1"))
    joined = text.str.replace(r"(?i)^(none|set\(\))$", "").str.extract_all("[^|;]+")
    return listed.zip_with(text.str.contains(_IN_BRACKETS).fill_null(False), joined)


def joined_sets(ids: pl.Series, sets: pl.Series) -> pl.Series:
    """Each row gets the labels of all the rows with its id."""
    if not ids.is_duplicated().any():
        return sets
    rows, labels = pl.DataFrame({"id": ids, "label": sets}), pl.col("label")
    union = pl.when(labels.is_not_null().any()).then(labels.explode().drop_nulls().unique().sort().implode())
    return rows.select("id").join(rows.group_by("id").agg(union), "id", maintain_order="left")["label"]


def _made_of_others(texts: pl.Series, separators: str) -> list[str]:
    """The texts that hold a separator, if some of their parts are labels on their own."""
    joined = texts.filter(texts.str.contains(f"[{separators}]"))
    parts = joined.str.extract_all(f"[^{separators}]+").list.eval(pl.element().str.strip_chars())
    return joined.filter(parts.list.eval(pl.element().is_in(texts.implode())).list.any()).to_list()
