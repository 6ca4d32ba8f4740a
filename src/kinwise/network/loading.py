"""From whatever the user gave to the parts of a network."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kinwise import tables
from kinwise.errors import InputError, hint
from kinwise.graph.attributes import attribute_columns, matrix_in_node_order, names_or_matrix, with_other_attributes
from kinwise.graph.building import Read, read_locally
from kinwise.graph.cutting import first_link_times
from kinwise.graph.label_delay import parse_delay
from kinwise.graph.links import Links
from kinwise.graph.memory import require_room_to_read
from kinwise.graph.node_table import one_row_per_node, source_for_later
from kinwise.graph.nodes import Nodes, label_fields
from kinwise.network.parts import Parts, in_time
from kinwise.network.strays import refuse_strays
from kinwise.prepared import is_prepared, open_prepared
from kinwise.schema.building import read_database
from kinwise.schema.database import Database
from kinwise.schema.from_graph import LinkRows, database_of, shared_columns
from kinwise.schema.graph import LazyLinks, layers_of
from kinwise.schema.sections import Schema, Section, column_names, is_schema, parse_schema
from kinwise.spark import session_for
from kinwise.tables import Columns, ReadOptions, Table
from kinwise.tables.frames import pinned
from kinwise.tables.missing import check_missing
from kinwise.tables.options import flag
from kinwise.tables.raw import EXTRA, RawTable, as_given
from kinwise.tables.read import NO_LABEL_COLUMN, beside, check_named, open_table
from kinwise.tables.roles import NODES, find_columns, folded

NO_NODES = pl.DataFrame(schema={"id": pl.Int64})
WIDE_TABLE = "rows"  # the same for every file, since saved models know tables by name


@dataclass(frozen=True)
class Settings:
    """The keywords of `Network` that are neither a standard column's name nor a matter of spelling."""

    shared: Any = None
    link_attributes: Any = None
    sample_weight: str | None = None
    label_delay: Any = None
    score_at: str | None = None


def split_options(options: Mapping[str, Any]) -> tuple[Columns, ReadOptions, Settings]:
    names = {kind: [field.name for field in fields(kind)] for kind in (Columns, ReadOptions, Settings)}
    known = [name for of_kind in names.values() for name in of_kind]
    for name in options.keys() - set(known):
        raise InputError(f"There is no option {name!r}. {hint(name, known)}")
    if (delay := options.get("label_delay")) is not None:  # a slip should not wait for a long read
        parse_delay(delay)
    columns, spelling, settings = (
        kind(**{name: options[name] for name in of_kind if name in options}) for kind, of_kind in names.items()
    )
    return columns, spelling, settings


def load_schema(source: Any, overrides: Mapping[str, Any]) -> Parts:
    return _from_schema(parse_schema(source, {key: value for key, value in overrides.items() if value is not None}))


def _from_schema(schema: Schema, opened: dict[str, RawTable] | None = None) -> Parts:
    database, nodes, notes = read_database(schema, opened)
    score_at = schema.score_at or ("now" if nodes.times is None else "arrival")
    return in_time(Parts(nodes, LazyLinks(database, nodes.keys), tuple(notes), database), schema.label_delay, score_at)


def _load_wide(source: Any, names: list[str], columns: Columns, options: ReadOptions, settings: Settings) -> Parts:
    """One table whose rows are tied by its shared columns: a schema with one section."""
    raw, _ = open_table(source, NODES, columns, options)
    roles = {role: raw.headings[at] or str(at + 1) for role, at in find_columns(raw, NODES, columns).items()}
    check_named(columns, [Table(raw.name, tuple(roles), {}, [], raw.headings, lambda: iter(()))])
    if "label" not in roles:
        raw.notes.append(f"{NO_LABEL_COLUMN}. {hint('label', filter(None, raw.headings))}")
    section = Section(
        **roles,  # type: ignore[arg-type]
        sample_weight=settings.sample_weight,
        shared=column_names("shared", settings.shared),
        attributes=tuple(names),
        options=options,
    )
    schema = Schema({WIDE_TABLE: section}, {WIDE_TABLE: source}, WIDE_TABLE, settings.label_delay, settings.score_at)
    return _from_schema(schema, {WIDE_TABLE: raw})


def load(
    nodes: Any, links: Any, memberships: Any, directed: bool | None, attributes: Any, spark: Any = None, **given: Any
) -> Parts:
    """The one place that picks a back end: Spark if `spark` is given or a table is a Spark frame, else this machine."""
    columns, options, settings = split_options(given)
    if is_schema(nodes):
        if links is not None or memberships is not None or directed is not None:
            raise InputError(f"{nodes} describes every table. Add links or memberships to it, as a table with refers.")
        return load_schema(nodes, given | {"attributes": attributes})
    if folder := next(filter(is_prepared, (nodes, links, memberships)), None):
        if folder is not nodes or links is not None or memberships is not None:
            raise InputError(
                f"{folder} is a whole prepared network. Give it alone, in place of the nodes table. "
                "For other labels, use --labels (with_labels in Python)."
            )
        if spark is not None:
            raise InputError(f"{folder} is prepared for one machine. On Spark, read the tables themselves.")
        return _load_prepared(Path(folder).expanduser(), directed, attributes, columns, options, settings)
    nodes, links, memberships, declared = _unpack_graph_files(nodes, links, memberships, columns, options)
    if nodes is None and links is None and memberships is None:
        raise InputError("Give at least one of nodes, links and memberships.")
    names, matrix = names_or_matrix(attributes)
    if session := session_for(spark, (nodes, links, memberships)):
        from kinwise.spark.frames import opened

        sources = {"nodes": nodes, "links": links, "memberships": memberships}
        nodes, links, memberships = (opened(session, source, noun) for noun, source in sources.items())
    else:
        require_room_to_read((nodes, links, memberships))
    nodes = pinned(nodes, "the nodes table")
    if settings.shared is not None and links is None and memberships is None:
        if matrix is not None:
            raise InputError("With shared columns, attributes must be names of columns, not a matrix.")
        return _load_wide(nodes, names, columns, options, settings)
    if (weight := settings.sample_weight) in names:
        raise InputError(f"{weight!r} is the sample weight, so it cannot be an attribute too.")
    names += [] if weight is None else [weight]
    shared = column_names("shared", settings.shared or ())
    on_links = column_names("link_attributes", settings.link_attributes or ())
    if on_links and links is None:
        raise InputError("--link-attributes names columns of the links table. Give that with --links.")
    if session and (shared or on_links):
        raise InputError("On Spark, links take neither --link-attributes nor --shared beside them. Use one machine.")
    if columns.weight is None and "weight" in map(folded, on_links):  # so that it may be negative
        columns = replace(columns, weight="none")
    link_table = None if links is None else tables.read_links(links, columns, options, on_links)
    link_rows = LinkRows(link_table) if link_table and on_links else None
    member_table = None if memberships is None else tables.read_memberships(memberships, columns, options)
    of_nodes = Columns() if nodes is None else beside(columns, (link_table, member_table))
    node_table = tables.read_nodes(NO_NODES if nodes is None else nodes, of_nodes, options, names)
    present = [table for table in (None if nodes is None else node_table, link_table, member_table) if table]
    check_named(columns, present)
    check_missing(options, [name for table in present for name in (*table.headings, *table.fields)])

    (rows,) = node_table.batches()
    directed = bool(
        next((way for way in (directed, declared, link_table and link_table.directed) if way is not None), 0)
    )
    if session:
        from kinwise.spark.reading import read_on_spark
        from kinwise.spark.spreading import Input

        sides = (links, link_table), (memberships, member_table)
        inputs = [Input(source, table, columns, options) for source, table in sides if table]
        read = read_on_spark(session, node_table, rows, inputs, directed)
    else:
        read = read_locally(node_table, rows, link_rows.watched() if link_rows else link_table, member_table, directed)
    if not len(read.settled.keys):
        raise InputError(f"There are no nodes: {' and '.join(table.name for table in present)} had no rows.")
    source = source_for_later(nodes, of_nodes, options)
    notes = [f"{table.name}: {note}" for table in present for note in table.notes]
    notes += [f"{count:,} {what}" for what, count in read.dropped.items()]
    notes += [f"links are kept on Spark ({session.sparkContext.master})"] if session else []
    values = one_row_per_node(rows, read.node_of_row, len(read.settled.keys), present[0].name)
    nodes = replace(_nodes(values, read, present[0], matrix, options, weight), source=source, columns=columns)
    if shared:
        read.layers += layers_of(shared_columns(nodes, shared))
        for name, count in Counter(layer.name for layer in read.layers).items():
            if count > 1:
                raise InputError(f"The {name} come from both --shared and --memberships. Keep one.")
    links = Links(read.layers, read.settled.keys)
    _check_overlap(nodes, links)
    for table in present:
        refuse_strays(nodes, links, table)
    parts = Parts(nodes, links, tuple(notes))
    if link_rows or settings.score_at == "arrival":
        parts = _with_database(parts, links, link_rows, settings.score_at)
    return in_time(parts, settings.label_delay, settings.score_at)


def _with_database(parts: Parts, links: Links, link_rows: LinkRows | None, score_at: str | None) -> Parts:
    """A node that the nodes table does not date arrives with its first link."""
    nodes, wanted = parts.nodes, "--link-attributes" if link_rows else "--score-at arrival"
    if not links.is_local:
        raise InputError(f"On Spark, {wanted} needs one dated table with --shared columns, in place of links.")
    if nodes.matrix is not None:
        raise InputError(f"With {wanted}, attributes must be names of columns, not a matrix.")
    if nodes.times is not None:
        for node in np.flatnonzero(np.isnan(nodes.times) & nodes.listed & (score_at == "arrival"))[:1]:
            raise InputError(f"The id {nodes.ids[int(node)]!r} has no time. With {wanted}, every node needs one.")
        nodes = replace(nodes, times=np.where(nodes.listed, nodes.times, first_link_times(links, len(nodes.keys))))
    elif score_at == "arrival" and any(layer.dated for layer in links.layers):
        nodes = replace(nodes, times=first_link_times(links, len(nodes.keys)))
    database = database_of(nodes, links, link_rows)
    return parts._replace(nodes=replace(nodes, times=database.rows.times), database=database)


def _load_prepared(
    folder: Path, directed: bool | None, attributes: Any, columns: Columns, options: ReadOptions, settings: Settings
) -> Parts:
    nodes, links, notes, database, was_cut = open_prepared(folder, directed, columns, options)
    _refuse_other_settings(folder, nodes, database, settings)
    if attributes is not None:
        nodes = with_other_attributes(nodes, attributes)
        database = database and database.with_attributes(nodes.attributes)
    if links is None:
        assert database is not None
        parts = Parts(nodes, LazyLinks(database, nodes.keys), notes, database)
    else:
        parts = Parts(nodes, links, notes, database)
        if database is None and settings.score_at == "arrival":
            parts = _with_database(parts, links, None, settings.score_at)
    return in_time(parts._replace(recorded=None if was_cut else nodes), settings.label_delay, settings.score_at)


def _refuse_other_settings(folder: Path, nodes: Nodes, database: Database | None, settings: Settings) -> None:
    """The folder no longer has the columns that they would read."""
    delay, sections = settings.label_delay, [] if database is None else list(database.schema.values())
    held = {
        "shared": {name for section in sections for name in section.shared},
        "link_attributes": {name for section in sections if section.refers for name in section.attributes},
    }
    differs = {key: not names.issuperset(column_names(key, vars(settings)[key] or ())) for key, names in held.items()}
    differs["sample_weight"] = settings.sample_weight is not None and nodes.weights is None
    if delay is not None and (database is not None or nodes.label_delay is not None):
        differs["label_delay"] = parse_delay(delay)[0] != nodes.label_delay
    for name in filter(differs.__getitem__, differs):
        raise InputError(
            f"{folder} was not prepared with this {flag(name)}. Prepare it again, or leave the option out."
        )


def _unpack_graph_files(
    nodes: Any, links: Any, memberships: Any, columns: Columns, options: ReadOptions
) -> tuple[Any, ...]:
    """A graph file stands for several tables, and may declare a direction."""
    if tables.is_graph_file(nodes):
        if links is not None:
            raise InputError(f"{nodes} holds its own links. To use other labels with it, give it as the links.")
        nodes, links = None, nodes
    if not tables.is_graph_file(links):
        return nodes, links, memberships, None
    graph = tables.read_graph(links, columns, options)
    if memberships is not None and graph.memberships is not None:
        raise InputError(f"{links} holds its own memberships, so no others can be given.")
    memberships = graph.memberships if memberships is None else memberships
    return graph.nodes if nodes is None else nodes, graph.links, memberships, graph.directed


def _nodes(
    values: pl.DataFrame, read: Read, first: Table, matrix: Any, options: ReadOptions, weight: str | None
) -> Nodes:
    settled, size = read.settled, len(read.settled.keys)
    listed = np.zeros(size, bool)
    listed[read.node_of_row] = True
    weights = None if weight is None else values.drop_in_place(EXTRA + weight)
    if weights is not None and weights.dtype == pl.String:
        raise InputError(f"{first.name}: the sample weight {weight!r} holds text, not numbers.")
    times, label_times = (
        values[name].to_numpy() if name in values.columns else None for name in ("time", "label_time")
    )
    return Nodes(
        ids=as_given(settled.ids, next(iter(first.id_dtypes.values()))).rename("id"),
        keys=settled.keys,
        arrival=settled.arrival,
        listed=listed,
        **label_fields(values["label"], options.label_type),
        times=times,
        label_times=label_times,
        attributes=attribute_columns(values),
        matrix=None if matrix is None else matrix_in_node_order(matrix, read.node_of_row, size),
        options=options,
    ).with_weights(None if weights is None else weights.to_numpy())


def _check_overlap(nodes: Nodes, links: Links) -> None:
    """Labels that touch no link almost always mean that two tables spell their ids differently."""
    labelled, linked = nodes.codes >= 0, links.linked
    if labelled.any() and linked.any() and not (labelled & linked).any():
        ours, theirs = (", ".join(map(repr, nodes.ids.filter(side).head(3))) for side in (labelled, linked))
        raise InputError(
            f"No labelled id occurs in any link. Labelled ids look like {ours}; linked ids look like {theirs}. "
            "Check that the tables spell their ids alike, and that the right columns are named."
        )
