"""New rows, checked by the rules that the network's own tables were read by."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from datetime import UTC, date, datetime, time
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from kinwise import tables
from kinwise.errors import InputError, hint
from kinwise.forks import fork_safe
from kinwise.schema.reading import canonical_ids, open_section, read_rows
from kinwise.schema.sections import Section
from kinwise.serving.layout import LABEL_SPACE, LINKS, NODES, Field, Layout
from kinwise.serving.ledger import Rows
from kinwise.tables import Columns, ReadOptions, roles
from kinwise.tables.frames import pinned
from kinwise.tables.missing import MISSING_IDS
from kinwise.tables.raw import EXTRA, shown

_ISO_TIME = re.compile(r"[12]\d{3}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:\d\d)?)?")
_UNIX_SECONDS = (1e8, 1e11)  # a smaller number may be a year or a compact date, and a larger one milliseconds
_PANDAS_GAPS = ("NaTType", "NAType")


class _NotPlain(Exception):
    """Only the reader of tables can say what this value means."""


class Reader:
    """A dict of plain values is read in Python, since polars takes milliseconds for one row."""

    def __init__(self, layout: Layout, classes: Iterable[str]) -> None:
        self.layout, self.classes = layout, {name: name for name in classes}
        self._folded = {name.casefold(): name for name in self.classes}
        self._named_missing = {
            name: {value for _, value in section.options.missing or ()} for name, section in layout.sections.items()
        }

    def read(self, table: str, source: Any, spelling: Mapping[str, Any]) -> Rows:
        """`source` is a table, a dict of one row, or a list of such dicts."""
        self.layout.require_table(table)
        if not isinstance(spelling, Mapping):
            raise InputError(f'spelling takes a dict such as {{"date_order": "day-first"}}, not {shown(spelling)}.')
        rows: Rows | None = None
        if isinstance(source, list | tuple) and not source:
            rows = {field.column: [] for field in self.layout.fields[table]}
        elif isinstance(source, Mapping):
            is_ties = self.layout.is_graph and (
                table != NODES or not source.keys().isdisjoint(self.layout.shared_kinds)
            )
            rows = None if spelling or is_ties else self._plain_row(table, source)
            source = [source]
        rows = _read_table(self.layout, table, source, dict(spelling)) if rows is None else rows
        if table == self.layout.target and (label := self.layout.section.label) in rows:
            rows[label] = rows[label] if self.layout.label_type == "number" else self._labels(rows[label])
        return rows

    def _plain_row(self, table: str, row: Mapping[str, Any]) -> Rows | None:
        own, rows = self.layout.fields[table], {}
        absent = {_fold(field.column) for field in own if field.column and field.column not in row}
        if (absent and any(_fold(str(key)) in absent for key in row)) or (
            own[0].role == "id" and own[0].column not in row
        ):
            return None
        try:
            for field in own:
                if field.column in row and field.column not in rows:
                    rows[field.column] = [self._plain(table, field, row[field.column])]
        except (_NotPlain, ValueError, OverflowError):
            return None
        return rows or None

    def _plain(self, table: str, field: Field, value: Any) -> Any:
        value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
        if _is_empty(value):
            if field.role != "id":
                return None
        elif (named := self._named_missing[table]) and not _differs_from_all(value, named):
            pass
        elif field.role in ("time", "label_time") or self.layout.sections[table].types.get(field.column) == "date":
            return self._seconds(table, value)
        elif field.space is None:
            if type(value) in (int, float, bool) and math.isfinite(value) and field.role.startswith(EXTRA):
                return float(value)
        elif field.space == LABEL_SPACE:
            if self.layout.label_type == "class" and type(value) in (int, str, bool) and str(value) in self.classes:
                return value
        elif type(value) is int or (type(value) is str and _is_tidy(value)):
            return str(value)
        raise _NotPlain

    def _seconds(self, table: str, value: Any) -> float:
        if type(value) in (int, float):
            unit = "seconds" if self.layout.in_steps else self.layout.sections[table].options.time_unit
            if abs(value) < _UNIX_SECONDS[1] and (unit == "seconds" or (not unit and value >= _UNIX_SECONDS[0])):
                return float(value)
        elif type(value) is str and _ISO_TIME.fullmatch(value):
            value = datetime.fromisoformat(value)
        elif type(value) is date:
            value = datetime.combine(value, time())
        if not isinstance(value, datetime):
            raise _NotPlain
        moment = value if value.tzinfo else value.replace(tzinfo=UTC)
        return math.floor(moment.replace(microsecond=0).timestamp()) + moment.microsecond / 1e6

    def _labels(self, labels: list[Any]) -> list[str | None]:
        if self.layout.label_type == "set":
            return [None if label is None else set_text(map(self._class, label)) for label in labels]
        names = {label: self._class(label) for label in set(labels) - {None}}
        return [names.get(label) for label in labels]

    def _class(self, label: Any) -> str:
        if (name := self.classes.get(str(label)) or self._folded.get(str(label).casefold())) is None:
            raise InputError(f"The model was not fitted on the class {shown(label)}. {hint(label, self.classes)}")
        return name


def set_text(labels: Iterable[str]) -> str:
    """A set of labels as one text."""
    return json.dumps(sorted(set(labels)))


_fold = lru_cache(1 << 12)(roles.folded)


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value)) or type(value).__name__ in _PANDAS_GAPS


def _is_tidy(text: str) -> bool:
    is_printable = text.isascii() and text.isprintable() and 0 < len(text) < 1000 and text == text.strip()
    return is_printable and not text.endswith(".0") and text not in MISSING_IDS


def _differs_from_all(value: Any, named: set[str]) -> bool:
    """Whether `value` is surely none of those that `--missing` names."""
    if isinstance(value, Real):
        return not any(text.lower() == str(value).lower() or _number(text) == value for text in named)
    return not any(text and (str(value).startswith(text) or text.startswith(str(value))) for text in named)


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


@fork_safe
def _read_table(layout: Layout, table: str, source: Any, spelling: dict[str, Any]) -> Rows:
    names = [field.name for field in fields(ReadOptions)]
    for name in spelling.keys() - set(names):
        raise InputError(f"There is no spelling option {name!r}. {hint(name, names)}")
    section = layout.sections[table]
    # One batch is too little to tell steps from years, or numbers from classes.
    settled = {"time_unit": "seconds"} if layout.in_steps else {}
    section = replace(section, options=replace(section.options, label_type=layout.label_type, **settled | spelling))  # type: ignore[arg-type]
    source = pinned(_as_frame(source) if isinstance(source, list | tuple) else source, f"the {table} table")
    rows = _graph_rows(layout, table, section, source) if layout.is_graph else read_rows(section, source, table)
    columns: Rows = {kind: rows[kind].to_list() for kind in layout.shared_kinds if table == NODES and kind in rows}
    for field in layout.fields[table]:
        if field.column in rows.columns and field.column not in columns:
            values = rows[field.column]
            if field.space is None:
                columns[field.column] = values.cast(pl.Float64).to_numpy()
            elif field.space == LABEL_SPACE or field.role.startswith(EXTRA):
                columns[field.column] = values.to_list()
            else:
                columns[field.column] = canonical_ids(values.cast(pl.String)).to_list()
                if field.role == "id" and None in columns[field.column]:
                    raise InputError(f"Row {columns[field.column].index(None) + 1} of the new {table} has a blank id.")
    return columns


def _as_frame(rows: Any) -> pl.DataFrame:
    if not all(isinstance(row, Mapping) for row in rows):
        raise InputError(f"Give a table, a dict for one row, or a list of such dicts, not {shown(rows)}.")
    columns = dict.fromkeys(key for row in rows for key in row)
    cells = {str(key): [None if _is_empty(value := row.get(key)) else value for row in rows] for key in columns}
    try:
        return pl.DataFrame(cells, strict=False)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot read these rows: {str(error).splitlines()[0]}") from None


def _graph_rows(layout: Layout, table: str, section: Section, source: Any) -> pl.DataFrame:
    """Three tables may call their columns by any of the standard names, or by those that the user gave."""
    columns = Columns(**layout.graph_columns or {})
    if table == layout.target:
        raw, _ = open_section(table, section, source)
        named = {
            role: name for role, name in vars(columns).items() if name and roles.has_column(raw.headings, str(name))
        }
        found = roles.find_columns(raw, roles.NODES, Columns(**named))
        headings = {role: raw.headings[at] or str(at + 1) for role, at in found.items() if getattr(section, role)}
        rows = read_rows(replace(section, **headings, shared=tuple(layout.shared_kinds)), source, table)  # type: ignore[arg-type]
        return rows.rename({heading: getattr(section, role) for role, heading in headings.items()})
    if isinstance(source, pl.DataFrame) and set(source.columns) <= {field.column for field in layout.fields[table]}:
        columns = Columns(weight="none" if "weight" in layout.link_attributes else None)
    if table == LINKS:
        read = tables.read_links(source, columns, section.options, layout.link_attributes)
    else:
        read = tables.read_memberships(source, columns, section.options)
    rows = pl.concat(list(read.batches()) or [pl.DataFrame(schema=dict.fromkeys(read.fields, pl.String))])
    rows = rows.rename(lambda name: name.removeprefix(EXTRA))
    if table == LINKS and layout.link_attributes and rows.height:
        only_attributes = Section(attributes=layout.link_attributes, options=section.options)
        only_attributes = replace(only_attributes, types={name: section.types[name] for name in layout.link_attributes})
        rows = rows.with_columns(read_rows(only_attributes, rows, table))
    return rows
