"""Results about nodes, written as a table or into the network itself, to look at in Gephi."""

import os

import numpy as np
import polars as pl

from kinwise import tables
from kinwise.errors import InputError
from kinwise.graph import blocks as row_blocks
from kinwise.graph.layer import Layer
from kinwise.limits import MOST_DRAWN
from kinwise.network.network import Network
from kinwise.tables.output import TABLE_OR_GRAPH_SUFFIXES, names_a_graph

NO_LINKS = pl.DataFrame(schema={"source": pl.String, "target": pl.String})


def write_results(table: pl.DataFrame, path: str | os.PathLike[str] | None, network: Network) -> None:
    """Write a table that has at most one row per `id`. In a graph file, its columns become attributes of the nodes."""
    tables.check_output(path, TABLE_OR_GRAPH_SUFFIXES)
    if path is None or not names_a_graph(path):
        tables.write_table(table, path)
        return
    check_drawable(network, path)
    vertices, layers = _vertices(network, table), network.links.layers
    links, first_entity = [NO_LINKS], len(network)
    for layer in layers:
        links.append(_links(layer, vertices["id"], 0 if layer.entities is None else first_entity))
        first_entity += 0 if layer.entities is None else len(layer.entities)
    directed = any(layer.backward is not None and layer.entities is None for layer in layers)
    order = np.append(np.argsort(network.nodes.arrival), np.arange(len(network), len(vertices)))
    tables.write_graph(vertices[order], pl.concat(links, how="diagonal"), directed, path)


def check_drawable(network: Network, path: str | os.PathLike[str] | None) -> None:
    """Raise if `path` is a graph file and the network is too large for one."""
    if not names_a_graph(path):
        return
    size = len(network.links.vertex_keys) + sum(layer.size for layer in network.links.layers)
    if size > MOST_DRAWN:
        raise InputError(
            f"Cannot write {path}: the network has {size:,} nodes, entities and links, and the limit for a graph file "
            f"is {MOST_DRAWN:,}. Write CSV or Parquet."
        )


def _vertices(network: Network, table: pl.DataFrame) -> pl.DataFrame:
    """The nodes, then each layer's entities. No column is called `label`, which Gephi would print as the caption."""
    codes = pl.Series(network.labels.codes)
    known = network.nodes.classes.gather(codes.set(codes < 0, None)).cast(pl.String)
    nodes = pl.DataFrame({"id": network.ids, "known": known}).join(table, "id", "left", maintain_order="left")
    if "predicted" in nodes.columns:
        nodes = nodes.with_columns(pl.col("predicted").cast(pl.String))
        nodes = nodes.with_columns(pl.coalesce("known", "predicted").alias("class"))
    entities = [
        layer.entities.to_frame("id").select(
            id=pl.lit(f"{layer.kind or 'entity'}:") + pl.col("id").cast(pl.String),
            is_entity=True,
            kind=pl.lit(layer.kind, pl.String),
        )
        for layer in network.links.layers
        if layer.entities is not None
    ]
    nodes = nodes.with_columns(pl.col("id").cast(pl.String), **({"is_entity": False} if entities else {}))
    vertices = pl.concat([nodes, *entities], how="diagonal")
    ids = vertices["id"]
    while (taken := ~ids.is_first_distinct()).any():  # a node may be called `device:7` too
        ids = (ids + "'").zip_with(taken, ids)
    return vertices.with_columns(ids)


def _links(layer: Layer, ids: pl.Series, first_column: int) -> pl.DataFrame:
    """Each link once, with the weight that the user gave it."""
    block = row_blocks.joined(layer.forward.map(row_blocks.merge_repeats))
    rows, columns = block.row_of_each_link(), block.indices + first_column
    links = pl.DataFrame({"source": ids.gather(rows), "target": ids.gather(columns)})
    links = links.with_columns(
        kind=pl.lit(layer.kind, pl.String), **({"weight": block.weights} if layer.weighted else {})
    )
    return links.filter(rows < columns) if layer.backward is None else links
