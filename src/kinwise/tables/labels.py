"""The label column as classes, numbers or sets."""

from dataclasses import replace

import polars as pl

from kinwise.errors import InputError
from kinwise.limits import MOST_CLASSES, MOST_LABEL
from kinwise.tables.missing import missing_option
from kinwise.tables.numbers import parse_numbers
from kinwise.tables.options import ReadOptions
from kinwise.tables.raw import Cells, shown
from kinwise.tables.spelling import class_spellings, respell
from kinwise.tables.unknown_labels import refuse_placeholders, without_unknown

_AMOUNT = r"^[-+−(]?\p{Sc}?\s?[\d.,'’\s]*\d([eE][-+]?\d+)?\s?[\p{Sc}%)]?$"
_FRACTION = r"^[^.]*\.\d*[1-9]\d*([eE]-\d+)?\D*$|,\d*[1-9]\d*\D*$|\d[eE]-\d"


def check_labels(cells: Cells, options: ReadOptions, notes: list[str], heading: str = "label") -> pl.Series:
    """Null where unknown. Classes keep their own type, numbers are Float64, and sets are sorted lists of text."""
    if options.label_type == "set":
        return _label_sets(cells, options, notes, heading)
    if cells.values.dtype in (pl.List, pl.Array):
        raise InputError(
            f"{cells.table}: the label column holds lists. Pass --label-type set if they are sets of labels."
        )
    cells.require_plain("labels")
    cells = without_unknown(cells, options, notes, heading)
    if options.label_type == "number":
        return _label_numbers(cells, options, heading)
    if options.label_type is None:
        _refuse_other_types(cells)
    return _classes(cells, options, heading)


def _classes(cells: Cells, options: ReadOptions, heading: str) -> pl.Series:
    labels = cells.values
    if labels.dtype.is_float() or labels.dtype == pl.Decimal:
        labels = labels.cast(pl.Float64).fill_nan(None)
        cells.refuse(labels.is_infinite(), "{} is not a class.")
        if ((labels == labels.floor()) & (labels.abs() <= 2**53)).all():
            labels = labels.cast(pl.Int64)
    # Spellings may yet merge, but not tenfold.
    if labels.dtype == pl.String and labels.n_unique() <= 10 * MOST_CLASSES:
        labels = respell(labels, class_spellings(cells, options))
    if (count := labels.drop_nulls().n_unique()) > MOST_CLASSES:
        examples = ", ".join(map(shown, labels.drop_nulls().head(3)))
        raise InputError(
            f"{cells.table}: the label column has {count:,} distinct values ({examples}, ...); the limit is "
            f"{MOST_CLASSES:,} classes. Is it the right column? Name another with --label, or pass "
            "--label-type number if it holds amounts."
        )
    refuse_placeholders(replace(cells, values=labels), labels.cast(pl.Float64, strict=False), options, heading)
    return labels


def _refuse_other_types(cells: Cells) -> None:
    """Raise if what would become classes is amounts, or sets of labels."""
    if cells.values.dtype.is_integer():
        return
    texts = cells.values.drop_nulls().unique().cast(pl.String).str.strip_chars()
    if texts.str.contains(_AMOUNT).sum() * 2 > len(texts):
        cells.refuse(
            cells.values.cast(pl.String).str.contains(_FRACTION),
            "{} is a fractional number. Pass --label-type number to predict amounts, or --label-type class if each "
            "value is a class.",
        )
    if (joined := _made_of_others(texts, "|;")) or (
        joined := texts.filter(texts.str.contains(r"^\[.*,.*\]$")).to_list()
    ):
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
    refuse_placeholders(cells, numbers, options, heading)
    return numbers


def _label_sets(cells: Cells, options: ReadOptions, notes: list[str], heading: str) -> pl.Series:
    sets = cells.values
    if sets.dtype in (pl.List, pl.Array):
        sets = sets.cast(pl.List(sets.dtype.inner))  # type: ignore[attr-defined]
    else:
        cells.require_plain("sets of labels")
        text = without_unknown(cells, options, notes, heading).values
        text = (text.fill_nan(None) if text.dtype.is_float() else text).cast(pl.String).str.strip_chars()
        # Python, JSON and PostgreSQL write a list in brackets, with commas and perhaps quotes.
        listed = text.str.extract_all(r"""'[^']*'|"[^"]*"|[^\[\](){},'"\s][^\[\](){},]*""")
        listed = listed.list.eval(pl.element().str.replace(r"""^['"](.*)['"]$""", "$1"))
        plain = text.str.replace(r"(?i)^(none|set\(\))$", "").str.extract_all("[^|;]+")
        sets = listed.zip_with(
            text.str.contains(r"^(\[[^|;]*\]|\{[^|;]*\}|\((['\"\d].*,.*)?\))$").fill_null(False), plain
        )
    members = (
        pl.DataFrame({"row": cells.rows, sets.name: sets}).with_row_index("at").explode(sets.name, empty_as_null=True)
    )
    each = Cells(members[sets.name], members["row"], cells.table)
    each.require_plain("sets of labels")
    each = without_unknown(each, options, notes, heading)
    if each.values.dtype == pl.String:
        each.refuse(
            each.values.is_in(_made_of_others(each.values.drop_nulls().unique(), ",")),
            "{} looks like several labels. Join labels with | or ; and not with commas.",
        )
    members = members.with_columns(_classes(each, options, heading).cast(pl.String))
    known = members.group_by("at", maintain_order=True).agg(pl.col(sets.name).drop_nulls().unique().sort())[sets.name]
    return known.to_frame().select(pl.when(sets.is_not_null()).then(pl.first())).to_series()


def joined_sets(ids: pl.Series, sets: pl.Series) -> pl.Series:
    """Each row gets the labels of all the rows with its id."""
    if not ids.is_duplicated().any():
        return sets
    labels = pl.col("labels")
    joined = pl.when(labels.is_not_null().any()).then(labels.explode().drop_nulls().unique().sort().implode())
    rows = pl.DataFrame({"id": ids, "labels": sets})
    return (
        rows.select("id").join(rows.group_by("id").agg(joined), "id", maintain_order="left")["labels"].alias(sets.name)
    )


def _made_of_others(texts: pl.Series, separators: str) -> list[str]:
    """The texts that hold a separator, if some of their parts are labels on their own."""
    joined = texts.filter(texts.str.contains(f"[{separators}]"))
    parts = joined.str.extract_all(f"[^{separators}]+").list.eval(pl.element().str.strip_chars())
    return joined.filter(parts.list.eval(pl.element().is_in(texts.implode())).list.any()).to_list()
