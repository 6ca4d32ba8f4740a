"""What every graph format is read into."""

from dataclasses import dataclass
from typing import Any

import polars as pl


@dataclass(frozen=True)
class GraphTables:
    """Frames for the table readers. `directed` is None where the source does not say."""

    nodes: pl.DataFrame | None
    links: pl.DataFrame | None
    memberships: pl.DataFrame | None = None
    directed: bool | None = None
    attributes: Any = None
