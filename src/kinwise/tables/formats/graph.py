"""What every graph format is read into."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from kinwise.errors import InputError
from kinwise.limits import MOST_DECLARED_NODES, MOST_NESTING
from kinwise.tables.pandas_frames import frame_of


@dataclass(frozen=True)
class GraphTables:
    """Frames for the table readers. `directed` is None where the source does not say."""

    nodes: pl.DataFrame
    links: pl.DataFrame | None
    memberships: pl.DataFrame | None = None
    directed: bool | None = None
    attributes: Any = None


def link_frame(
    ends: dict[str, pl.Series], rows: Sequence[Mapping[Any, Any]], defaults: Mapping[Any, Any] | None = None
) -> pl.DataFrame:
    """Links with their attributes as columns. Where some have a weight, the others weigh 1."""
    return frame_of(ends, rows, ({"weight": 1} if any("weight" in row for row in rows) else {}) | dict(defaults or {}))


def with_values_as_weights(graph: GraphTables) -> GraphTables:
    """The field's classic GML files, and D3's, call a link's weight its value."""
    links = graph.links
    if links is None or "weight" in links or "value" not in links or not links["value"].dtype.is_numeric():
        return graph
    return replace(graph, links=links.with_columns(weight=pl.col("value").fill_null(1)))


def check_nesting(name: str, depth: int) -> None:
    if depth > MOST_NESTING:
        raise InputError(f"{name} is nested deeper than the limit of {MOST_NESTING} levels.")


def check_declared(name: str, nodes: int, file_bytes: int) -> None:
    if nodes > MOST_DECLARED_NODES + file_bytes:
        raise InputError(
            f"{name} declares {nodes:,} nodes; the limit is {MOST_DECLARED_NODES:,} and one for each byte of the file."
        )


def one_direction(arcs: list[pl.DataFrame], edges: list[pl.DataFrame]) -> tuple[pl.DataFrame | None, bool | None]:
    """The links, and whether they are directed. Beside directed links, an undirected one runs both ways."""
    arcs = [frame for frame in arcs if frame.height]
    back = [frame.rename({"source": "target", "target": "source"}) for frame in edges] if arcs else []
    if not arcs and not edges:
        return None, None
    return pl.concat(arcs + edges + back, how="diagonal_relaxed"), bool(arcs)
