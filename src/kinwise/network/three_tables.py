"""Nodes, links and memberships, as the parts of a network."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from kinwise import tables
from kinwise.errors import InputError
from kinwise.graph.attributes import attribute_columns, matrix_in_node_order, names_or_matrix
from kinwise.graph.building import Read, read_locally
from kinwise.graph.cutting import first_link_times
from kinwise.graph.links import Links
from kinwise.graph.node_table import one_row_per_node, source_for_later
from kinwise.graph.nodes import Nodes, label_fields
from kinwise.network.options import Settings
from kinwise.network.parts import Parts, in_time
from kinwise.network.strays import refuse_strays
from kinwise.schema.from_graph import LinkRows, database_of, shared_columns
from kinwise.schema.graph import layers_of
from kinwise.schema.sections import column_names
from kinwise.tables import Columns, ReadOptions, Table
from kinwise.tables.missing import check_missing
from kinwise.tables.raw import EXTRA, as_given
from kinwise.tables.read import beside, check_named
from kinwise.tables.roles import folded

NO_NODES = pl.DataFrame(schema={"id": pl.Int64})


def load_three_tables(
    sources: tuple[Any, Any, Any],
    directed: bool | None,
    attributes: Any,
    session: Any,
    columns: Columns,
    options: ReadOptions,
    settings: Settings,
) -> Parts:
    """On this machine, or with the links on Spark if there is a `session`."""
    nodes, links, memberships = sources
    names, matrix = names_or_matrix(attributes)
    if (weight := settings.sample_weight) in names:
        raise InputError(f"{weight!r} is the sample weight, so it cannot be an attribute too.")
    names += [] if weight is None else [weight]
    shared = column_names("shared", settings.shared or ())
    on_links = column_names("link_attributes", settings.link_attributes or ())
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
    directed = bool(next((way for way in (directed, link_table and link_table.directed) if way is not None), 0))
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
        parts = with_database(parts, links, link_rows, settings.score_at)
    return in_time(parts, settings.label_delay, settings.score_at)


def with_database(parts: Parts, links: Links, link_rows: LinkRows | None, score_at: str | None) -> Parts:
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
