"""What the review's results share."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from kinwise.display import Tabular
from kinwise.tables import write_table


@dataclass(frozen=True, eq=False, repr=False)
class Listing(Tabular):
    """A result that is one table, with a summary."""

    table: pl.DataFrame

    def to_polars(self) -> pl.DataFrame:
        return self.table

    def write(self, path: Any) -> None:
        """Write the table, whole or not at all, in the format that the path's suffix names."""
        write_table(self.table, path)

    def summary(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.summary()
