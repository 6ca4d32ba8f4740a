"""Write nodes and links as GraphML or GEXF, for Gephi and its like."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from kinwise.errors import InputError
from kinwise.tables.output import GRAPH_SUFFIXES, atomic_path, check_output
from kinwise.tables.raw import shown

_NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"


def write_graph(nodes: pl.DataFrame, links: pl.DataFrame, directed: bool, path: str | os.PathLike[str]) -> None:
    """`nodes` has `id`, and `links` has `source` and `target`. Their other columns become attributes."""
    import networkx

    check_output(path, GRAPH_SUFFIXES)
    parallel = links.select(pl.struct(_ends(directed)).is_duplicated().any()).item()
    kinds = (networkx.MultiGraph, networkx.MultiDiGraph) if parallel else (networkx.Graph, networkx.DiGraph)
    graph = kinds[directed]()
    graph.add_nodes_from((row.pop("id"), row) for row in _rows(nodes, ["id"]))
    graph.add_edges_from((row.pop("source"), row.pop("target"), row) for row in _rows(links, ["source", "target"]))
    with atomic_path(path) as draft, draft.open("wb") as file:
        if Path(path).suffix.lower() == ".gexf":
            networkx.write_gexf(graph, file)
        else:
            # Left to itself, NetworkX numbers the links of each pair from 0, and Gephi wants each id once.
            for number, (*_, data) in enumerate(graph.edges(data=True) if parallel else ()):
                data["id"] = f"e{number}"
            networkx.write_graphml_xml(graph, file, edge_id_from_attribute="id" if parallel else None)


def _ends(directed: bool) -> list[pl.Expr]:
    ends = [pl.col("source").cast(pl.String), pl.col("target").cast(pl.String)]
    return ends if directed else [pl.min_horizontal(ends).alias("low"), pl.max_horizontal(ends).alias("high")]


def _rows(frame: pl.DataFrame, ids: list[str]) -> Iterator[dict[str, Any]]:
    frame = frame.with_columns(pl.col(ids).cast(pl.String))
    frame = frame.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))  # 0.1, not 0.10000000149
    frame = frame.with_columns(
        (~(pl.selectors.integer() | pl.selectors.float() | pl.selectors.boolean())).cast(pl.String)
    )
    for text in (pl.Series(frame.columns), *frame.select(pl.col(pl.String))):
        if len(unfit := text.filter(text.str.contains(_NOT_XML))):
            raise InputError(f"XML cannot hold the control character in {shown(unfit[0])}. Write CSV or Parquet.")
    for row in frame.fill_nan(None).iter_rows(named=True):
        yield {name: value for name, value in row.items() if value is not None}
