"""From whatever the user gave to the parts of a network."""

from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kinwise import tables
from kinwise.errors import InputError, hint
from kinwise.forks import fork_safe
from kinwise.graph.attributes import attribute_columns, matrix_in_node_order, names_or_matrix, with_other_attributes
from kinwise.graph.building import Read, read_locally
from kinwise.graph.links import Links
from kinwise.graph.memory import require_room_to_read
from kinwise.graph.node_table import NodeSource, one_row_per_node, source_for_later
from kinwise.graph.nodes import Nodes, encode_labels
from kinwise.network.strays import refuse_strays
from kinwise.prepared import is_prepared, open_prepared
from kinwise.spark import session_for
from kinwise.tables import Columns, ReadOptions, Table
from kinwise.tables.frames import pinned
from kinwise.tables.raw import as_given

NO_NODES = pl.DataFrame(schema={"id": pl.Int64})


class Parts(NamedTuple):
    nodes: Nodes
    links: Links
    notes: tuple[str, ...] = ()  # what reading merged, dropped or assumed


def split_options(options: Mapping[str, Any]) -> tuple[Columns, ReadOptions]:
    column_names, read_names = ([field.name for field in fields(kind)] for kind in (Columns, ReadOptions))
    for name in options.keys() - {*column_names, *read_names}:
        raise InputError(f"There is no option {name!r}. {hint(name, column_names + read_names)}")
    return (
        Columns(**{name: value for name, value in options.items() if name in column_names}),
        ReadOptions(**{name: value for name, value in options.items() if name in read_names}),
    )


@fork_safe
def load(
    nodes: Any, links: Any, memberships: Any, directed: bool | None, attributes: Any, spark: Any = None, **given: Any
) -> Parts:
    """The one place that picks a back end: Spark if `spark` is given or a table is a Spark frame, else this machine."""
    columns, options = split_options(given)
    if folder := next(filter(is_prepared, (nodes, links, memberships)), None):
        if folder is not nodes or links is not None or memberships is not None:
            raise InputError(
                f"{folder} is a whole prepared network. Give it alone, in place of the nodes table. "
                "For other labels, use --labels (with_labels in Python)."
            )
        if spark is not None:
            raise InputError(f"{folder} is prepared for one machine. On Spark, read the tables themselves.")
        parts = Parts(*open_prepared(Path(folder).expanduser(), directed, columns, options))
        return parts if attributes is None else parts._replace(nodes=with_other_attributes(parts.nodes, attributes))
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
    node_table = tables.read_nodes(
        NO_NODES if nodes is None else nodes, columns if nodes is not None else Columns(), options, names
    )
    link_table = None if links is None else tables.read_links(links, columns, options)
    member_table = None if memberships is None else tables.read_memberships(memberships, columns, options)
    present = [table for table in (None if nodes is None else node_table, link_table, member_table) if table]
    tables.check_named(columns, present)

    (rows,) = node_table.batches()
    directed = bool(declared if directed is None else directed)
    if session:
        from kinwise.spark.reading import read_on_spark
        from kinwise.spark.spreading import Input

        sides = (links, link_table), (memberships, member_table)
        inputs = [Input(source, table, columns, options) for source, table in sides if table]
        read = read_on_spark(session, node_table, rows, inputs, directed)
    else:
        read = read_locally(node_table, rows, link_table, member_table, directed)
    if not len(read.settled.keys):
        raise InputError(f"There are no nodes: {' and '.join(table.name for table in present)} had no rows.")
    source = source_for_later(nodes, columns, options)
    notes = [f"{table.name}: {note}" for table in present for note in table.notes]
    notes += [f"{count:,} {what}" for what, count in read.dropped.items()]
    notes += [f"links are kept on Spark ({session.sparkContext.master})"] if session else []
    nodes = replace(_nodes(rows, read, present[0], matrix, source), columns=columns, options=options)
    parts = Parts(nodes, Links(read.layers, read.settled.keys), tuple(notes))
    _check_overlap(parts)
    for table in present:
        refuse_strays(parts.nodes, parts.links, table)
    return parts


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


def _nodes(rows: pl.DataFrame, read: Read, first: Table, matrix: Any, source: NodeSource | None) -> Nodes:
    settled, size = read.settled, len(read.settled.keys)
    values = one_row_per_node(rows, read.node_of_row, size, first.name)
    listed = np.zeros(size, bool)
    listed[read.node_of_row] = True
    classes, codes = encode_labels(values["label"])
    times, label_times = (
        values[name].to_numpy() if name in values.columns else None for name in ("time", "label_time")
    )
    return Nodes(
        ids=as_given(settled.ids, next(iter(first.id_dtypes.values()))).rename("id"),
        keys=settled.keys,
        arrival=settled.arrival,
        listed=listed,
        classes=classes,
        codes=codes,
        times=times,
        label_times=label_times,
        attributes=attribute_columns(values),
        matrix=None if matrix is None else matrix_in_node_order(matrix, read.node_of_row, size),
        source=source,
    )


def _check_overlap(parts: Parts) -> None:
    """Labels that touch no link almost always mean that two tables spell their ids differently."""
    nodes = parts.nodes
    labelled, linked = nodes.codes >= 0, parts.links.linked
    if labelled.any() and linked.any() and not (labelled & linked).any():
        ours, theirs = (", ".join(map(repr, nodes.ids.filter(side).head(3))) for side in (labelled, linked))
        raise InputError(
            f"No labelled id occurs in any link. Labelled ids look like {ours}; linked ids look like {theirs}. "
            "Check that the tables spell their ids alike, and that the right columns are named."
        )
