"""One table of a schema, checked."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.graph.numbering import WHOLE_FLOAT, comparable
from kinwise.kernels.threads import ahead, in_threads
from kinwise.progress import track
from kinwise.schema.sections import ROLES, Section
from kinwise.schema.spooling import Spool, decoded
from kinwise.tables import Columns, ReadOptions, check_batch
from kinwise.tables.attributes import check_attribute
from kinwise.tables.checks import check_keys
from kinwise.tables.dates import parse_times
from kinwise.tables.labels import check_labels
from kinwise.tables.leftovers import refuse_false_nodes, refuse_rounded_ids
from kinwise.tables.raw import EXTRA, KEY, Cells, RawTable, shown
from kinwise.tables.read import open_table
from kinwise.tables.roles import NODES, find_extra, has_column, telltale

MOST_COMPARED = 20_000  # a habit of spelling shows in this many values


@dataclass
class Numbered:
    """A column of keys: its distinct values, and each row's position among them or -1."""

    values: pl.Series
    codes: np.ndarray


@dataclass
class Rows:
    """A table in the user's order. `columns` has `row`, the roles, and the attributes after `EXTRA`."""

    name: str
    columns: dict[str, pl.Series]
    keys: dict[str, Numbered]
    notes: list[str] = field(default_factory=list)
    dates: tuple[str, ...] = ()  # the attributes that were dates, and are now seconds
    words: dict[str, Numbered] = field(default_factory=dict)  # the attributes that are held encoded

    def attribute(self, name: str, order: np.ndarray | slice) -> pl.Series:
        if name in self.words:
            return decoded(self.words[name].values, self.words[name].codes[order]).alias(name)
        return self.columns[EXTRA + name][order].alias(name)


def canonical_ids(values: pl.Series) -> pl.Series:
    """Ids as they are compared: integers as they are, and text trimmed, in NFC, with 7.0 as 7 and null where blank."""
    if values.dtype != pl.String:
        return values
    texts = comparable(values.str.strip_chars())
    texts = texts.str.replace(WHOLE_FLOAT, "$1") if texts.str.ends_with(".0").any() else texts
    return texts.replace("", None)


def open_section(name: str, section: Section, source: Any) -> tuple[RawTable, ReadOptions]:
    first = section.id or next(iter((*section.ties, *section.attributes)), None)
    return open_table(source, replace(NODES, noun=name), Columns(id=first, label=section.label), section.options)


def read_table(section: Section, raw: RawTable, options: ReadOptions) -> Rows:
    positions = _positions(section, raw)
    spools: dict[str, Spool] = {}
    for batch in track(ahead(_checked_batches(raw, positions, options)), f"Reading {raw.name}"):
        spools = spools or {column.name: Spool(column, column.name.startswith(KEY)) for column in batch}
        for column in batch:
            spools[column.name].add(column)
    keys = {}
    for name in section.ties:
        values, codes = spools.pop(KEY + name).encoded()
        keys[name] = Numbered(_checked_key(values, pl.Series(), raw, options), codes)
        _note_case(values, name, raw)
    words = {}
    for name in (name for name in section.attributes if name not in section.types):
        if encoded := _as_words(spools[EXTRA + name], raw, options):
            words[name] = encoded
            del spools[EXTRA + name]
    columns = {name: spools.pop(name).column() for name in list(spools)}
    like_dates = [name for name in columns if name.startswith(EXTRA) and _starts_with_a_date(columns[name])]
    _check_whole_columns(section, columns, raw, positions, options)
    dates = tuple(name.removeprefix(EXTRA) for name in like_dates if columns[name].dtype.is_float())
    return Rows(raw.name, columns, keys, raw.notes, dates, words)


def _as_words(spool: Spool, raw: RawTable, options: ReadOptions) -> Numbered | None:
    """Where no value starts like a number or a date, checking each distinct one gives what the whole column would."""
    if not spool.is_encoded:
        return None
    values, codes = spool.encoded()
    if values.is_empty() or not values.str.contains(r"^\p{L}").all() or values.str.contains("(?i)^inf").any():
        return None
    return Numbered(check_attribute(Cells(values, pl.int_range(len(values), eager=True), raw.name), options), codes)


def _note_case(distinct: pl.Series, column: str, raw: RawTable) -> None:
    """Emails are one address in any case, but tokens are not, so only the user can tell."""
    if distinct.dtype == pl.String:
        texts = distinct.head(MOST_COMPARED).str.strip_chars().unique().sort()
        folded = texts.str.to_lowercase()
        for again in folded.filter(folded.is_duplicated()).head(1):
            pair = " and ".join(map(shown, texts.filter(folded == again).head(2)))
            raw.note(f"in the column {column!r}, values such as {pair} differ only in case, and count as different")


def _starts_with_a_date(values: pl.Series) -> bool:
    if values.dtype != pl.String:
        return values.dtype in (pl.Date, pl.Datetime)
    return values.drop_nulls().head(100).str.contains(r"^\s*\d+[-/.]\d\d?[-/.]\d\d(\d\d)?\b").any()


def read_rows(section: Section, source: Any, name: str = "new") -> pl.DataFrame:
    """More rows of a table that was read before, by its section in `Database.schema`, under its own column names.

    Ids and keys come as canonical text, times as seconds, and attributes in their former types. A column that the
    source lacks is left out, and only an id may not be empty.
    """
    raw, options = open_section(name, section, source)
    positions = _positions(section, raw, required=False)
    columns = pl.concat(_checked_batches(raw, positions, options, need_times=False)).to_dict()
    _check_whole_columns(section, columns, raw, positions, options)
    named: dict[str, pl.Series] = {}
    for role, column in columns.items():
        if role == "id":
            column = comparable(column).str.strip_chars()
        elif role.startswith(KEY):
            column = canonical_ids(_checked_key(column, columns["row"], raw, options).cast(pl.String))
        if role != "row":
            named.setdefault(getattr(section, role) if role in ROLES else role.partition(":")[2], column)
    return pl.DataFrame(named)


def _positions(section: Section, raw: RawTable, required: bool = True) -> dict[str, int]:
    names = {role: name for role in ROLES if (name := getattr(section, role)) is not None}
    names |= {KEY + name: name for name in section.ties} | {EXTRA + name: name for name in section.attributes}
    if not required:
        names = {role: name for role, name in names.items() if role == "id" or has_column(raw.headings, name)} or names
    positions = {role: find_extra(raw, [name], {}, False)[EXTRA + name] for role, name in names.items()}
    for secret in positions.keys() & {"label", "label_time"}:
        for role in (role for role, at in positions.items() if at == positions[secret] and ":" in role):
            raise telltale(names[role], secret)
    return positions


def _checked_batches(
    raw: RawTable, positions: dict[str, int], options: ReadOptions, need_times: bool = True
) -> Iterator[pl.DataFrame]:
    """At least one batch, with its ids, keys and times checked."""
    batches = (batch for batch in raw.read(positions) if batch.height)
    batch = next(batches, None)
    if batch is None:
        batch = pl.DataFrame(schema={"row": pl.UInt32} | {name: raw.dtype(at) for name, at in positions.items()})
    while batch is not None:
        if raw.sample is not None:
            refuse_false_nodes(batch, raw, positions)
            refuse_rounded_ids(batch, raw.name)
        batch = check_batch(batch, raw.name, options)
        if "time" in positions and need_times:
            cells = Cells(batch["time"], batch["row"], raw.name)
            cells.refuse(batch["time"].is_null(), "the time is missing. Every row of a dated table needs one.")
        for key in [column for column in batch if column.name.startswith(KEY)]:
            if key.dtype != pl.String:
                batch = batch.with_columns(_checked_key(key, batch["row"], raw, options).alias(key.name))
        yield batch
        batch = next(batches, None)


def _checked_key(values: pl.Series, rows: pl.Series, raw: RawTable, options: ReadOptions) -> pl.Series:
    """Null for a blank or a word such as NA. Text cannot fail this check, so its distinct values are enough."""
    heading = values.name.removeprefix(KEY)
    return check_keys(Cells(values.alias(heading), rows, raw.name), options, raw.notes, heading)


def _check_whole_columns(
    section: Section, columns: dict[str, pl.Series], raw: RawTable, positions: dict[str, int], options: ReadOptions
) -> None:
    """Labels and attributes, whose spelling is told from the whole column."""

    def checked(name: str) -> pl.Series:
        cells = Cells(columns[name], columns["row"], raw.name)
        if name == "label":
            return check_labels(cells, options, raw.notes, raw.headings[positions[name]])
        kind = section.types.get(name.removeprefix(EXTRA)) if name.startswith(EXTRA) else "number"
        return _attribute(cells, kind, options)

    names = [name for name in columns if name in ("label", "sample_weight") or name.startswith(EXTRA)]
    columns.update(zip(names, in_threads(checked, names), strict=True))


def _attribute(cells: Cells, kind: str | None, options: ReadOptions) -> pl.Series:
    values = cells.values
    if kind == "category":
        cells.require_plain("categories")
        if values.dtype.is_float():
            values = canonical_ids(values.fill_nan(None).cast(pl.String))
        return check_attribute(replace(cells, values=values.cast(pl.String).cast(pl.Categorical)), options)
    if kind == "date":
        return parse_times(cells, options)
    checked = check_attribute(cells, options)
    if kind == "number" and checked.dtype == pl.String:
        cells.refuse(checked.is_not_null() & checked.cast(pl.Float64, strict=False).is_null(), "{} is not a number.")
        raise InputError(f"{cells.table}: the {values.name.removeprefix(EXTRA)} column holds categories, not numbers.")
    return checked
