"""What every graph format is read into."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from kinwise.errors import InputError
from kinwise.limits import MOST_DECLARED_NODES


@dataclass(frozen=True)
class GraphTables:
    """Frames for the table readers. `directed` is None where the source does not say."""

    nodes: pl.DataFrame
    links: pl.DataFrame | None
    memberships: pl.DataFrame | None = None
    directed: bool | None = None
    attributes: Any = None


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
