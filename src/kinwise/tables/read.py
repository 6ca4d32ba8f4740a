"""The three tables of a network, from any source, as checked batches with standard column names."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from kinwise.errors import InputError, hint
from kinwise.kernels.threads import in_threads
from kinwise.limits import MOST_KINDS
from kinwise.tables.adjacency import as_pairs
from kinwise.tables.attributes import check_attribute
from kinwise.tables.checks import check_batch, id_dtype
from kinwise.tables.delimited import open_delimited
from kinwise.tables.frames import open_frame
from kinwise.tables.gephi import has_captions, with_directions, with_first_times
from kinwise.tables.json_tables import open_json
from kinwise.tables.labels import check_labels, joined_sets
from kinwise.tables.leftovers import refuse_false_nodes, refuse_labels_without_ids, refuse_rounded_ids
from kinwise.tables.missing import missing_ids, named_missing, with_named_missing
from kinwise.tables.options import Columns, ReadOptions, Source, flag
from kinwise.tables.pandas_frames import with_ids_from_index
from kinwise.tables.parquet import is_parquet, open_parquet
from kinwise.tables.raw import EXTRA, ID_ROLES, Cells, RawTable, shown
from kinwise.tables.roles import LINKS, MEMBERSHIPS, NODES, Shape, find_columns, find_extra, has_column, shared_names
from kinwise.tables.spelling import refuse_lookalikes
from kinwise.tables.streams import format_suffix
from kinwise.tables.workbook import open_workbook

NO_LABEL_COLUMN = "no 'label' column; name one with --label"
_UNREAD = r"\.(xlsb?|ods|tar|tgz|zst|pkl|pickle|np[yz]|pt|mat|h5|rds|rdata|dta|sav|feather|arrow|orc|avro|cyjs|dot|gdf)"


@dataclass(frozen=True)
class Table:
    """`fields` are the standard columns present; `notes` are complete once the batches have been read."""

    name: str
    fields: tuple[str, ...]
    id_dtypes: dict[str, pl.DataType]
    notes: list[str]
    headings: list[str]
    batches: Callable[[], Iterator[pl.DataFrame]]
    has_header: bool = True
    first: tuple[str, ...] = ()  # the ends of the first row, in a text file or a sheet
    directed: bool | None = None  # where the table itself says so


def read_links(source: Source, columns: Columns, options: ReadOptions, extra: Sequence[str] = ()) -> Table:
    """Batches of row, source, target, any weight, kind and time, and an unchecked "extra:<name>" for `extra`."""
    return _read_pairs(source, LINKS, columns, options, extra)


def read_memberships(source: Source, columns: Columns, options: ReadOptions) -> Table:
    """Batches of row, id, entity and, where present, kind and time."""
    return _read_pairs(source, MEMBERSHIPS, columns, options, ())


def read_nodes(source: Source, columns: Columns, options: ReadOptions, extra: Sequence[str] = ()) -> Table:
    """One batch of row, id, label, the times that are present, and "extra:<name>" for each of `extra`."""
    raw, options = open_table(source, NODES, columns, options)
    refuse_labels_without_ids(raw)
    roles = find_columns(raw, NODES, columns)
    positions = roles | find_extra(raw, extra, roles, as_attributes=True)
    nodes = whole_columns(raw, positions)
    others = [heading for at, heading in enumerate(raw.headings) if heading and at not in positions.values()]
    heading = raw.headings[roles["label"]] if "label" in roles else ""
    if heading and others and columns.label is None and options.label_type is None and has_captions(nodes):
        raw.note(f"the column {heading!r} holds captions, not classes")
        del roles["label"]
    if "label" not in roles:
        nodes = nodes.select("row", "id", pl.lit(None, pl.String).alias("label"), pl.exclude("row", "id", "label"))
        raw.notes += [f"{NO_LABEL_COLUMN}. {hint('label', others)}"] if others else []
    if raw.sample is not None:
        refuse_false_nodes(nodes, raw, roles)
        refuse_rounded_ids(nodes, raw.name)
    nodes = check_batch(nodes, raw.name, options)
    attributes = [Cells(nodes[name], nodes["row"], raw.name) for name in positions if name.startswith(EXTRA)]
    labels = check_labels(Cells(nodes["label"], nodes["row"], raw.name), options, raw.notes, heading or "label")
    nodes = nodes.with_columns(
        joined_sets(nodes["id"], labels) if options.label_type == "set" else labels,
        *in_threads(lambda cells: check_attribute(cells, options), attributes),
    )
    return _table(raw, roles, lambda: iter([nodes]))


def whole_columns(raw: RawTable, positions: dict[str, int]) -> pl.DataFrame:
    """All the batches of `raw.read` as one."""
    empty = pl.DataFrame(schema={"row": pl.UInt32} | {name: raw.dtype(at) for name, at in positions.items()})
    return pl.concat(list(raw.read(positions)) or [empty])


def check_named(columns: Columns, tables: Iterable[Table]) -> None:
    """Raise if a weight, kind or time column that the user named is in none of the tables."""
    tables = list(tables)
    for role, name in shared_names(columns).items():
        holders = [table for table in tables if has_column(table.headings, name)]
        if not holders:
            names = " or ".join(table.name for table in tables)
            headings = [heading for table in tables for heading in table.headings if heading]
            raise InputError(f"There is no column {name!r} ({flag(role)}) in {names}. {hint(name, headings)}")
        if not any(role in table.fields for table in holders):
            owners = " or ".join(shape.noun for shape in (LINKS, MEMBERSHIPS) if role in shape.roles)
            raise InputError(f"{flag(role)} {name!r} must be a column of the {owners}.")


def beside(columns: Columns, pairs: Iterable[Table | None]) -> Columns:
    """The columns of the nodes. `--time 3` is meant for links or memberships that have no header, if any take it."""
    is_taken = any(table and not table.has_header and "time" in table.fields for table in pairs)
    return replace(columns, time=None) if is_taken else columns


def open_table(source: Source, shape: Shape, columns: Columns, options: ReadOptions) -> tuple[RawTable, ReadOptions]:
    """The table as it stands, and the options with the delimiter that it turned out to have."""
    if not isinstance(source, str | os.PathLike):
        if "id" in shape.required and columns.id is None:
            source = with_ids_from_index(source)
        return with_named_missing(open_frame(source, f"the {shape.noun} table"), options), options
    path = Path("/dev/stdin" if os.fspath(source) == "-" else source).expanduser()
    suffix = format_suffix(path)
    if is_parquet(path):
        raw = open_parquet(path).table()
    elif suffix in (".xlsx", ".xlsm"):
        raw = open_workbook(path, shape, columns, options)
    elif suffix in (".json", ".jsonl", ".ndjson"):
        raw = open_json(path, options.encoding)
    elif re.fullmatch(_UNREAD, suffix):
        raise InputError(
            f"{path.name}: kinwise does not read {suffix} files. Save the table as CSV, Parquet or xlsx, "
            "or the graph as GraphML. In Python, Network.from_scipy takes a matrix."
        )
    else:
        raw = open_delimited(path, shape, columns, options)
    raw = with_first_times(raw, columns)
    if {"_id", "_start", "_end"} <= set(raw.headings):  # Neo4j's export, in which each row is a node or a link
        options = replace(options, missing=[*(options.missing or ()), "_id=", "_start="])
    return with_named_missing(raw, options), replace(options, delimiter=raw.delimiter)


def _table(raw: RawTable, roles: dict[str, int], batches: Callable[[], Iterator[pl.DataFrame]]) -> Table:
    id_dtypes = {role: id_dtype(raw.dtype(position)) for role, position in roles.items() if role in ID_ROLES}
    return Table(raw.name, tuple(roles), id_dtypes, raw.notes, raw.headings, batches)


def _read_pairs(source: Source, shape: Shape, columns: Columns, options: ReadOptions, extra: Sequence[str]) -> Table:
    raw, options = open_table(source, shape, columns, options)
    raw = as_pairs(raw, shape, columns, options)
    roles = find_columns(raw, shape, columns)
    positions = roles | find_extra(raw, extra, {}, as_attributes=False, advice="(--link-attributes)")
    if shape == LINKS:
        raw = with_directions(raw, positions, in_memory=hasattr(source, "shape"))
    unused = [heading for at, heading in enumerate(raw.headings) if heading and at not in positions.values()]
    if unused and raw.has_header:
        raw.notes.append(f"columns left unused: {', '.join(map(shown, unused[:5]))}{', ...' * (len(unused) > 5)}")
    first: tuple[str, ...] = ()
    if raw.sample and len(raw.sample[0]) > max(ends := [roles[role] for role in shape.required]):
        first = tuple(raw.sample[0][end] for end in ends)
        raw.notes.append(f"first {shape.noun[:-1]}: {', '.join(map(shown, first))}")

    guesses_entities = "entity" in roles and "" not in named_missing(options, "entity", raw.headings[roles["entity"]])

    def batches() -> Iterator[pl.DataFrame]:
        kinds: set[str] = set()
        for batch in raw.read(positions):
            if guesses_entities and (words := missing_ids(batch["entity"])):
                batch = batch.remove(pl.col("entity").is_in(words))
                raw.note(f"skipped the rows whose entity is {' or '.join(map(repr, words))}")
            if batch.is_empty():
                continue
            if raw.sample is not None:
                refuse_rounded_ids(batch, raw.name)
            batch = check_batch(batch, raw.name, options)
            if "kind" in roles:
                kinds.update(batch["kind"].unique())
                check_kinds_so_far(Cells(batch["kind"], batch["row"], raw.name), kinds, options)
            yield batch

    return replace(_table(raw, roles, batches), has_header=raw.has_header, first=first, directed=raw.directed)


def check_kinds_so_far(cells: Cells, kinds: set[str], options: ReadOptions) -> None:
    """The one check that spans batches: `kinds` holds those of this batch and all before it."""
    if len(kinds) > MOST_KINDS:
        raise InputError(
            f"{cells.table}: the kind column has more distinct values than the limit of {MOST_KINDS} "
            f"({', '.join(map(shown, sorted(kinds)[:3]))}, ...). Is it the right column?"
        )
    if options.label_case is None:
        refuse_lookalikes(cells, kinds)
