"""Node-link JSON, as NetworkX's `node_link_data` writes it and D3 reads it."""

from pathlib import Path

import polars as pl

from kinwise.errors import InputError
from kinwise.tables.formats.graph import GraphTables, link_frame, with_values_as_weights
from kinwise.tables.json_tables import parsed
from kinwise.tables.options import Columns, ReadOptions
from kinwise.tables.pandas_frames import frame_of, series_of
from kinwise.tables.streams import read_text


def read_node_link(path: Path, columns: Columns, options: ReadOptions) -> GraphTables:
    graph = parsed(path.name, read_text(path, options.encoding))
    nodes, links = graph.get("nodes"), graph.get("links", graph.get("edges"))
    is_flat = (
        isinstance(nodes, list) and isinstance(links, list) and all(isinstance(row, dict) for row in nodes + links)
    )
    if not is_flat or not all({"source", "target"} <= link.keys() for link in links):
        raise InputError(
            f"{path.name} is not node-link JSON, which has a list of nodes, and a list of links or edges with a source "
            "and a target each. Save the graph in that form, or as GraphML."
        )
    key = next((key for key in ("id", "key") if any(key in node for node in nodes)), None)
    ids = _ids([node.pop(key, None) for node in nodes] if key else list(range(len(nodes))))
    ends = {end: _ids([link.pop(end) for link in links]) for end in ("source", "target")}
    if links and not key and ends["source"].dtype == pl.String:
        ids = _ids([node.get("name") for node in nodes])
    both = pl.concat([end.cast(pl.String) for end in ends.values()])
    # D3 before version 4, and NetworkX before 2, give a link's ends as positions in the list of nodes.
    are_positions = all(end.dtype.is_integer() and end.is_between(0, len(ids) - 1).all() for end in ends.values())
    if are_positions and not both.is_in(ids.cast(pl.String).implode()).all():
        ends = {name: ids.gather(end) for name, end in ends.items()}
    # graphology keeps each one's attributes a level down.
    nodes, links = (
        [row.pop("attributes") | row if isinstance(row.get("attributes"), dict) else row for row in rows]
        for rows in (nodes, links)
    )
    directed = graph.get("directed") if isinstance(graph.get("directed"), bool) else None
    return with_values_as_weights(GraphTables(frame_of({"id": ids}, nodes), link_frame(ends, links), None, directed))


def _ids(values: list[object]) -> pl.Series:
    """A tuple in NetworkX is a list in JSON, and D3 puts a whole node in place of its id once it has run."""
    values = [value.get("id", value.get("index")) if isinstance(value, dict) else value for value in values]
    return series_of([str(tuple(value)) if isinstance(value, list) else value for value in values])
