"""Tell graph files from tables, and send each to its reader."""

import os
from dataclasses import replace
from pathlib import Path

import polars as pl

from kinwise.errors import InputError
from kinwise.tables.formats.gml import read_gml
from kinwise.tables.formats.graph import GraphTables
from kinwise.tables.formats.lists import read_adjacency_list, read_sif
from kinwise.tables.formats.markup import read_gexf, read_graphml
from kinwise.tables.formats.matrix import read_matrix_market
from kinwise.tables.formats.netkit import read_netkit
from kinwise.tables.formats.node_link import read_node_link
from kinwise.tables.formats.pajek import read_pajek
from kinwise.tables.frames import NamedFrame
from kinwise.tables.gephi import are_captions
from kinwise.tables.json_tables import holds_a_graph
from kinwise.tables.options import Columns, ReadOptions
from kinwise.tables.raw import shown
from kinwise.tables.roles import folded
from kinwise.tables.streams import format_suffix

_READERS = {
    ".gml": read_gml,
    ".graphml": read_graphml,
    ".gexf": read_gexf,
    ".net": read_pajek,
    ".mtx": read_matrix_market,
    ".arff": read_netkit,
    ".json": read_node_link,
    ".adjlist": read_adjacency_list,
    ".sif": read_sif,
}


def is_graph_file(path: object) -> bool:
    if not isinstance(path, str | os.PathLike):
        return False
    suffix = format_suffix(path := Path(path).expanduser())
    return holds_a_graph(path) if suffix == ".json" else suffix in _READERS


def read_graph(path: str | os.PathLike[str], columns: Columns, options: ReadOptions) -> GraphTables:
    """The tables in a graph file. If `columns.id` names a node attribute, the links use its values too."""
    path = Path(path).expanduser()
    if not is_graph_file(path):
        raise InputError(f"{path.name} is not a graph file. Those end in {', '.join(_READERS)}.")
    graph = _READERS[format_suffix(path)](path, columns, options)
    if "label" not in (folded(str(columns.label)), folded(str(columns.id))) and options.label_type in (None, "class"):
        graph = replace(graph, nodes=_without_captions(graph.nodes))
    if columns.id is not None:
        graph = _with_ids_from(graph, str(columns.id), path.name)
    tables = {noun: frame for noun in ("nodes", "links", "memberships") if (frame := getattr(graph, noun)) is not None}
    named = {noun: NamedFrame(frame) for noun, frame in tables.items()}
    for noun, frame in named.items():
        frame.origin = f"{path.name} ({noun})"
    return GraphTables(named["nodes"], named.get("links"), named.get("memberships"), graph.directed)


def _without_captions(nodes: pl.DataFrame) -> pl.DataFrame:
    for heading in (heading for heading in nodes.columns if folded(heading) == "label"):
        if are_captions(nodes[heading], fewest=3):
            free = next(name for name in ("name", "caption", f"{heading} caption") if name not in nodes)
            nodes = nodes.rename({heading: free})
    return nodes


def _with_ids_from(graph: GraphTables, attribute: str, name: str) -> GraphTables:
    nodes, links, memberships = graph.nodes, graph.links, graph.memberships
    headings = [heading for heading in nodes.columns if folded(heading) == folded(attribute)]
    if headings and headings[0] != "id":
        new = nodes[headings[0]]
        if (unfit := new.is_null() | new.is_duplicated()).any():
            at = unfit.arg_true()[0]
            problem = "none" if new[at] is None else f"{shown(new[at])}, as another node does"
            raise InputError(f"{name}: {attribute!r} cannot be the id, since node {nodes['id'][at]!r} has {problem}.")

        def renamed(*ends: str) -> pl.Expr:
            return pl.col(ends).replace_strict(nodes["id"], new, default=None)

        links = None if links is None else links.with_columns(renamed("source", "target"))
        memberships = None if memberships is None else memberships.with_columns(renamed("id"))
    memberships = None if memberships is None else memberships.rename({"id": attribute})
    return replace(graph, links=links, memberships=memberships)
