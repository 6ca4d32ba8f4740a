"""From checked tables to a database and its nodes. Every order here follows a hash, and never the user's rows."""

from collections import defaultdict
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.graph.hashing import mix, text_keys
from kinwise.graph.label_delay import counts_steps
from kinwise.graph.node_table import source_for_later
from kinwise.graph.nodes import Nodes, label_fields
from kinwise.graph.numbering import comparable
from kinwise.kernels.sorting import ascending
from kinwise.kernels.threads import in_threads
from kinwise.schema.database import EMPTY, Database, Key, Table
from kinwise.schema.reading import Numbered, Rows, canonical_ids, open_section, read_table
from kinwise.schema.sections import ROLES, Schema, Section, spaces_of
from kinwise.tables import Columns
from kinwise.tables.frames import pinned
from kinwise.tables.missing import check_missing
from kinwise.tables.raw import BATCH_ROWS, EXTRA, Cells, RawTable, as_given, shown


class Ids(NamedTuple):
    """A table's own ids, in the order of their keys."""

    values: pl.Series
    keys: np.ndarray
    order: np.ndarray  # the user's row for each


def read_database(schema: Schema, opened: dict[str, RawTable] | None = None) -> tuple[Database, Nodes, list[str]]:
    """The database, its nodes with every label that was read, and notes. `opened` holds tables that are open."""
    sources = {name: pinned(source, f"the {name} table") for name, source in schema.sources.items()}
    # All are opened first, so that a missing table is named before any long read.
    raws = {
        name: (opened[name], replace(section.options, delimiter=opened[name].delimiter))
        if opened and name in opened
        else open_section(name, section, sources[name])
        for name, section in schema.sections.items()
    }
    for section in schema.sections.values():
        check_missing(section.options, [*ROLES, *(heading for raw, _ in raws.values() for heading in raw.headings)])
    read = {name: read_table(section, *raws[name]) for name, section in schema.sections.items()}
    rows, section = read[schema.target], schema.sections[schema.target]
    if not len(rows.columns["row"]):
        raise InputError(f"There are no nodes: {rows.name} had no rows.")
    notes = [f"{rows.name}: {note}" for rows in read.values() for note in rows.notes]
    own = {name: _own_ids(rows) for name, rows in read.items() if "id" in rows.columns}
    database = assemble(schema.sections, schema.target, read, own)

    ids, table = own[schema.target], database.rows
    columns = Columns(id=section.id, label=section.label, time=section.time, label_time=section.label_time)
    labels = rows.columns.get("label", pl.Series("label", dtype=pl.String).extend_constant(None, table.size))
    nodes = Nodes(
        ids=ids.values,
        keys=ids.keys,
        arrival=ids.order,
        listed=np.ones(table.size, bool),
        **label_fields(labels, section.options.label_type, ids.order),
        times=table.times,
        label_times=rows.columns.pop("label_time").to_numpy()[ids.order] if section.label_time else None,
        attributes=table.attributes if table.attributes.width else None,
        source=source_for_later(sources[schema.target], columns, section.options),
        columns=columns,
        options=section.options,
    )
    if section.sample_weight:
        nodes = nodes.with_weights(rows.columns["sample_weight"].to_numpy()[ids.order])
    now = None if table.times is None else float(table.times.max())
    return replace(database, now=now), nodes, notes


def assemble(sections: dict[str, Section], target: str, read: dict[str, Rows], own: dict[str, Ids]) -> Database:
    """Number every key within its space, and put the rows in order. The columns are taken out of `read`."""
    users: dict[str, list[Numbered]] = defaultdict(list, {name: [] for name in own})
    ties = spaces_of(sections, target)
    for name in sections:
        for column, space in ties[name].items():
            users[space].append(read[name].keys[column])
    hashed = {space for name in sections if name not in own for space in ties[name].values()}
    spaces = dict(
        zip(users, in_threads(lambda space: _number_space(own.get(space), users[space]), list(users)), strict=True)
    )
    hashes = {space: np.append(id_keys(spaces[space]), np.uint64(0)) for space in hashed}
    tables = {
        name: _table(name, section, ties[name], read[name], own.get(name), hashes) for name, section in sections.items()
    }
    schema = {name: section.describing(tables[name].attributes, read[name].dates) for name, section in sections.items()}
    return Database(tables, target, spaces, in_steps=_in_steps(tables, sections), schema=schema)


def id_keys(ids: pl.Series) -> np.ndarray:
    """The lasting hash of each id, a batch at a time to keep their text small."""
    keys = np.empty(len(ids), np.uint64)
    for start in range(0, len(ids), BATCH_ROWS):
        keys[start : start + BATCH_ROWS] = text_keys(comparable(ids[start : start + BATCH_ROWS]))
    return keys


def _own_ids(rows: Rows) -> Ids:
    ids = rows.columns.pop("id").rechunk()
    if ids.dtype == pl.String:
        ids = ids.str.strip_chars()
        Cells(ids, rows.columns["row"], rows.name).refuse(ids == "", "the id is blank.")
    keys = id_keys(ids)
    order = ascending(keys)
    keys = keys[order]
    if len(twins := np.flatnonzero(keys[1:] == keys[:-1])):
        suspects = np.union1d(order[twins], order[twins + 1])
        texts, numbers = comparable(ids[suspects]), rows.columns["row"][suspects]
        for again in (~texts.is_first_distinct()).arg_true()[:1]:
            raise InputError(
                f"{rows.name}, row {numbers[again]}: the id {shown(ids[int(suspects[again])])} is repeated from row "
                f"{numbers.filter(texts == texts[again])[0]}. Each row needs an id of its own."
            )
    return Ids(ids.gather(order), keys, order)


def _number_space(own: Ids | None, columns: list[Numbered]) -> pl.Series:
    """The ids of a space: a table's own, and then the others by key. Each column's codes become positions in it.

    Two values are one id if their 64-bit keys are equal.
    """
    if not columns:
        assert own is not None
        return own.values
    as_text = any(column.values.dtype in (pl.String, pl.UInt64, pl.Int128, pl.UInt128) for column in columns)
    values = pl.concat([canonical_ids(column.values).cast(pl.String if as_text else pl.Int64) for column in columns])
    keys = id_keys(values.fill_null("") if as_text else values)
    codes = np.full(len(values), EMPTY, np.int32) if own is None else _rows_with(own, keys)
    other = np.flatnonzero((codes < 0) & values.is_not_null().to_numpy())
    other = other[ascending(keys[other])]
    keys, is_first = keys[other], np.ones(len(other), bool)
    is_first[1:] = keys[1:] != keys[:-1]
    codes[other] = np.cumsum(is_first, dtype=np.int32) - 1 + (0 if own is None else len(own.keys))
    ends = np.cumsum([len(column.values) for column in columns])
    for column, new in zip(columns, np.split(codes, ends[:-1]), strict=True):
        column.codes, column.values = np.append(new, np.int32(EMPTY))[column.codes], column.values.clear()
    others = values.gather(other[is_first]).rename("id")
    if own is None or others.is_empty():
        return others if own is None else own.values
    others = as_given(others, own.values.dtype)
    return pl.concat([own.values, others] if others.dtype == own.values.dtype else _as_text(own.values, others))


def _as_text(*ids: pl.Series) -> list[pl.Series]:
    return [values.cast(pl.String) for values in ids]


def _rows_with(own: Ids, keys: np.ndarray) -> np.ndarray:
    """The row whose id has each key, or -1."""
    if not len(own.keys):
        return np.full(len(keys), EMPTY, np.int32)
    held, rows = own.keys, None
    if own.values.dtype == pl.String and own.values.str.ends_with(".0").any():  # own ids keep their spelling
        held = id_keys(canonical_ids(own.values))
        held = held[rows := held.argsort(kind="stable")]
    place = np.minimum(held.searchsorted(keys), len(held) - 1)
    return np.where(held[place] == keys, place if rows is None else rows[place], EMPTY).astype(np.int32)


def _table(
    name: str, section: Section, spaces: dict[str, str], rows: Rows, own: Ids | None, hashes: dict[str, np.ndarray]
) -> Table:
    order = _content_order(section, spaces, rows, hashes) if own is None else own.order
    keys = {} if section.id is None else {section.id: Key(name, np.arange(len(order), dtype=np.int32))}
    ordered = in_threads(lambda column: rows.keys.pop(column).codes[order], list(section.ties))
    for column, codes in zip(section.ties, ordered, strict=True):
        # An id that is also a foreign key, as in a one-to-one table, is listed a second time under its parent's name.
        label = column if column != section.id else f"{column} in {section.refers[column]}"
        keys[label] = Key(spaces[column], codes)
    times = rows.columns.pop("time").to_numpy()[order] if section.time else None
    attributes = []
    for column in section.attributes:
        attributes.append(rows.attribute(column, order))
        rows.columns.pop(EXTRA + column, None)
    return Table(name, len(order), section.id, keys, pl.DataFrame(attributes), times)


def _content_order(section: Section, spaces: dict[str, str], rows: Rows, hashes: dict[str, np.ndarray]) -> np.ndarray:
    """The order of a hash of each row's values, for a table with no id."""
    content = np.zeros(len(rows.columns["row"]), np.uint64)
    for column in section.ties:
        content = mix(content ^ hashes[spaces[column]][rows.keys[column].codes], 0)
    times = [rows.columns["time"]] if section.time else []
    for values in chain(times, (rows.attribute(column, slice(None)) for column in section.attributes)):
        bits = id_keys(values.fill_null("")) if values.dtype == pl.String else values.fill_null(np.inf).to_numpy()
        content = mix(content ^ bits.view(np.uint64), 0)
    return content.argsort()


def _in_steps(tables: dict[str, Table], sections: dict[str, Section]) -> bool:
    dated = {
        name: counts_steps(table.times) for name, table in tables.items() if table.times is not None and table.size
    }
    steps = [name for name, small in dated.items() if small and sections[name].options.time_unit != "seconds"]
    if steps and (dates := [name for name, small in dated.items() if not small]):
        raise InputError(
            f"The times of [{steps[0]}] count steps, but those of [{dates[0]}] are dates, so they cannot be compared. "
            'If the numbers are seconds since 1970, say so with time_unit = "seconds".'
        )
    return bool(dated) and all(dated.values())
